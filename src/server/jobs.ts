import { setMaxListeners } from 'node:events'
import type { Logger } from 'pino'
import type { Clock } from '../base/clock.ts'

const REPEAT_ERROR_MS = 60_000

/** The server's background work. A job that fails is logged and never ends the process. */
export class Jobs {
  /** Unix milliseconds. */
  readonly clock: Clock
  private readonly log: Logger
  private readonly stopping = new AbortController()
  private readonly running = new Set<Promise<void>>()
  private readonly loggedAt = new Map<string, number>()

  constructor(clock: Clock, log: Logger) {
    this.clock = clock
    this.log = log
    setMaxListeners(0, this.signal)
  }

  /** Aborts when the server stops. */
  get signal(): AbortSignal {
    return this.stopping.signal
  }

  /** Repeats a task until the server stops. A turn is skipped while the one before is still running. */
  every(name: string, ms: number, task: () => void | Promise<void>): void {
    let busy = false
    const stop = this.clock.every(ms, async () => {
      if (busy) return
      busy = true
      await this.run(name, task)
      busy = false
    })
    this.signal.addEventListener('abort', stop)
  }

  /** Runs a task once. Never rejects, and the server waits for it before closing the database. */
  run(name: string, task: () => void | Promise<void>): Promise<void> {
    const job: Promise<void> = (async () => task())()
      .catch((error) => this.failed(name, error))
      .finally(() => this.running.delete(job))
    this.running.add(job)
    return job
  }

  async idle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running)
  }

  async stop(): Promise<void> {
    this.stopping.abort()
    await this.idle()
  }

  private failed(name: string, error: Error): void {
    const now = this.clock.now()
    if (this.signal.aborted || now - (this.loggedAt.get(name) ?? -Infinity) < REPEAT_ERROR_MS) return
    this.loggedAt.set(name, now)
    // Not the error itself: a database error carries the row, which may hold a secret.
    this.log.error({ job: name, stack: error.stack }, `Failed while ${name}: ${error.message}`)
  }
}
