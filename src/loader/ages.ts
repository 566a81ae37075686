import { LRUCache } from 'lru-cache'
import { noop } from '../base/noop.ts'
import type { Engine } from '../engine/engine.ts'
import { detach, type Key } from '../redis/key.ts'
import type { Plan } from './plan.ts'
import { AGE } from './scripts.ts'
import { keysFor } from './side-keys.ts'
import { attempt } from './steps.ts'
import type { Stored } from './stored.ts'

const MAX_BYTES = 16 * 1024 * 1024
const ENTRY_BYTES = 300
const RECHECK_MS = 1000

/** Where a value stands under logical expiry. Times are on this process's clock. */
export interface Age {
  dueAt: number
  /** Infinite for a value that something else wrote, which is fresh for as long as Redis keeps it. */
  oldAt: number
  refreshing: boolean
  /** After a refresh that failed, the next does not start before this time. */
  retryAt: number
}

/** Remembers the age of each key's value, so that Redis is asked once for each value and not on every read. */
export class Ages {
  private readonly engine: Engine
  private readonly known = new LRUCache<Key, { digest: string; age: Promise<Age>; until: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, key) => ENTRY_BYTES + 2 * key.length,
  })

  constructor(engine: Engine) {
    this.engine = engine
  }

  of(key: Key, { digest }: Stored, plan: Plan): Promise<Age> {
    const { engine } = this
    const sentAt = engine.clock.now()
    const known = this.known.get(key)
    if (known?.digest === digest && sentAt < known.until) return known.age
    const reply = engine.degrader.isDegraded(key, engine.policy.ruleFor(key))
      ? Promise.resolve(undefined)
      : attempt(engine, key, plan, engine.commands.eval(AGE, keysFor(key), [digest], true)).catch(noop)
    const age = reply.then((raw): Age => {
      const [due, old] = ((raw ?? []) as unknown[]).map((ms) => sentAt + Number(ms))
      if (due === undefined) entry.until = engine.clock.now() + Math.min(RECHECK_MS, plan.ttl)
      return {
        dueAt: due ?? entry.until,
        oldAt: old ?? Number.POSITIVE_INFINITY,
        refreshing: false,
        retryAt: 0,
      }
    })
    const entry = { digest, age, until: Number.POSITIVE_INFINITY }
    this.known.set(detach(key), entry)
    return age
  }

  /** The same bytes may have been stored anew. */
  forget(key: Key): void {
    this.known.delete(key)
  }
}
