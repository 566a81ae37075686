import type { Counts } from '../detect/counts.ts'
import type { KeyStats } from '../detect/key-stats.ts'
import type { Engine } from '../engine/engine.ts'
import { spellsHidden } from './own-policy.ts'
import { packRates, tagOf } from './protocol.ts'
import type { KeyRow } from './to-server.ts'

/** The only way that a key leaves the agent. */
export function rowOf(engine: Engine, stats: KeyStats, rates: Counts, now: number): KeyRow {
  const report = engine.reports.key(stats, now)
  const hidden = engine.policy.hiddenBy(stats.key) !== undefined
  const { rule, routes, cache } = report
  // A rule for one key, or the route that asks for it, can spell its name.
  const named = rule !== null && spellsHidden(rule, engine.policy)
  return {
    key: report.key.toWellFormed(),
    tag: hidden ? tagOf(stats.key) : undefined,
    template: report.template.toWellFormed(),
    node: report.node,
    rates: packRates(rates),
    reason: report.reason ?? undefined,
    big: stats.big || undefined,
    latencyMs: report.latencyMs ?? undefined,
    valueBytes: report.valueBytes ?? undefined,
    elements: report.elements ?? undefined,
    rule: named ? undefined : rule?.toWellFormed(),
    cache: cache === 'off' ? undefined : cache,
    copies: report.copies ?? undefined,
    suggestion: report.suggestion?.match.toWellFormed(),
    routes:
      hidden || routes.length === 0
        ? undefined
        : routes.map(({ route, share }) => ({ route: brief(route), share })),
  }
}

/** Text that the protocol takes as a sentence. */
export function brief(text: string): string {
  return text.slice(0, 1000).toWellFormed()
}
