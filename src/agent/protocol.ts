/** What both ends of an agent's WebSocket agree on. Each message is one JSON text frame with a `type`. */
import { crc32 } from 'node:zlib'
import { Counts } from '../detect/counts.ts'
import { type Key, toArgument } from '../redis/key.ts'

export const PROTOCOL = 1
export const AGENT_PATH = '/api/agents/connect'

export const MAX_TO_SERVER_BYTES: number = 1024 * 1024
export const MAX_TO_AGENT_BYTES: number = 16 * 1024 * 1024
export const MAX_NAME_LENGTH = 200
export const MAX_REPORTED_KEYS = 400
export const MAX_ADVISED_KEYS = 128
export const MAX_TEMPLATES = 200
export const MAX_NODES = 1000
export const MAX_OVERLAYS = 1000

/** Each end sends something every few seconds, and drops a connection that is silent for this long. */
export const SILENCE_MS = 10_000

/** The close code for what trying again will not mend. Its reason is shown to the application. */
export const REFUSED = 4000

/** The order of rates on the wire. Zeros at the end are left out. */
const RATES = [
  'reads',
  'bytes',
  'sent',
  'cached',
  'writes',
  'shared',
  'refused',
  'degraded',
  'observed',
  'wouldRefuse',
] as const

export const RATE_COUNT: number = RATES.length

export function packRates(rates: Counts): number[] {
  const packed = RATES.map((name) => rates[name]).map((rate) =>
    rate >= 100 ? Math.round(rate) : Math.max(Math.round(rate * 100) / 100, 0),
  )
  while (packed.at(-1) === 0) packed.pop()
  return packed
}

export function unpackRates(packed: readonly number[]): Counts {
  const rates = new Counts()
  for (const [index, name] of RATES.entries()) rates[name] = packed[index] ?? 0
  return rates
}

export function accessesIn(packed: readonly number[]): number {
  return (packed[0] ?? 0) + (packed[4] ?? 0)
}

/** Well mixed, and the same in every process. */
export function hashOf(key: Key): number {
  let bits = crc32(toArgument(key))
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b)
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
  return (bits ^ (bits >>> 16)) >>> 0
}

export const MAX_TAG = 0xffff

/** Tells the hidden keys of one template apart well enough to sum them. It is too short to stand for a name. */
export function tagOf(key: Key): number {
  return hashOf(key) & MAX_TAG
}

/** One key, as both ends know it. A printed name is well formed, so none is like that of a hidden key. */
export function idOf({ key, tag }: { key: string; tag?: number | undefined }): string {
  return tag === undefined ? key : `\udc00${tag} ${key}`
}
