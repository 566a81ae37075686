import type { Counts } from '../detect/counts.ts'
import type { KeyStats } from '../detect/key-stats.ts'
import { escapeGlob, globOfIds } from '../policy/glob.ts'
import type { RuleInput } from '../policy/input.ts'
import type { Policy } from '../policy/policy.ts'
import { type Key, printKey } from '../redis/key.ts'
import type { Engine } from './engine.ts'
import type { HotKey } from './hot-key.ts'
import type {
  HotKeyReport,
  KeyKind,
  MemberReport,
  Rates,
  Stats,
  TemplateReport,
  Totals,
} from './report-types.ts'
import type { Session } from './session.ts'

const TOP_KEYS = 100
const TOP_MEMBERS = 10
const TOP_ROUTES = 5
/** Below this many reads per command, sharing is not protecting the key. */
const POOR_SHARING = 2
/** With fewer reads per write than this, a cached value would hardly be used. */
const READS_PER_WRITE_TO_CACHE = 10

/** The only way that a key's name leaves the engine. */
export function nameFor(key: Key, policy: Policy): string {
  const glob = policy.hiddenBy(key)
  return glob === undefined ? printKey(key) : (policy.declaredTemplate(key) ?? glob)
}

/** Turns the engine's state into plain data for users. */
export class Reports {
  private readonly engine: Engine

  constructor(engine: Engine) {
    this.engine = engine
  }

  hotKeys(): HotKeyReport[] {
    const now = this.current()
    return this.top((stats) => [stats.hot ? 1 : 0, stats.meter.accessesPerSecond(now)], now)
  }

  bigKeys(): HotKeyReport[] {
    return this.top((stats) => (stats.big ? [stats.largestBytes, stats.elements] : undefined), this.current())
  }

  templates(): TemplateReport[] {
    const now = this.current()
    const hot = [...this.engine.hotKeys.all()]
    return this.engine.detector.templates
      .all()
      .map((group) => ({
        template: group.name,
        ...ratesOf(group.meter.rates(now)),
        hotKeys: hot.filter(({ stats }) => stats.template === group).length,
      }))
      .sort((a, b) => b.readsPerSec + b.writesPerSec - a.readsPerSec - a.writesPerSec)
  }

  /** Estimates, except for the traffic of keys that are followed by name. */
  templateTotals(): (Totals & { template: string; bytes: number })[] {
    this.current()
    return this.engine.detector.templates.all().map((group) => {
      const counts = group.totals()
      return { template: group.name, ...totalsOf(counts), bytes: Math.round(counts.bytes) }
    })
  }

  members(key: Key): MemberReport[] {
    if (this.engine.policy.hiddenBy(key) !== undefined) return []
    const top = this.engine.detector.keys.get(key)?.members?.top(TOP_MEMBERS) ?? []
    return top.map(({ member, share }) => ({ member: printKey(member), share: round(share, 3) }))
  }

  stats(): Stats {
    this.current()
    const { bypassed, detector, hotKeys, store, filler, tracking, warnings, gate, copies } = this.engine
    return {
      ...totalsOf(detector.totals),
      bypassed,
      hotKeys: hotKeys.size,
      cache: {
        entries: store.entries,
        bytes: store.bytes,
        fills: filler.fills,
        invalidations: tracking.invalidations,
      },
      copies: { keys: copies.size, ...copies.totals },
      tracking: tracking.status(),
      waiting: gate.holding.size,
      breakers: gate.breakers.report(),
      degraded: this.engine.degrader.switched(),
      heavyCommands: this.engine.heavyCommands.list(),
      timings: this.engine.telemetry.timings(),
      warnings: warnings.list(),
    }
  }

  /** The hot keys that have a suggestion for the first time, judged after a full second of being hot. */
  *newSuggestions(now: number): Generator<HotKeyReport> {
    for (const hot of this.engine.hotKeys.all()) {
      if (hot.sweeps++ === 0 || hot.suggested || !this.suggestionFor(hot, hot.stats.meter.rates(now)))
        continue
      hot.suggested = true
      yield this.key(hot.stats, now)
    }
  }

  key(stats: KeyStats, now: number = this.engine.clock.now()): HotKeyReport {
    const { policy, hotKeys } = this.engine
    const rates = stats.meter.rates(now)
    const hot = hotKeys.get(stats.key)
    const measured = stats.latencyMs !== undefined
    return {
      key: nameFor(stats.key, policy),
      hot: stats.hot !== undefined,
      kind: kindOf(stats.hot !== undefined, stats.big, rates),
      reason: stats.hot ?? null,
      template: stats.template.name,
      ...ratesOf(rates),
      node: stats.node.name,
      nodeShare: round(Math.min(rates.accesses / stats.node.meter.accessesPerSecond(now) || 0, 1), 4),
      latencyMs: measured ? round(stats.latencyMs ?? 0, 3) : null,
      valueBytes: measured ? stats.largestBytes : null,
      elements: stats.elements || null,
      sharingRatio: round(sharingRatio(rates), 2),
      rule: policy.ruleFor(stats.key)?.match ?? null,
      cache: hot && !this.engine.bypassed ? cacheState(hot, this.engine.session, now) : 'off',
      copies: hot?.spread?.report(now) ?? null,
      suggestion: hot ? this.suggestionFor(hot, rates) : null,
      routes: (stats.routes?.top(TOP_ROUTES) ?? []).map(({ member, share }) => ({
        route: member,
        share: round(share, 3),
      })),
    }
  }

  private current(): number {
    const now = this.engine.clock.now()
    this.engine.detector.advance(now)
    return now
  }

  private top(rank: (stats: KeyStats) => [number, number] | undefined, now: number): HotKeyReport[] {
    return [...this.engine.detector.keys.all()]
      .flatMap((stats) => {
        const by = rank(stats)
        return by ? [{ stats, by }] : []
      })
      .sort((a, b) => b.by[0] - a.by[0] || b.by[1] - a.by[1])
      .slice(0, TOP_KEYS)
      .map(({ stats }) => this.key(stats, now))
  }

  private suggestionFor({ key, rule, stats }: HotKey, rates: Counts): RuleInput | null {
    if (rule?.exact || rule?.maxStale !== undefined || sharingRatio(rates) >= POOR_SHARING) return null
    if (rates.reads <= rates.writes * READS_PER_WRITE_TO_CACHE) return null
    const general = key.isWellFormed() ? globOfIds(stats.template.name) : undefined
    const glob = general ?? escapeGlob(key).replace(/\p{Cs}/gu, '?')
    return { match: this.engine.policy.hiddenBy(key) ?? glob, maxStale: '1s' }
  }
}

export function kindOf(hot: boolean, big: boolean, rates: Counts): KeyKind {
  if (big) return hot ? 'big-and-hot' : 'big'
  if (!hot) return 'normal'
  return 2 * rates.writes > rates.reads ? 'write-hot' : 'read-hot'
}

function cacheState(hot: HotKey, session: Session, now: number): HotKeyReport['cache'] {
  if (hot.observedStale > 0) return 'observing'
  if (hot.maxStale === 0) return 'off'
  if (!session.plain) return 'transaction'
  for (const read of hot.reads.values()) if (now < read.validUntil) return 'cached'
  return hot.obstacle ?? 'filling'
}

export function sharingRatio({ reads, cached, shared, refused }: Counts): number {
  const asked = reads - cached - refused
  return asked - shared > 1e-6 ? asked / (asked - shared) : 1
}

export function ratesOf(rates: Counts): Rates {
  return {
    readsPerSec: round(rates.reads, 2),
    writesPerSec: round(rates.writes, 2),
    bytesPerSec: Math.round(rates.bytes),
    redisReadsPerSec: round(rates.sent, 2),
    sharedReadsPerSec: round(rates.shared, 2),
    cachedReadsPerSec: round(rates.cached, 2),
    wouldCacheReadsPerSec: round(rates.observed, 2),
    refusedPerSec: round(rates.refused, 2),
    degradedReadsPerSec: round(rates.degraded, 2),
    wouldRefusePerSec: round(rates.wouldRefuse, 2),
  }
}

function totalsOf({
  reads,
  writes,
  sent,
  shared,
  cached,
  observed,
  refused,
  degraded,
  wouldRefuse,
}: Counts): Totals {
  return {
    reads,
    writes,
    redisReads: sent,
    sharedReads: shared,
    cachedReads: cached,
    wouldCacheReads: observed,
    refused,
    degradedReads: degraded,
    wouldRefuse,
  }
}

export function round(value: number, digits: number): number {
  return Number(value.toFixed(digits))
}
