import { setTimeout as sleep } from 'node:timers/promises'
import type { Clock } from '../../base/clock.ts'

export const DEFAULT_RATE = 250_000
/** Large members count as several, so that the rate also limits traffic. */
const BYTES_PER_MEMBER = 256
/** How much unused time may be made up for. */
const MAX_CREDIT_MS = 250

/** Keeps reading to a number of members a second. */
export class Throttle {
  private readonly rate: number
  private readonly clock: Clock
  private readonly signal: AbortSignal | undefined
  private due: number

  constructor(rate: number, clock: Clock, signal: AbortSignal | undefined) {
    this.rate = rate
    this.clock = clock
    this.signal = signal
    this.due = clock.now()
  }

  /** The largest page that still leaves the load even. */
  get burst(): number {
    return Math.ceil(this.rate / 10)
  }

  async spend(members: number, bytes: number): Promise<void> {
    this.signal?.throwIfAborted()
    const now = this.clock.now()
    const cost = Math.max(members, bytes / BYTES_PER_MEMBER)
    this.due = Math.max(this.due, now - MAX_CREDIT_MS) + (1000 * cost) / this.rate
    if (this.due > now + 1) await sleep(this.due - now, undefined, { signal: this.signal })
  }
}
