import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'

const SAMPLES_PER_SECOND = 4000
const SAMPLES_PER_ADJUSTMENT = 128
const MAX_INTERVAL = 1024

/**
 * Picks about 4,000 accesses a second, whatever the rate: every one on a quiet client, and one in several
 * hundred on the busiest. The gaps are random, so that a loop of the same length cannot hide from it.
 */
export class Sampler {
  private readonly clock: Clock
  private readonly random: Random
  private gap = 1
  private left = 1
  private samples = 0
  private accesses = 0
  private since: number
  /** The mean number of accesses per sample. */
  interval = 1

  constructor(clock: Clock, random: Random) {
    this.clock = clock
    this.random = random
    this.since = clock.now()
  }

  /** How many accesses this one stands for, or zero when it is not sampled. */
  next(): number {
    return --this.left > 0 ? 0 : this.take()
  }

  /** Follows the rate. Also called on a timer, so that a client that falls quiet is sampled fully again. */
  adjust(now: number): void {
    const skipped = this.gap - this.left
    const perSecond = ((this.accesses + skipped) * 1000) / Math.max(now - this.since, 1)
    this.interval = Math.min(Math.max(perSecond / SAMPLES_PER_SECOND, 1), MAX_INTERVAL)
    this.left = Math.min(this.left, Math.ceil(2 * this.interval - 1))
    this.gap = skipped + this.left
    this.accesses = -skipped
    this.samples = 0
    this.since = now
  }

  private take(): number {
    const weight = this.gap
    this.accesses += weight
    this.gap = this.left = 1 + Math.round(this.random() * 2 * (this.interval - 1))
    if (++this.samples >= SAMPLES_PER_ADJUSTMENT) this.adjust(this.clock.now())
    return weight
  }
}
