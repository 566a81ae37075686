import type { Clock } from '../../base/clock.ts'

/** A fine timer that runs only while there is something to wait for. */
export class Ticker {
  private readonly clock: Clock
  private readonly ms: number
  private readonly task: () => boolean
  private cancel: (() => void) | undefined

  /** `task` returns whether it needs to run again. */
  constructor(clock: Clock, ms: number, task: () => boolean) {
    this.clock = clock
    this.ms = ms
    this.task = task
  }

  start(): void {
    this.cancel ??= this.clock.every(this.ms, () => {
      if (!this.task()) this.stop()
    })
  }

  stop(): void {
    this.cancel?.()
    this.cancel = undefined
  }
}
