import type { Key } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import type { Permit } from './call.ts'

/**
 * Commands that waited at the gate and have not been answered. A client that batches commands by itself sends
 * the application's own batches at once, which would undo the order that the gate kept:
 *
 * 1. SET waits at its limit, and much later a MULTI on the same key waits behind it.
 * 2. Both are let go together. SET enters an automatic pipeline.
 * 3. MULTI goes straight to the socket, and runs first.
 */
export class Released {
  private readonly engine: Engine
  private open = new Map<Key, number>()

  constructor(engine: Engine) {
    this.engine = engine
  }

  follow(keys: readonly Key[], permit: Permit): Permit {
    const { open } = this
    for (const key of keys) open.set(key, (open.get(key) ?? 0) + 1)
    const done = (error?: Error): void => {
      permit.done?.(error)
      for (const key of keys) {
        const left = (open.get(key) ?? 0) - 1
        if (left > 0) open.set(key, left)
        else open.delete(key)
      }
    }
    return { done }
  }

  /** A batch on these keys would pass one of them. */
  mayBePassed(keys: readonly Key[]): boolean {
    const { link, sharing } = this.engine
    const shared = this.open.size > 0 ? keys.filter((key) => this.open.has(key)) : []
    if (shared.length > 0) sharing.flush()
    return shared.some((key) => !link.isDrained(key))
  }

  /** After a lost connection, some may never be answered. */
  reset(): void {
    this.open = new Map()
  }
}
