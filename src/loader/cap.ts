import { AsyncLocalStorage } from 'node:async_hooks'
import { HeatsinkError } from '../base/errors.ts'
import type { Telemetry } from '../engine/telemetry.ts'

const MAX_QUEUED = 10_000

export interface Applicant {
  readonly maxLoads: number
  /** A running load waits for this one, so making it queue could stop both. */
  urgent: boolean
}

/**
 * Bounds the loaders that run at once, first come first served.
 *
 * A loader may itself call `fetch`. If all the running ones did, and those calls queued, nothing would move.
 * So a load that fills the cap is followed through its awaits, and its own calls go past the queue. Async
 * context slows every promise on Node 20 and 22, which is why other loads are not followed.
 */
export class Cap {
  private readonly telemetry: Telemetry
  private readonly inside = new AsyncLocalStorage<{ ended: boolean }>()
  private readonly queue = new Map<() => void, Applicant>()
  private running = 0
  private followed = 0

  constructor(telemetry: Telemetry) {
    this.telemetry = telemetry
  }

  get isInsideLoad(): boolean {
    return this.followed > 0 && this.inside.getStore()?.ended === false
  }

  async run<T>(applicant: Applicant, task: () => Promise<T>): Promise<T> {
    if (applicant.urgent || this.running < applicant.maxLoads) this.running++
    else await this.wait(applicant)
    const follow = applicant.urgent || this.running >= applicant.maxLoads
    const load = { ended: false }
    if (follow) this.followed++
    try {
      return await (follow ? this.inside.run(load, task) : task())
    } finally {
      load.ended = true
      if (follow && --this.followed === 0) this.inside.disable()
      this.running--
      for (const [start, next] of this.queue) {
        if (this.running < next.maxLoads) start()
        if (this.running >= next.maxLoads) break
      }
    }
  }

  hurry(applicant: Applicant): void {
    if (applicant.urgent) return
    applicant.urgent = true
    for (const [start, queued] of this.queue) if (queued === applicant) start()
  }

  private wait(applicant: Applicant): Promise<void> {
    if (this.queue.size >= MAX_QUEUED) {
      const message = `${MAX_QUEUED} loads are already waiting for a turn; raise maxLoads, or use fetchMany()`
      throw new HeatsinkError('TOO_MANY_LOADS', message)
    }
    const end = this.telemetry.begin('queue')
    return new Promise((resolve) => {
      const start = (): void => {
        this.queue.delete(start)
        this.running++
        end()
        resolve()
      }
      this.queue.set(start, applicant)
    })
  }
}
