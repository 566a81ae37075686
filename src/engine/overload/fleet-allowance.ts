import type { Clock } from '../../base/clock.ts'
import type { Random } from '../../base/random.ts'
import type { Limit } from '../../policy/overload.ts'
import { defineScript, type Script } from '../../redis/script.ts'
import { type Allowance, TokenBucket } from './allowance.ts'

/**
 * One token bucket for the fleet, stored as the time at which it was empty (GCRA), by the server's clock. It
 * starts with a tenth of a second's worth and holds at most one second's.
 * ARGV: tokens a second, tokens wanted, tokens already spent on credit. Returns the tokens granted.
 */
export const LEASE: Script = defineScript(`
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local per_ms = ARGV[1] / 1000
local empty_at = math.max(tonumber(redis.call('GET', KEYS[1])) or now - 100, now - 1000) + ARGV[3] / per_ms
local granted = math.max(math.min(tonumber(ARGV[2]), math.floor((now - empty_at) * per_ms)), 0)
empty_at = empty_at + granted / per_ms
redis.call('SET', KEYS[1], string.format('%.4f', empty_at), 'PX', math.ceil(math.max(empty_at - now, 0)) + 2000)
return granted`)

/** A lease is meant to last this long. */
const LEASE_MS = 250
/** While the fleet is over its limit, a process asks once in this many calls, within the two gaps below. */
const CALLS_PER_LEASE = 600
const MIN_GAP_MS = 50
const MAX_GAP_MS = 800
/** Tokens that sat unused for this long are dropped, or idle processes could all spend theirs at once. */
const IDLE_MS = 2000
const TIMEOUT_MS = 250
const RETRY_MS = 1000

export interface FleetParts {
  clock: Clock
  random: Random
  lease(wanted: number, spent: number): Promise<number>
  /** Tokens have arrived, or will not. */
  changed(): void
  failed(): void
  /** This process's part of the fleet's demand, by the server's word. 1 without it. */
  share(): number
}

/** One process's part of a limit for the fleet. It leases tokens in batches, sized by its own demand. */
export class FleetAllowance implements Allowance {
  queued = 0
  private readonly limit: Limit
  private readonly parts: FleetParts
  private tokens = 0
  /** Tokens that a key in light use may spend before it asks, so that cold keys cost Redis nothing. */
  private credit = 0
  private spent = 0
  private batch = 0
  private demand = 0
  private leasedAt: number
  private usedAt = Number.NEGATIVE_INFINITY
  private leasing = false
  /** After a lease that came back short, the time before which there is no point in another. */
  private scarceUntil = 0
  /** Used while Redis cannot be asked: each process then holds its share of the rate. */
  private standIn: TokenBucket | undefined

  constructor(limit: Limit, parts: FleetParts, now: number) {
    this.limit = limit
    this.parts = parts
    this.leasedAt = now
  }

  delay(count: number, low: boolean, now: number): number | undefined {
    if (now - this.usedAt > IDLE_MS) this.wake(now)
    this.usedAt = now
    if (this.leasing && !this.standIn && now - this.leasedAt > TIMEOUT_MS) this.fail(now)
    const scarce = this.scarceUntil > 0
    const enough = this.tokens + this.credit >= count
    const due = !enough || this.tokens < this.batch / 2 || this.standIn
    if (due && !this.leasing && now >= this.scarceUntil) this.lease(count, now)
    if (this.standIn) return this.standIn.delay(count / this.parts.share(), low, now)
    if (enough && !(low && scarce)) return 0
    // With calls to spare, the next lease is worth waiting for: it may show that the storm is over.
    const steady = now - this.scarceUntil < MIN_GAP_MS
    if (this.leasing && !(scarce && steady)) return undefined
    return Math.max(this.scarceUntil - now, MIN_GAP_MS)
  }

  take(count: number): void {
    if (this.standIn) {
      this.standIn.take(count / this.parts.share())
      return
    }
    const borrowed = Math.max(count - this.tokens, 0)
    this.tokens -= count - borrowed
    this.credit -= borrowed
    this.spent += borrowed
  }

  offered(count: number): void {
    this.demand += count
  }

  private wake(now: number): void {
    this.tokens = this.batch = this.spent = this.scarceUntil = 0
    this.credit = Math.max(Math.floor(this.limit.perSecond / 100), 1)
    if (!this.leasing) this.leasedAt = now
  }

  private lease(count: number, now: number): void {
    const { clock, random } = this.parts
    const perMs = this.demand / Math.max(now - this.leasedAt, MIN_GAP_MS)
    const gap = Math.min(Math.max(CALLS_PER_LEASE / perMs, MIN_GAP_MS), MAX_GAP_MS)
    const lasting = Math.ceil(perMs * (this.scarceUntil > 0 ? Math.max(gap, LEASE_MS) : LEASE_MS))
    const wanted = Math.min(Math.max(lasting, count, this.queued), this.limit.perSecond)
    const { spent } = this
    this.leasing = true
    this.leasedAt = now
    this.demand = this.spent = this.credit = 0
    this.parts
      .lease(wanted, spent)
      .then(
        (granted) => {
          // Tokens from a lease that was given up on were spent by the stand-in already.
          this.tokens = this.standIn ? 0 : this.tokens + granted
          this.standIn = undefined
          this.batch = wanted
          // Calls that wait for their turn need tokens sooner than calls that are turned away.
          const pause = this.limit.over === 'wait' ? Math.min(gap, this.limit.maxWait / 4) : gap
          this.scarceUntil = granted < wanted ? clock.now() + pause * (0.8 + 0.4 * random()) : 0
        },
        () => this.fail(clock.now()),
      )
      .finally(() => {
        this.leasing = false
        this.parts.changed()
      })
  }

  private fail(now: number): void {
    this.standIn ??= new TokenBucket({ ...this.limit, burst: Math.ceil(this.limit.perSecond / 10) }, now)
    this.scarceUntil = now + RETRY_MS
    this.parts.failed()
  }
}
