import * as z from 'zod/mini'
import { HeatsinkError } from '../../base/errors.ts'
import { oneOf, parsed, section } from '../../policy/fields.ts'
import { type Duration, parseDuration } from '../../policy/units.ts'
import { CONNECT_OPTION_NAMES, type ConnectOptions } from '../connect/settings.ts'
import type { LiveSource } from './heat.ts'

/** What `top` and `doctor` both take. */
export interface WatchOptions extends ConnectOptions {
  /** How long to watch. Default: `3s`. */
  duration?: Duration
  /** Measure heat with this source only. Default: `auto`, the first that works. */
  source?: LiveSource | 'auto'
  /** Ends the watch early. The report then covers what was seen. */
  signal?: AbortSignal
}

export const timeBetween = (shortest: Duration, longest: Duration) =>
  parsed(`a time from ${shortest} to ${longest} with its unit`, (value) => {
    const [ms = Number.NaN, min = 0, max = 0] = [value, shortest, longest].map(parseDuration)
    return ms >= min && ms <= max ? ms : undefined
  })

export const callback = z.optional(parsed('a function', (value) => typeof value === 'function' || undefined))

const shared = {
  // `connect` checks its own, without ever showing one.
  ...Object.fromEntries(CONNECT_OPTION_NAMES.map((name) => [name, z.optional(z.unknown())])),
  source: z.prefault(oneOf('auto', 'hotkeys', 'monitor', 'lfu'), 'auto'),
  signal: z.optional(parsed('an AbortSignal', (value) => value instanceof AbortSignal || undefined)),
}

/** Checks the options of a call, whose own fields are `shape`, and fills in the defaults. */
export function checkOptions<Shape extends z.core.$ZodShape>(call: string, options: unknown, shape: Shape) {
  const result = section({ ...shape, ...shared }).safeParse(options)
  if (result.success) return result.data
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.') || 'options'} ${message}`)
  throw new HeatsinkError('INVALID_ARGUMENT', `${call}: ${problems.join('; ')}.`)
}
