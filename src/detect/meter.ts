import { Counts } from './counts.ts'

/** Rates are taken over at least this long, so that three reads in one instant are not thousands a second. */
export const MIN_SPAN_MS = 250
/** What each window keeps of the ones before it: with 1 s windows, a memory of about 5 s. */
const MEMORY = 0.8

/**
 * Turns counts into rates. Steady traffic is averaged over several windows, for precision. When the open
 * window differs from the past by more than chance explains, the past is discounted, for speed.
 */
export class Meter {
  readonly window: Counts = new Counts()
  private readonly past = new Counts()
  private pastMs = 0
  private since: number

  constructor(now: number) {
    this.since = now
  }

  /** The length of the open window in seconds, as rates see it. */
  seconds(now: number): number {
    return Math.max(now - this.since, MIN_SPAN_MS) / 1000
  }

  /** Per second. */
  rates(now: number): Counts {
    const weight = this.pastWeight(now)
    return new Counts()
      .add(this.window)
      .add(this.past, weight)
      .scale(1000 / this.spanMs(now, weight))
  }

  accessesPerSecond(now: number): number {
    const weight = this.pastWeight(now)
    return ((this.window.accesses + this.past.accesses * weight) * 1000) / this.spanMs(now, weight)
  }

  /** Closes the open window. */
  roll(now: number): void {
    const trust = this.pastWeight(now)
    // Even a little of a far higher past would outweigh a new, lower rate for several windows.
    const weight = trust < 1 && this.window.accesses > 0 ? 0 : trust * MEMORY
    this.past.scale(weight).add(this.window)
    this.pastMs = this.pastMs * weight + now - this.since
    this.window.scale(0)
    this.since = now
  }

  private spanMs(now: number, weight: number): number {
    return Math.max(this.pastMs * weight + now - this.since, MIN_SPAN_MS)
  }

  private pastWeight(now: number): number {
    if (this.pastMs === 0) return 0
    const perMs = this.past.accesses / this.pastMs
    const seen = this.window.accesses
    const most = perMs * this.seconds(now) * 1000
    if (seen > 1.25 * most + 4 * Math.sqrt(most) + 4) return 0
    const least = perMs * (now - this.since - MIN_SPAN_MS)
    if (least > 0 && seen < 0.75 * least - 4 * Math.sqrt(least)) return Math.min(1, MIN_SPAN_MS / this.pastMs)
    return 1
  }
}
