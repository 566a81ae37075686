import type { Limit } from '../../policy/overload.ts'

/** The calls that one key may still make. A refused call uses none of it. */
export interface Allowance {
  /** How many calls wait for it. */
  queued: number
  /**
   * Milliseconds until `count` calls can pass: zero for now, and `undefined` while that is being found out.
   * Low-priority calls leave half of the allowance to the others.
   */
  delay(count: number, low: boolean, now: number): number | undefined
  take(count: number): void
  /** Counts calls as they arrive, whatever becomes of them. */
  offered(count: number): void
}

/** A limit within one process. */
export class TokenBucket implements Allowance {
  queued = 0
  private readonly perMs: number
  private readonly burst: number
  private tokens: number
  private filledAt: number

  constructor(limit: Limit, now: number) {
    this.perMs = limit.perSecond / 1000
    this.burst = limit.burst ?? limit.perSecond
    this.tokens = this.burst
    this.filledAt = now
  }

  delay(count: number, low: boolean, now: number): number {
    this.tokens = Math.min(this.burst, this.tokens + (now - this.filledAt) * this.perMs)
    this.filledAt = now
    // A transaction that is larger than the burst passes on a full bucket, and leaves a debt.
    const needed = Math.min(count + (low ? this.burst / 2 : 0), this.burst)
    return Math.max(needed - this.tokens, 0) / this.perMs
  }

  take(count: number): void {
    this.tokens -= count
  }

  offered(): void {}
}
