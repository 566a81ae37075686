import { accessesIn, idOf, MAX_NODES } from '../../agent/protocol.ts'
import { addRates, sumGroups, sumHealth } from '../../agent/sums.ts'
import type { KeyRow, Report } from '../../agent/to-server.ts'
import type { FleetKey } from './schemas.ts'

/** More than are listed, so that a key just short of the top on each server still adds up. */
const KEYS_KEPT = 384
/** And this many more that an agent finds hot or big, however few their accesses. */
const NOTABLE_KEPT = 128
const MAX_TEMPLATES = 500
const MAX_CALLERS = 20
const TOP_ROUTES = 5

/** An agent's row is one agent and one service, and does not say so. */
export interface SummedKey extends KeyRow {
  agents?: number
  callers?: FleetKey['callers']
}

/** One agent's latest report, or the sum of many. Summing sums gives the same as summing all of their agents. */
export interface Sum extends Omit<Report, 'type' | 'keys'> {
  agents: number
  service?: string
  keys: SummedKey[]
}

interface Ranked {
  estimate: number
  notable: boolean
  rows: SummedKey[]
  /** The service of each row. */
  services: string[]
}

export function sumOf(parts: readonly Sum[]): Sum {
  const least = (name: keyof Sum['limits']): number =>
    parts.reduce((lowest, { limits }) => Math.min(lowest, limits[name]), Number.MAX_SAFE_INTEGER)
  return {
    agents: parts.reduce((sum, { agents }) => sum + agents, 0),
    keys: leading(parts).map(merge),
    templates: sumGroups(
      parts.map(({ templates }) => templates),
      MAX_TEMPLATES,
    ),
    nodes: sumGroups(
      parts.map(({ nodes }) => nodes),
      MAX_NODES,
    ),
    health: sumHealth(parts.map(({ health }) => health)),
    limits: {
      hot: least('hot'),
      hotBytes: least('hotBytes'),
      copy: least('copy'),
      copyBytes: least('copyBytes'),
    },
  }
}

/** By their estimate, the highest first. */
function leading(parts: readonly Sum[]): Ranked[] {
  const byId = new Map<string, Ranked>()
  for (const { keys, service = '' } of parts) {
    for (const row of keys) {
      const id = idOf(row)
      const estimate = row.estimate ?? accessesIn(row.rates)
      const notable = row.reason !== undefined || row.big === true
      const ranked = byId.get(id)
      if (!ranked) byId.set(id, { estimate, notable, rows: [row], services: [service] })
      else {
        ranked.estimate += estimate
        ranked.notable ||= notable
        ranked.rows.push(row)
        ranked.services.push(service)
      }
    }
  }
  let notable = 0
  return [...byId.values()]
    .sort((a, b) => b.estimate - a.estimate)
    .filter((ranked, rank) => rank < KEYS_KEPT || (ranked.notable && notable++ < NOTABLE_KEPT))
}

/** Rates add up, sizes take the largest, and what describes the key comes from the row with the most accesses. */
function merge({ rows, services, estimate }: Ranked): SummedKey {
  const rates: number[] = []
  const callers = new Map<string, FleetKey['callers'][number]>()
  const routes = new Map<string, number>()
  const call = (service: string, reads: number, writes: number): void => {
    const caller = callers.get(service)
    if (!caller) return void callers.set(service, { service, readsPerSec: reads, writesPerSec: writes })
    caller.readsPerSec += reads
    caller.writesPerSec += writes
  }
  let busiest = rows[0] as SummedKey
  let { reason, big, valueBytes, elements, copies, suggestion } = busiest
  let [agents, latency, timed, routed] = [0, 0, 0, 0]
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at] as SummedKey
    const accesses = accessesIn(row.rates)
    // A row without accesses still counts where it is the only one.
    const weight = accesses + 1e-6
    addRates(rates, row.rates)
    agents += row.agents ?? 1
    if (accesses > accessesIn(busiest.rates)) busiest = row
    if (reason === undefined || reason === 'fleet') reason = row.reason ?? reason
    big ||= row.big
    copies ??= row.copies
    suggestion ??= row.suggestion
    if (row.valueBytes !== undefined) valueBytes = Math.max(valueBytes ?? 0, row.valueBytes)
    if (row.elements !== undefined) elements = Math.max(elements ?? 0, row.elements)
    if (row.latencyMs !== undefined) {
      latency += row.latencyMs * weight
      timed += weight
    }
    if (row.routes) {
      routed += weight
      for (const { route, share } of row.routes) routes.set(route, (routes.get(route) ?? 0) + share * weight)
    }
    if (row.callers) for (const each of row.callers) call(each.service, each.readsPerSec, each.writesPerSec)
    else call(services[at] as string, row.rates[0] ?? 0, accesses - (row.rates[0] ?? 0))
  }
  const topRoutes = [...routes]
    .sort((a, b) => b[1] - a[1])
    .slice(0, TOP_ROUTES)
    .map(([route, part]) => ({ route, share: Math.min(part / routed, 1) }))
  return {
    ...busiest,
    rates,
    estimate,
    agents,
    reason,
    big,
    valueBytes,
    elements,
    suggestion,
    copies: busiest.copies ?? copies,
    latencyMs: timed > 0 ? latency / timed : undefined,
    routes: routed > 0 ? topRoutes : undefined,
    callers: [...callers.values()]
      .sort((a, b) => b.readsPerSec + b.writesPerSec - a.readsPerSec - a.writesPerSec)
      .slice(0, MAX_CALLERS),
  }
}
