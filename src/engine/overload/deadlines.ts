import { afterIo, type Clock } from '../../base/clock.ts'
import { Ticker } from './ticker.ts'

const PRECISION_MS = 10

export interface Deadline {
  at: number
  expire(): void
}

/** Many short deadlines on one timer. */
export class Deadlines {
  private readonly pending = new Set<Deadline>()
  private readonly ticker: Ticker

  constructor(clock: Clock) {
    this.ticker = new Ticker(clock, PRECISION_MS, () => {
      const now = clock.now()
      // After I/O, so that a process that was blocked first reads the replies that came meanwhile.
      if (this.pending.size > 0) afterIo(() => this.expireBefore(now))
      return this.pending.size > 0
    })
  }

  add(deadline: Deadline): void {
    this.pending.add(deadline)
    this.ticker.start()
  }

  /** False if it has already expired or been cancelled. */
  cancel(deadline: Deadline): boolean {
    return this.pending.delete(deadline)
  }

  close(): void {
    this.ticker.stop()
  }

  private expireBefore(now: number): void {
    for (const deadline of this.pending) if (deadline.at <= now && this.cancel(deadline)) deadline.expire()
  }
}
