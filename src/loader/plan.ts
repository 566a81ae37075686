import * as z from 'zod/mini'
import type { Random } from '../base/random.ts'
import { count, duration, parsed, section, size } from '../policy/fields.ts'
import { parseDuration, parsePercent } from '../policy/units.ts'
import { invalid, parseOptions } from './arguments.ts'
import { BloomFilter } from './bloom.ts'
import type { Codec } from './types.ts'

const DEFAULT = {
  jitter: 0.1,
  missingTtl: 30_000,
  ahead: 0.1,
  lease: 4000,
  loadTimeout: 10_000,
  maxLoads: 32,
}
const TAKEOVER_MARGIN_MS = 1000
const MAX_TIMEOUT_MS = 86_400_000
const PLANS_KEPT = 16

const only = <T>(what: string, accepts: (value: unknown) => boolean) =>
  z.optional(parsed(what, (value) => (accepts(value) ? (value as T) : undefined)))

const share = z.optional(
  parsed('a percentage from 0% to 90%, such as "10%"', (value) => {
    const fraction = parsePercent(value)
    return fraction !== undefined && fraction <= 0.9 ? fraction : undefined
  }),
)
const optionalTime = z.optional(
  parsed('a duration with its unit, such as "30s", or "0s" for none', parseDuration),
)
const timeout = (least: number) =>
  z.optional(
    parsed(`a duration from ${least}ms to 1d with its unit, such as "5s"`, (value) => {
      const ms = parseDuration(value) ?? 0
      return ms >= least && ms <= MAX_TIMEOUT_MS ? Math.ceil(ms) : undefined
    }),
  )

const schema = section({
  ttl: duration,
  jitter: share,
  missingTtl: optionalTime,
  staleWhileRevalidate: optionalTime,
  staleIfError: optionalTime,
  refreshAhead: share,
  group: only<string>('a name, such as "dictionary"', (value) => typeof value === 'string' && value !== ''),
  bloom: only<BloomFilter>('a filter from sink.bloom()', (value) => value instanceof BloomFilter),
  codec: only<Codec>('an object with the functions encode and decode', (value) => {
    const codec = value as Partial<Codec> | null
    return typeof codec?.encode === 'function' && typeof codec.decode === 'function'
  }),
  compressAbove: z.optional(size),
  lease: timeout(50),
  loadTimeout: timeout(1),
  waitTimeout: timeout(1),
  maxLoads: z.optional(count(1, 10_000)),
  signal: only<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal),
})

/** Milliseconds from the moment of storing. */
export interface Lifetime {
  /** Until Redis removes the value. Zero for one that is not kept. */
  keep: number
  /** Until it is old, and until a read starts a refresh. Zero without logical expiry. */
  fresh: number
  due: number
}

/** A call's options, checked and with defaults filled in. Times are in milliseconds. */
export class Plan {
  readonly ttl: number
  readonly staleWhileRevalidate: number
  readonly staleIfError: number
  /** Values have an age apart from their TTL in Redis. */
  readonly logical: boolean
  /** The longest that Redis keeps a value. */
  readonly longest: number
  readonly group: string | undefined
  readonly bloom: BloomFilter | undefined
  readonly codec: Codec | undefined
  readonly compressAbove: number
  readonly lease: number
  readonly loadTimeout: number
  readonly waitTimeout: number
  readonly maxLoads: number
  private readonly jitter: number
  private readonly missingTtl: number
  private readonly ahead: number
  private readonly names: string[] = []
  private readonly values: unknown[] = []

  constructor(options: unknown, method: string) {
    if (typeof options !== 'object' || options === null) {
      throw invalid(`${method}() takes options third, with at least a TTL: { ttl: '10m' }`)
    }
    const given = parseOptions(schema, options, method)
    this.ttl = given.ttl
    this.jitter = given.jitter ?? DEFAULT.jitter
    this.missingTtl = given.missingTtl ?? Math.min(DEFAULT.missingTtl, given.ttl)
    this.staleWhileRevalidate = given.staleWhileRevalidate ?? 0
    this.staleIfError = given.staleIfError ?? 0
    this.ahead = given.refreshAhead ?? (this.staleWhileRevalidate > 0 ? DEFAULT.ahead : 0)
    this.logical = this.grace > 0 || this.ahead > 0
    this.longest = Math.ceil(Math.max(this.ttl + this.grace, this.missingTtl))
    this.group = given.group
    this.bloom = given.bloom
    this.codec = given.codec
    this.compressAbove = given.compressAbove ?? Number.POSITIVE_INFINITY
    this.lease = given.lease ?? DEFAULT.lease
    this.loadTimeout = given.loadTimeout ?? DEFAULT.loadTimeout
    // The holder may die at the end of its load, and its successor may take as long again.
    this.waitTimeout = given.waitTimeout ?? 2 * this.loadTimeout + this.lease + TAKEOVER_MARGIN_MS
    this.maxLoads = given.maxLoads ?? DEFAULT.maxLoads
    for (const name in options) {
      this.names.push(name)
      this.values.push(name === 'signal' ? undefined : Reflect.get(options, name))
    }
  }

  /** Whether these options would give this plan. Most calls write theirs anew, and parsing costs many hits. */
  matches(options: unknown): boolean {
    let at = 0
    for (const name in options as object) {
      const value = (options as Record<string, unknown>)[name]
      if (name !== this.names[at]) return false
      if (value !== this.values[at++] && !(name === 'signal' && value instanceof AbortSignal)) return false
    }
    return at > 0 && at === this.names.length
  }

  lifetime(missing: boolean, random: Random): Lifetime {
    const full = missing ? this.missingTtl : this.ttl
    if (full === 0) return { keep: 0, fresh: 0, due: 0 }
    const fresh = Math.max(Math.floor(full * (1 - this.jitter * random())), 1)
    if (missing || !this.logical) return { keep: fresh, fresh: 0, due: 0 }
    return { keep: fresh + Math.floor(this.grace), fresh, due: Math.floor(fresh * (1 - this.ahead)) }
  }

  private get grace(): number {
    return Math.max(this.staleWhileRevalidate, this.staleIfError)
  }
}

export class Plans {
  private readonly recent: Plan[] = []

  of(options: unknown, method: string): Plan {
    for (const plan of this.recent) if (plan.matches(options)) return plan
    const plan = new Plan(options, method)
    if (this.recent.unshift(plan) > PLANS_KEPT) this.recent.pop()
    return plan
  }
}
