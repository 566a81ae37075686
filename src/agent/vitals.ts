import type { Engine } from '../engine/engine.ts'
import type { Key } from '../redis/key.ts'
import { addDistinct } from './distinct.ts'
import { pairsOf, topLoaded } from './sums.ts'
import type { HealthRow } from './to-server.ts'

/** Enough loaded keys to tell which template leads. */
const SAMPLED_KEYS = 256

const nothingLoaded = () => ({ loads: 0, absent: 0, distinct: [] as number[], keys: [] as Key[] })

/** How one engine's calls and loads have fared since it was last asked. */
export class Vitals {
  private readonly engine: Engine
  private loaded = nothingLoaded()
  private before = { fetches: 0, misses: 0, timeouts: 0 }
  private since: number

  constructor(engine: Engine) {
    this.engine = engine
    this.since = engine.clock.now()
    // Loads that are held back or hang have their keys counted too, or many keys would pass for a few.
    engine.telemetry.onMiss = (key) => addDistinct(this.loaded.distinct, key)
    engine.telemetry.onLoad = (key, absent) => {
      const { loaded } = this
      const place =
        loaded.loads < SAMPLED_KEYS ? loaded.loads : Math.floor(engine.random() * (loaded.loads + 1))
      if (place < SAMPLED_KEYS) loaded.keys[place] = key
      loaded.loads++
      if (absent) loaded.absent++
      addDistinct(loaded.distinct, key)
    }
  }

  take(now: number): HealthRow {
    const { engine, before, loaded } = this
    const { fetches, misses, timeouts } = engine.telemetry
    // Over at least a second, so that a report that comes early does not make one load a storm.
    const seconds = Math.max((now - this.since) / 1000, 1)
    this.before = { fetches, misses, timeouts }
    this.loaded = nothingLoaded()
    this.since = now
    const templates = new Map<string, number>()
    for (const key of loaded.keys) {
      const name = engine.detector.templateNameOf(key).toWellFormed()
      templates.set(name, (templates.get(name) ?? 0) + loaded.loads / loaded.keys.length / seconds)
    }
    const loads = {
      fetches: (fetches - before.fetches) / seconds,
      misses: (misses - before.misses) / seconds,
      loads: loaded.loads / seconds,
      absent: loaded.absent / seconds,
      distinct: loaded.distinct,
      templates: topLoaded(templates),
    }
    return {
      queue: pairsOf(engine.telemetry.buckets('queue')),
      redis: pairsOf(engine.telemetry.buckets('redis')),
      loader: pairsOf(engine.telemetry.buckets('loader')),
      waiting: engine.gate.holding.size,
      timeouts: (timeouts - before.timeouts) / seconds,
      loads: fetches > 0 ? loads : undefined,
    }
  }
}
