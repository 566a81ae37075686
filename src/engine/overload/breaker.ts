import type { BreakerSettings } from '../../policy/overload.ts'

export type BreakerState = 'closed' | 'open' | 'half-open'

/** Outcomes older than this say nothing about the present. */
const FORGET_AFTER_MS = 10_000

/**
 * A circuit breaker over the most recent calls. Counting calls, not seconds, means that a long healthy past
 * cannot outvote a present in which nothing is answered. Every call ends in an outcome by its deadline, so
 * the one probe that a half-open breaker allows cannot leave it stuck.
 */
export class Breaker {
  state: BreakerState = 'closed'
  readonly settings: BreakerSettings
  private readonly changed: (state: BreakerState) => void
  /** True for a failure, oldest first. */
  private outcomes: boolean[] = []
  private failures = 0
  private lastAt = 0
  private openUntil = 0
  /** Moves at each change of state, so that calls from before it have no say. */
  private epoch = 0

  constructor(settings: BreakerSettings, changed: (state: BreakerState) => void) {
    this.settings = settings
    this.changed = changed
  }

  /** Milliseconds until a call may pass. A low-priority call is never the probe. */
  delay(low: boolean, now: number): number {
    if (this.state === 'closed') return 0
    if (this.state === 'half-open') return this.settings.slow
    // Unless nobody else comes to be it.
    return Math.max(this.openUntil + (low ? this.settings.openFor : 0) - now, 0)
  }

  /** A call passes. Give the result to `record`. */
  enter(): number {
    if (this.state === 'open') this.become('half-open')
    return this.epoch
  }

  record(epoch: number, failed: boolean, now: number): void {
    if (epoch !== this.epoch) return
    const { minCalls, errors, openFor } = this.settings
    if (this.state === 'closed') {
      if (now - this.lastAt > FORGET_AFTER_MS) this.forget()
      this.lastAt = now
      if (this.outcomes.push(failed) > 2 * minCalls && this.outcomes.shift()) this.failures--
      if (!failed) return
      this.failures++
      if (this.outcomes.length < minCalls || this.failures < errors * this.outcomes.length) return
    }
    this.forget()
    this.openUntil = now + openFor
    this.become(failed ? 'open' : 'closed')
  }

  private forget(): void {
    this.outcomes = []
    this.failures = 0
  }

  private become(state: BreakerState): void {
    this.state = state
    this.epoch++
    this.changed(state)
  }
}
