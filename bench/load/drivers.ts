import { setImmediate as nextTurn } from 'node:timers/promises'
import { quantile } from './numbers.ts'

export interface Workload {
  /** Makes call number `index`. Numbers go on rising from one run to the next. */
  call(index: number): Promise<unknown>
  isRight(reply: unknown, index: number): boolean
}

export interface Outcome {
  calls: number
  ms: number
}

export interface PacedOutcome extends Outcome {
  p50: number
  p99: number
}

export const CALLERS = 64
// Comparing a value costs more than a cached read, so a timed run checks a sample.
const CHECK_EVERY_MS = 2
// Prime, so that the sample does not fall in step with a workload's cycle.
const CALLS_PER_CLOCK_READ = 251
const MAX_IN_FLIGHT = 4096
const sleeper = new Int32Array(new SharedArrayBuffer(4))

export class Driver {
  readonly #workload: Workload
  #nextIndex = 0

  constructor(workload: Workload) {
    this.#workload = workload
  }

  /** Checks every reply for half of the time, then runs the timed path so that it is compiled too. */
  async warmUp(ms: number, callers = CALLERS): Promise<void> {
    const endAt = performance.now() + ms / 2
    await inParallel(callers, async () => {
      do {
        const index = this.#nextIndex++
        this.#check(await this.#workload.call(index), index)
      } while (performance.now() < endAt)
    })
    await this.saturate(ms / 2, callers)
  }

  /** Closed loop: each caller makes its next call as soon as the last is answered. */
  async saturate(ms: number, callers = CALLERS): Promise<Outcome> {
    const workload = this.#workload
    const firstIndex = this.#nextIndex
    const startedAt = performance.now()
    let checkAt = startedAt
    let untilClockRead = 1
    let running = true
    // The timer stops slow calls on time. The clock stops calls that never leave the microtask queue.
    const timer = setTimeout(() => {
      running = false
    }, ms)
    await inParallel(callers, async () => {
      while (running) {
        const index = this.#nextIndex++
        const reply = await workload.call(index)
        if (--untilClockRead > 0) continue
        untilClockRead = CALLS_PER_CLOCK_READ
        const now = performance.now()
        if (now - startedAt >= ms) running = false
        if (now < checkAt) continue
        checkAt = now + CHECK_EVERY_MS
        this.#check(reply, index)
      }
    })
    clearTimeout(timer)
    return { calls: this.#nextIndex - firstIndex, ms: performance.now() - startedAt }
  }

  /**
   * Open loop: calls are due at even intervals, and latency counts from when a call was due, so a stall is
   * charged to every call that it delays. Every call is made; a contender that falls behind takes longer.
   * `napMs` sleeps between turns to leave the core to others, as timers are too coarse for that.
   */
  async pace(ms: number, perSec: number, napMs = 0): Promise<PacedOutcome> {
    const gapMs = 1000 / perSec
    const calls = Math.round(ms / gapMs)
    // Filled, so that its pages are not first touched while timing.
    const latencies = new Float64Array(calls).fill(Number.POSITIVE_INFINITY)
    const startedAt = performance.now()
    let sent = 0
    let answered = 0
    const send = (position: number): void => {
      const index = this.#nextIndex++
      void this.#workload.call(index).then((reply) => {
        latencies[position] = performance.now() - startedAt - position * gapMs
        if (answered++ % CALLS_PER_CLOCK_READ === 0) this.#check(reply, index)
      })
    }
    while (answered < calls) {
      const due = Math.min(calls, (performance.now() - startedAt) / gapMs, answered + MAX_IN_FLIGHT)
      while (sent < due) send(sent++)
      await nextTurn()
      if (napMs > 0) Atomics.wait(sleeper, 0, 0, napMs)
    }
    const elapsed = performance.now() - startedAt
    return { calls, ms: elapsed, p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99) }
  }

  #check(reply: unknown, index: number): void {
    if (this.#workload.isRight(reply, index)) return
    throw new Error(`Wrong reply to call ${index}: ${JSON.stringify(reply)?.slice(0, 80)}`)
  }
}

export async function inParallel(callers: number, caller: () => Promise<void>): Promise<void> {
  await Promise.all(Array.from({ length: callers }, caller))
}
