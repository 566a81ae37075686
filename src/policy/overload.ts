import * as z from 'zod/mini'
import { count, duration, flag, oneOf, parsed, percent, section, size } from './fields.ts'
import type { Duration, Size } from './units.ts'

export interface LimitInput {
  /** Calls a second on each key, leaving out reads that memory answers. */
  perSecond: number
  /** `fleet` shares the rate among all processes, through Redis. Default: `process`. */
  scope?: 'process' | 'fleet'
  /** How many calls may come at once, in process scope. Default: one second's worth. */
  burst?: number
  /** What happens to a call over the limit. Default: `reject`. */
  over?: 'reject' | 'wait' | 'degrade'
  /** With `wait`, the longest that a call waits. Default: `1s`. */
  maxWait?: Duration
  /** With `wait`, the most calls that wait for one key. Default: 1000. */
  maxQueue?: number
}

export interface BreakerInput {
  /** It opens when this share of recent calls failed or were slow. Default: `50%`. */
  errors?: string
  /** A call that is unanswered for this long is slow. Default: `250ms`. */
  slow?: Duration
  /** The fewest calls to judge by. The last twice as many are kept. Default: 10. */
  minCalls?: number
  /** How long it stays open before one call may try. Default: `1s`. */
  openFor?: Duration
  /** Default: `both`. */
  per?: 'key' | 'node' | 'both'
}

export interface GuardInput {
  /** Refuses a heavy command that would go through more elements, and a write that adds more at once. */
  maxElements?: number
  /** Refuses a larger write. */
  maxBytes?: Size
  /** Refuses whole-collection commands while the key is hot, whatever its size. */
  hot?: boolean
  /** Sends UNLINK in place of DEL. */
  unlink?: boolean
}

export interface OverloadInput {
  limit?: LimitInput
  /** `true` for the defaults. */
  breaker?: BreakerInput | true
  guard?: GuardInput
  /** When Redis fails or stalls, serves the last known value for this long past `maxStale`. */
  staleIfError?: Duration
  /** What a degraded GET, MGET or HGET gives when no value is known. */
  fallback?: string | null
  /** Keeps reads away from Redis, as `sink.degrade()` does. */
  degraded?: boolean
}

const limit = section({
  perSecond: count(1, 1e9),
  scope: z.prefault(oneOf('process', 'fleet'), 'process'),
  burst: z.optional(count(1, 1e9)),
  over: z.prefault(oneOf('reject', 'wait', 'degrade'), 'reject'),
  maxWait: z.prefault(duration, '1s'),
  maxQueue: z.prefault(count(1, 10_000), 1000),
}).check(
  z.refine(
    ({ scope, burst }) => scope === 'process' || burst === undefined,
    'has a burst, which only a limit with scope: process takes; remove one of them',
  ),
)

const breaker = section({
  errors: z.prefault(percent, '50%'),
  slow: z.prefault(duration, '250ms'),
  minCalls: z.prefault(count(1, 1000), 10),
  openFor: z.prefault(duration, '1s'),
  per: z.prefault(oneOf('key', 'node', 'both'), 'both'),
})

const guard = section({
  maxElements: z.optional(count(1, 1e9)),
  maxBytes: z.optional(size),
  hot: flag,
  unlink: flag,
}).check(
  z.refine(
    (fields) => Object.values(fields).some(Boolean),
    'guards nothing; give it maxElements, maxBytes, hot or unlink',
  ),
)

export const overloadFields = {
  limit: z.optional(limit),
  breaker: z.optional(
    z.pipe(
      z.transform((value: unknown) => (value === true ? {} : value) as z.input<typeof breaker>),
      breaker,
    ),
  ),
  guard: z.optional(guard),
  staleIfError: z.optional(duration),
  fallback: z.optional(
    parsed('the text that Redis would hold, in quotes, or null', (value) =>
      typeof value === 'string' || value === null ? value : undefined,
    ),
  ),
  degraded: flag,
}

export type Limit = z.output<typeof limit>
export type BreakerSettings = z.output<typeof breaker>
export type Guard = z.output<typeof guard>

export const DEFAULT_BREAKER: BreakerSettings = breaker.parse({})
