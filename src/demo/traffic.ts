import { createHistogram } from 'node:perf_hooks'

export interface Latency {
  p50Ms: number
  p99Ms: number
}

export interface TrafficOptions {
  perSecond: number
  /** Is given the read's serial number. */
  read: (serial: number) => Promise<unknown>
  /** Runs before each batch of arrivals. */
  onTick?: () => void
  onError: (error: Error) => void
}

/** Like a server's connection limit: arrivals beyond this many unanswered reads are turned away. */
export const MAX_WAITING = 2000
const NS_PER_MS = 1e6

/** Reads that arrive at a fixed rate whether or not earlier ones were answered, as visitors do. */
export class Traffic {
  answered = 0
  turnedAway = 0
  readonly #options: TrafficOptions
  readonly #latencies = createHistogram()
  readonly #startedAt = performance.now()
  readonly #timer = setInterval(() => this.#tick(), 1)
  #sent = 0
  #waiting = 0
  #onDrained: (() => void) | undefined

  constructor(options: TrafficOptions) {
    this.#options = options
  }

  get elapsedMs(): number {
    return performance.now() - this.#startedAt
  }

  /** From each call to its answer. */
  get latency(): Latency {
    const at = (percentile: number) => this.#latencies.percentile(percentile) / NS_PER_MS
    return { p50Ms: at(50), p99Ms: at(99) }
  }

  /** Stops the arrivals. Resolves when no read is waiting. */
  stop(): Promise<void> {
    clearInterval(this.#timer)
    return new Promise((resolve) => {
      this.#onDrained = resolve
      if (this.#waiting === 0) resolve()
    })
  }

  #tick(): void {
    this.#options.onTick?.()
    const due = Math.floor((this.elapsedMs * this.#options.perSecond) / 1000) - this.#sent - this.turnedAway
    const admitted = Math.min(due, MAX_WAITING - this.#waiting)
    this.turnedAway += due - admitted
    for (let n = 0; n < admitted; n++) this.#send()
  }

  #send(): void {
    const calledAt = performance.now()
    this.#waiting++
    this.#options.read(this.#sent++).then(() => {
      this.#latencies.record(Math.max(1, Math.round((performance.now() - calledAt) * NS_PER_MS)))
      this.answered++
      this.#settle()
    }, this.#fail)
  }

  readonly #fail = (error: Error): void => {
    this.#options.onError(error)
    this.#settle()
  }

  #settle(): void {
    if (--this.#waiting === 0) this.#onDrained?.()
  }
}
