import { afterIo } from '../base/clock.ts'

const SLICE_MS = 0.5

/**
 * Keeps cached reads from starving the event loop. On the bare client every read waits for I/O, so a loop
 * such as `while (await redis.get(flag) === null)` lets timers, sockets and invalidations through. Here, once
 * one turn of the loop has been serving from memory for half a millisecond, answers wait for the next turn.
 */
export class Turns {
  /** Before this time a cached read needs no check other than its own freshness. */
  fastUntil = 0
  private sliceEnd = 0
  private next: Promise<void> | undefined

  /** What an answer must wait for, if anything. `fast` lets later reads of this slice skip the checks. */
  wait(now: number, fast: boolean): Promise<void> | undefined {
    if (!this.next) {
      this.sliceEnd = now + SLICE_MS
      this.next = new Promise((resolve) => {
        afterIo(() => {
          this.next = undefined
          this.fastUntil = 0
          resolve()
        })
      })
    }
    if (now >= this.sliceEnd) return this.next
    if (fast) this.fastUntil = this.sliceEnd
    return undefined
  }

  /** Sends the next read through every check. */
  slowDown(): void {
    this.fastUntil = 0
  }
}
