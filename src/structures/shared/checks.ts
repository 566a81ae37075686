import { HeatsinkError } from '../../base/errors.ts'
import { resembles, shown } from '../../policy/fields.ts'
import { parseDuration } from '../../policy/units.ts'

/** Leaves room for a prefix and a tag within the length of key that the engine follows. */
export const MAX_NAME_BYTES = 512
export const MAX_BUCKETS = 1024

export function invalid(message: string): HeatsinkError {
  return new HeatsinkError('INVALID_ARGUMENT', message)
}

/** Says what a value is without showing it, since it may be data. */
function kindOf(value: unknown): string {
  if (value === '') return 'empty'
  if (typeof value === 'string') return 'text'
  return value === undefined || typeof value === 'object' ? shown(value) : `a ${typeof value}`
}

/** `what` starts the message, as in "The name of a counter". */
export function checkName(name: unknown, what: string): string {
  if (name === '') throw invalid(`${what} must not be empty`)
  const text = checkText(name, what)
  if (text.length * 3 > MAX_NAME_BYTES && Buffer.byteLength(text) > MAX_NAME_BYTES)
    throw invalid(`${what} must be at most ${MAX_NAME_BYTES} bytes; use a hash of it`)
  return text
}

export function checkText(text: unknown, what: string): string {
  if (typeof text !== 'string') throw invalid(`${what} must be text, but is ${kindOf(text)}`)
  // Each lone surrogate would be sent as U+FFFD, so different names would become one.
  if (!text.isWellFormed()) throw invalid(`${what} holds half of a surrogate pair; pass whole characters`)
  return text
}

/** A member or an id, which may also be given as a whole number. */
export function checkId(id: unknown, what: string): string {
  if (typeof id === 'number') return String(checkInteger(id, what))
  return checkName(typeof id === 'bigint' ? String(id) : id, what)
}

/** `method` is shown as it is, as in "counter()". */
export function checkOptions<Options extends object>(
  options: Options | undefined,
  known: readonly (keyof Options & string)[],
  method: string,
): Partial<Options> {
  if (options === undefined) return {}
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    throw invalid(`The options of ${method} must be an object, such as { ${known[0]}: ... }`)
  for (const name of Object.keys(options)) {
    if ((known as readonly string[]).includes(name)) continue
    const near = known.find((option) => resembles(name, option))
    const hint = near ? `did you mean "${near}"?` : `the options are ${known.join(', ')}`
    throw invalid(`${method} has no option ${shown(name)}; ${hint}`)
  }
  return options
}

/** An integer that both JavaScript and Lua hold exactly. */
export function checkInteger(
  value: unknown,
  what: string,
  min: number = Number.MIN_SAFE_INTEGER,
  max: number = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value !== 'number') throw invalid(`${what} must be a whole number, but is ${kindOf(value)}`)
  if (!Number.isInteger(value))
    throw invalid(`${what} must be a whole number; round it, or use a smaller unit`)
  if (!Number.isSafeInteger(value)) throw inexact(what)
  if (value < min || value > max) {
    const range = max === Number.MAX_SAFE_INTEGER ? `at least ${min}` : `from ${min} to ${max}`
    throw invalid(`${what} must be ${range}`)
  }
  return value
}

export function checkBuckets(buckets: unknown, max: number = MAX_BUCKETS): number | undefined {
  return buckets === undefined ? undefined : checkInteger(buckets, 'The option "buckets"', 1, max)
}

/** Whole milliseconds. */
export function checkDuration(text: unknown, what: string): number {
  const ms = parseDuration(text)
  if (ms !== undefined && ms >= 1 && ms <= 2 ** 50) return Math.round(ms)
  throw invalid(`${what} must be a duration with its unit, such as "30s" or "7d", but is ${shown(text)}`)
}

export function inexact(what: string): HeatsinkError {
  const message = `${what} is beyond ±${Number.MAX_SAFE_INTEGER}, where numbers stop being exact; use a larger unit`
  return new HeatsinkError('OUT_OF_RANGE', message)
}
