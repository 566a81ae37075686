import { STEP_BUDGET } from './sizer.ts'

const SMALLEST_BUDGET = 50
const SLOW_MS = 2
/** The server rests this many times as long as it worked. */
const REST = 2
const MAX_STRAIN = 8
const MAX_PAUSE_MS = 250

/**
 * Paces a scan by how long each step takes beyond the bare round trip. That is the step's own time plus its
 * wait behind other clients, so a heavy keyspace and a busy server both make steps smaller and rarer.
 */
export class Throttle {
  /** The work that the next step may do. */
  budget = STEP_BUDGET / 2
  #roundTripMs: number
  #strain = 1

  constructor(roundTripMs: number) {
    this.#roundTripMs = roundTripMs
  }

  /** Takes the time of a step, and gives the pause before the next. */
  after(elapsedMs: number): number {
    this.#roundTripMs = Math.min(this.#roundTripMs, elapsedMs)
    const busyMs = elapsedMs - this.#roundTripMs
    // A distant server's round trip wavers, which is not load.
    const slow = busyMs > SLOW_MS + this.#roundTripMs / 2
    const budget = slow ? this.budget * 0.7 : this.budget + SMALLEST_BUDGET / 2
    this.budget = Math.round(Math.min(STEP_BUDGET, Math.max(SMALLEST_BUDGET, budget)))
    this.#strain = slow ? Math.min(MAX_STRAIN, this.#strain * 1.5) : Math.max(1, this.#strain / 2)
    return Math.min(MAX_PAUSE_MS, Math.max(0, busyMs * REST * this.#strain - this.#roundTripMs))
  }
}
