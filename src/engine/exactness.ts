import { AsyncLocalStorage } from 'node:async_hooks'
import { afterIo } from '../base/clock.ts'

/**
 * Marks the reads made by one function as exact, including those after an `await` in it, without touching
 * other callers. Following async context slows every promise in the process on Node 20 and 22, so it is on
 * only while such a function runs.
 */
export class Exactness {
  private readonly storage = new AsyncLocalStorage<{ open: boolean }>()
  private readonly onEnter: () => void
  private running = 0

  constructor(onEnter: () => void) {
    this.onEnter = onEnter
  }

  get inUse(): boolean {
    return this.running > 0
  }

  /** The current caller is inside `run`. */
  applies(): boolean {
    return this.running > 0 && this.storage.getStore()?.open === true
  }

  async run<T>(task: () => T | PromiseLike<T>): Promise<T> {
    const scope = { open: true }
    this.running++
    this.onEnter()
    try {
      // Awaited inside the scope, for lazy thenables that only start their work in `then`.
      return await this.storage.run(scope, async () => await task())
    } finally {
      scope.open = false
      if (--this.running === 0) afterIo(() => this.running === 0 && this.storage.disable())
    }
  }
}
