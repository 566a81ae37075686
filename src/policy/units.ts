/** A time with its unit: `250ms`, `1.5s`, `10m`, `2h` or `1d`. */
export type Duration = string
/** An amount of memory with its unit: `512B`, `64KB`, `8MB` or `1GB`, in powers of 1024. */
export type Size = string

const KB = 1024
const MILLISECONDS = new Map(Object.entries({ ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3.6e6, d: 8.64e7 }))
const BYTES = new Map(
  Object.entries({ b: 1, kb: KB, kib: KB, mb: KB ** 2, mib: KB ** 2, gb: KB ** 3, gib: KB ** 3 }),
)
const PERCENT = new Map([['%', 0.01]])

function parse(text: unknown, units: Map<string, number>): number | undefined {
  if (typeof text !== 'string') return undefined
  const [, amount, unit = ''] = /^(\d{1,15}(?:\.\d+)?|\.\d+)\s*([a-z%]+)$/i.exec(text.trim()) ?? []
  const scale = units.get(unit.toLowerCase())
  return scale === undefined ? undefined : Number(amount) * scale
}

/** Milliseconds. A capital M is refused, since it also means months. */
export function parseDuration(text: unknown): number | undefined {
  return typeof text === 'string' && /[\d\s]M\s*$/.test(text) ? undefined : parse(text, MILLISECONDS)
}

/** Bytes. */
export function parseSize(text: unknown): number | undefined {
  return parse(text, BYTES)
}

/** A fraction from `10%`. */
export function parsePercent(text: unknown): number | undefined {
  return parse(text, PERCENT)
}
