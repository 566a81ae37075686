import { AsyncLocalStorage } from 'node:async_hooks'
import { afterIo } from '../base/clock.ts'

/** What the application has said about the calls that one function makes. */
export interface Scope {
  /** Never answered from memory, a copy or a fallback. */
  exact?: boolean
  /** Shed first under a limit or a breaker. */
  low?: boolean
  /** Chooses which copy is read. */
  seed?: string
}

/**
 * Follows a scope through its function, also past an `await`, without touching other callers. Async context
 * slows every promise in the process on Node 20 and 22, so it is on only while such a function runs.
 */
export class Scopes {
  private readonly storage = new AsyncLocalStorage<Scope & { ended: boolean }>()
  private readonly onExact: () => void
  private running = 0
  private exact = 0

  constructor(onExact: () => void) {
    this.onExact = onExact
  }

  /** Some caller's reads must skip memory, so each read has to be checked. */
  get anyExact(): boolean {
    return this.exact > 0
  }

  current(): Scope | undefined {
    const scope = this.running > 0 ? this.storage.getStore() : undefined
    return scope?.ended ? undefined : scope
  }

  async run<T>(settings: Scope, task: () => T | PromiseLike<T>): Promise<T> {
    const scope = { ...this.current(), ...settings, ended: false }
    this.running++
    if (scope.exact && this.exact++ === 0) this.onExact()
    try {
      // Awaited inside the scope, for lazy thenables that only start their work in `then`.
      return await this.storage.run(scope, async () => await task())
    } finally {
      scope.ended = true
      if (scope.exact) this.exact--
      if (--this.running === 0) afterIo(() => this.running === 0 && this.storage.disable())
    }
  }
}
