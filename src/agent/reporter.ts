import type { Random } from '../base/random.ts'
import type { Counts } from '../detect/counts.ts'
import type { Groups } from '../detect/groups.ts'
import type { KeyStats } from '../detect/key-stats.ts'
import type { Advice } from '../engine/advice.ts'
import type { Engine } from '../engine/engine.ts'
import { nameFor } from '../engine/reports.ts'
import type { Settings } from '../policy/schema.ts'
import { type Key, parseKey } from '../redis/key.ts'
import { type Candidate, choose } from './candidates.ts'
import { Paces } from './paces.ts'
import { idOf, MAX_NODES, MAX_REPORTED_KEYS, MAX_TEMPLATES, packRates, tagOf } from './protocol.ts'
import { rowOf } from './rows.ts'
import { sumGroups, sumHealth } from './sums.ts'
import type { AdviceMessage } from './to-agent.ts'
import type { KeyRow, Report } from './to-server.ts'
import { Vitals } from './vitals.ts'

const MAX_JUMPS = 32
/** A process that the fleet's figures do not show yet still gets this part of an even share. */
const LEAST_SHARE = 0.1

interface Source {
  engine: Engine
  paces: Paces
  vitals: Vitals
}

/** One key over all engines. `engine` and `stats` are those of the busiest. */
interface Found extends Candidate {
  engine: Engine
  stats: KeyStats
  rates: Counts
}

/** Turns what an agent's engines see into reports, and the server's advice into what they act on. */
export class Reporter {
  private readonly engines: () => Engine[]
  private readonly random: Random
  private readonly known = new WeakMap<Engine, Source>()
  private advice: ReadonlyMap<Key, Advice> = new Map()

  constructor(engines: () => Engine[], random: Random) {
    this.engines = engines
    this.random = random
    this.sources()
  }

  /** Call often. Gives the keys that have jumped. */
  jumps(now: number): KeyRow[] {
    const jumped = this.sources().flatMap(({ engine, paces }) => paces.scan(engine.detector.keys.all(), now))
    if (jumped.length === 0) return []
    return this.find(new Set(jumped.map(({ key }) => key)), now)
      .sort((a, b) => b.accesses - a.accesses)
      .slice(0, MAX_JUMPS)
      .map(({ engine, stats, rates }) => rowOf(engine, stats, rates, now))
  }

  report({ hot, perCopy }: Settings, now: number): Report {
    const sources = this.sources()
    for (const { engine } of sources) engine.detector.advance(now)
    const keys = choose(this.find(undefined, now), this.random)
      .slice(0, MAX_REPORTED_KEYS)
      .map(({ engine, stats, rates, estimate }) => ({
        ...rowOf(engine, stats, rates, now),
        estimate: estimate && Math.round(estimate * 100) / 100,
      }))
    for (const { paces } of sources) paces.reported(now)
    const groups = (of: 'templates' | 'nodes') =>
      sources.map(({ engine }) => rowsOf(engine.detector[of], now))
    return {
      type: 'report',
      keys,
      templates: sumGroups(groups('templates'), MAX_TEMPLATES),
      nodes: sumGroups(groups('nodes'), MAX_NODES),
      health: sumHealth(sources.map(({ vitals }) => vitals.take(now))),
      limits: {
        hot: hot.perSecond,
        hotBytes: hot.bytesPerSecond,
        copy: perCopy.readsPerSecond,
        copyBytes: perCopy.bytesPerSecond,
      },
    }
  }

  advise(items: AdviceMessage['keys'], now: number): void {
    const byId = new Map(items.map((item) => [idOf(item), item]))
    const byKey = new Map(
      items.filter(({ tag }) => tag === undefined).map((item) => [parseKey(item.key), item]),
    )
    for (const { policy, detector } of byKey.size < items.length ? this.engines() : []) {
      for (const { key } of detector.keys.all()) {
        if (policy.hiddenBy(key) === undefined) continue
        const item = byId.get(idOf({ key: nameFor(key, policy), tag: tagOf(key) }))
        if (item && item.demand >= (byKey.get(key)?.demand ?? 0)) byKey.set(key, item)
      }
    }
    const own = new Map(this.find(byKey.keys(), now).map(({ stats, rates }) => [stats.key, rates]))
    this.advice = new Map(
      [...byKey].map(([key, { hot, places, demand, agents }]) => {
        const rates = own.get(key)
        const part = demand > 0 && rates ? (rates.accesses - rates.cached) / demand : 1 / agents
        return [key, { hot, places, share: Math.min(Math.max(part, LEAST_SHARE / agents), 1) }]
      }),
    )
    for (const engine of this.engines()) engine.advise(this.advice)
  }

  /** A proxy's engines come and go with its clients' logins. */
  private sources(): Source[] {
    return this.engines().map((engine) => {
      const source = this.known.get(engine) ?? {
        engine,
        paces: new Paces(engine.clock.now()),
        vitals: new Vitals(engine),
      }
      this.known.set(engine, source)
      return source
    })
  }

  /** These keys, or all that are followed. */
  private find(keys: Iterable<Key> | undefined, now: number): Found[] {
    const names = keys && [...keys]
    const found = new Map<Key, Found>()
    for (const { engine, paces } of this.sources()) {
      const table = engine.detector.keys
      for (const stats of names?.flatMap((key) => table.get(key) ?? []) ?? table.all()) {
        const rates = paces.rates(stats, now)
        const other = found.get(stats.key)
        const leader = other && other.accesses > rates.accesses ? other : { engine, stats }
        if (other) rates.add(other.rates)
        found.set(stats.key, {
          engine: leader.engine,
          stats: leader.stats,
          rates,
          accesses: rates.accesses,
          notable: other?.notable || stats.hot !== undefined || stats.big,
          advised: this.advice.has(stats.key),
        })
      }
    }
    return [...found.values()]
  }
}

function rowsOf(groups: Groups, now: number): Report['nodes'] {
  return groups
    .all()
    .map(({ name, meter }) => ({ name: name.toWellFormed(), rates: packRates(meter.rates(now)) }))
    .filter(({ rates }) => rates.length > 0)
}
