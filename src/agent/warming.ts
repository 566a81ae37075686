import type { Engine } from '../engine/engine.ts'
import { type Form, request } from '../engine/link.ts'
import { type Key, parseKey, toArgument } from '../redis/key.ts'
import type { Status } from './to-server.ts'

const AT_ONCE = 32
const RETRY_MS = 2000
const MAX_KEYS = 50_000

type Outcome = 'loaded' | 'missing' | 'failed'

export interface KeyLoaders {
  /** Has the key in Redis, and says how the application reads it. Undefined if no loader is registered for it. */
  load(key: Key): Promise<{ exists: boolean; form: Form }> | undefined
}

interface Progress {
  /** Null until the first attempt has ended. */
  outcomes: Map<Key, Outcome | null>
  running: boolean
  retryAt: number
}

/** Keeps the `warm` keys of the overlays in force in each engine's memory, and tries again for those that are not. */
export class Warming {
  private readonly engines: () => Engine[]
  private readonly loaders: KeyLoaders | undefined
  private readonly changed: () => void
  private readonly progress = new WeakMap<Engine, Progress>()
  private overlays: { id: string; keys: Key[] }[] = []
  private wanted = new Set<Key>()

  constructor(engines: () => Engine[], loaders: KeyLoaders | undefined, changed: () => void) {
    this.engines = engines
    this.loaders = loaders
    this.changed = changed
  }

  set(overlays: readonly { id: string; warm: string[] }[]): void {
    this.overlays = overlays
      .filter(({ warm }) => warm.length > 0)
      .map(({ id, warm }) => ({ id, keys: [...new Set(warm)].map(parseKey) }))
    this.wanted = new Set(this.overlays.flatMap(({ keys }) => keys).slice(0, MAX_KEYS))
    for (const engine of this.engines()) {
      const progress = this.progressOf(engine)
      const gone = [...progress.outcomes.keys()].filter((key) => !this.wanted.has(key))
      for (const key of gone) progress.outcomes.delete(key)
      engine.warmer.release(gone, 'server')
      progress.retryAt = 0
    }
  }

  tick(now: number): void {
    for (const engine of this.wanted.size > 0 ? this.engines() : []) {
      const progress = this.progressOf(engine)
      if (progress.running || now < progress.retryAt) continue
      progress.retryAt = now + RETRY_MS
      progress.running = true
      void this.warm(engine, progress).then(() => {
        progress.running = false
        this.changed()
      })
    }
  }

  /** A key counts as it has fared in the engine where it did best: a proxy's lanes may be on other dbs. */
  results(): Status['warm'] {
    const all = this.engines().map((engine) => this.progressOf(engine).outcomes)
    return this.overlays.map(({ id, keys }) => {
      const result = { overlay: id, loaded: 0, missing: 0, failed: 0 }
      for (const key of keys) {
        const outcomes = this.wanted.has(key) ? all.map((each) => each.get(key)) : ['failed']
        const best = (['loaded', 'missing', 'failed'] as const).find((outcome) => outcomes.includes(outcome))
        if (best) result[best]++
      }
      return result
    })
  }

  private progressOf(engine: Engine): Progress {
    const progress = this.progress.get(engine) ?? { outcomes: new Map(), running: false, retryAt: 0 }
    this.progress.set(engine, progress)
    return progress
  }

  private async warm(engine: Engine, { outcomes }: Progress): Promise<void> {
    const keys = [...this.wanted].filter((key) => outcomes.get(key) !== 'loaded')
    for (const key of keys) outcomes.set(key, outcomes.get(key) ?? null)
    for (let at = 0; at < keys.length && !engine.closed; at += AT_ONCE) {
      await Promise.all(
        keys.slice(at, at + AT_ONCE).map(async (key) => {
          const outcome = await this.warmOne(engine, key).catch((): Outcome => 'failed')
          if (outcomes.has(key)) outcomes.set(key, outcome)
        }),
      )
    }
  }

  private async warmOne(engine: Engine, key: Key): Promise<Outcome> {
    // Inside the application's MULTI, a command of ours would become part of its transaction.
    if (!this.wanted.has(key) || !engine.reader.isOpen()) return 'failed'
    const { exists, form } = await (this.loaders?.load(key) ??
      request(engine.link, 'queued', key, 'type', [toArgument(key)]).then((type) => ({
        exists: String(type) !== 'none',
        form: undefined,
      })))
    if (!exists) return 'missing'
    if (!this.wanted.has(key) || engine.closed) return 'failed'
    const { loaded } = await engine.warmer.load([{ key, form }], 'server')
    return loaded > 0 || engine.policy.ruleFor(key)?.local === false ? 'loaded' : 'failed'
  }
}
