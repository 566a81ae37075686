import { countDistinct } from '../../agent/distinct.ts'
import { accessesIn, MAX_ADVISED_KEYS, unpackRates } from '../../agent/protocol.ts'
import { addRates, bucketsIn } from '../../agent/sums.ts'
import type { HealthRow } from '../../agent/to-server.ts'
import { kindOf, ratesOf, round, sharingRatio } from '../../engine/reports.ts'
import { quantilesOf } from '../../engine/telemetry.ts'
import type { Heat } from './heat.ts'
import type { DeploymentView, FleetKey, FleetRates, Health } from './schemas.ts'
import type { Sum, SummedKey } from './sum.ts'

/** Every agent is asked about this many keys. The sum for one below them would lack the agents that left it out. */
const LISTED_KEYS = MAX_ADVISED_KEYS

/** Turns a deployment's sum into plain data for users. */
export function viewOf(deployment: string, sum: Sum, heat: Heat, at: number): DeploymentView {
  const nodes = withKeys(sum.nodes, sum.keys, 'node')
  const keys = new Map<string, FleetKey>()
  const ranked = sum.keys
    .map((row) => ({ row, since: heat.since(row), accesses: accessesIn(row.rates) }))
    .sort((a, b) => Number(b.since !== null) - Number(a.since !== null) || b.accesses - a.accesses)
  const hotKeys = new Map<string, number>()
  for (const { row, since } of ranked) {
    if (since !== null) hotKeys.set(row.template, (hotKeys.get(row.template) ?? 0) + 1)
    // Hidden keys of one template have one name, and the busiest stands for them.
    if (keys.size < LISTED_KEYS && !keys.has(row.key))
      keys.set(row.key, keyOf(deployment, row, since, accessesIn(nodes.get(row.node) ?? [])))
  }
  return {
    at,
    agents: sum.agents,
    keys: [...keys.values()],
    templates: [...withKeys(sum.templates, sum.keys, 'template')].map(([template, rates]) => ({
      deployment,
      template,
      ...fleetRatesOf(unpackRates(rates)),
      hotKeys: hotKeys.get(template) ?? 0,
    })),
    nodes: [...nodes].map(([node, rates]) => ({ node, accessesPerSec: round(accessesIn(rates), 2) })),
    totals: fleetRatesOf(unpackRates([...nodes.values()].reduce(addRates, []))),
    health: healthOf(sum.health),
  }
}

/** The busiest first. A jump is known of a key before it is of its group, which is never less than its keys. */
function withKeys(groups: Sum['nodes'], keys: SummedKey[], by: 'node' | 'template'): Map<string, number[]> {
  const sums = new Map<string, number[]>()
  for (const row of keys) sums.set(row[by], addRates(sums.get(row[by]) ?? [], row.rates))
  for (const { name, rates } of groups) {
    if (accessesIn(rates) >= accessesIn(sums.get(name) ?? [])) sums.set(name, rates)
  }
  return new Map([...sums].sort((a, b) => accessesIn(b[1]) - accessesIn(a[1])))
}

function fleetRatesOf(rates: ReturnType<typeof unpackRates>): FleetRates {
  const figures = ratesOf(rates)
  // Refused calls are reads or writes, and those that were reads are already missing from `sent`.
  const refusedReads = Math.min(
    rates.refused,
    Math.max(rates.reads - rates.cached - rates.shared - rates.sent, 0),
  )
  const refusedWrites = rates.refused - refusedReads
  const reached = Math.min(rates.sent + Math.max(rates.writes - refusedWrites, 0), rates.accesses)
  const failed = Math.max(rates.refused - figures.degradedReadsPerSec, 0)
  return {
    ...figures,
    redisPerSec: round(reached, 2),
    failedPerSec: round(failed, 2),
    absorbed: shareOf(Math.max(rates.accesses - reached - failed, 0), rates.accesses),
  }
}

function keyOf(deployment: string, row: SummedKey, hotSince: number | null, onNode: number): FleetKey {
  const rates = unpackRates(row.rates)
  const hot = hotSince !== null
  return {
    deployment,
    key: row.key,
    hidden: row.tag !== undefined,
    hot,
    hotSince,
    kind: kindOf(hot, row.big === true, rates),
    reason: hot ? (row.reason ?? 'fleet') : null,
    template: row.template,
    ...fleetRatesOf(rates),
    node: row.node,
    nodeShare: shareOf(rates.accesses, onNode),
    agents: row.agents ?? 1,
    callers: (row.callers ?? []).map(({ service, readsPerSec, writesPerSec }) => ({
      service,
      readsPerSec: round(readsPerSec, 2),
      writesPerSec: round(writesPerSec, 2),
    })),
    latencyMs: row.latencyMs === undefined ? null : round(row.latencyMs, 3),
    valueBytes: row.valueBytes ?? null,
    elements: row.elements ?? null,
    sharingRatio: round(Math.max(sharingRatio(rates), 1), 2),
    rule: row.rule ?? null,
    cache: row.cache ?? 'off',
    copies: row.copies ?? null,
    suggestion: row.suggestion === undefined ? null : { match: row.suggestion, maxStale: '1s' },
    routes: (row.routes ?? []).map(({ route, share }) => ({ route, share: round(share, 3) })),
  }
}

function healthOf({ queue, redis, loader, waiting, timeouts, loads }: HealthRow): Health {
  const timing = (pairs: number[]) => quantilesOf(bucketsIn([pairs]))
  const rate = (value: number | undefined): number | null => (value === undefined ? null : round(value, 2))
  return {
    timings: { queue: timing(queue), redis: timing(redis), loader: timing(loader) },
    waiting,
    timeoutsPerSec: round(timeouts, 2),
    fetchesPerSec: rate(loads?.fetches),
    hitRate: loads?.fetches ? shareOf(loads.fetches - loads.misses, loads.fetches) : null,
    loadsPerSec: rate(loads?.loads),
    absentLoadsPerSec: rate(loads?.absent),
    distinctLoadedKeysPerSec: rate(
      loads && Math.min(countDistinct(loads.distinct), Math.max(loads.loads, loads.misses)),
    ),
    topLoadedTemplate: loads?.templates[0]?.name ?? null,
  }
}

function shareOf(part: number, whole: number): number {
  return whole > 0 ? round(Math.min(Math.max(part / whole, 0), 1), 4) : 0
}
