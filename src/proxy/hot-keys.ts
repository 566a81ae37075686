import type { HotKeyReport } from '../engine/report-types.ts'
import { type CallerShare, topShares } from './callers.ts'
import type { Lane } from './lane.ts'

const SHOWN = 100
const RATES = [
  'readsPerSec',
  'writesPerSec',
  'bytesPerSec',
  'redisReadsPerSec',
  'cachedReadsPerSec',
  'refusedPerSec',
] as const

export interface ProxyHotKey
  extends Pick<HotKeyReport, 'key' | 'hot' | 'template' | 'node' | 'rule' | (typeof RATES)[number]> {
  db: number
  clients: CallerShare[]
}

const accessesOf = ({ readsPerSec, writesPerSec }: ProxyHotKey): number => readsPerSec + writesPerSec

export function hotKeysOf({ engine, callers, identity }: Lane): ProxyHotKey[] {
  return engine.reports.hotKeys().map((report) => {
    const { key, hot, template, node, rule } = report
    const rates = Object.fromEntries(RATES.map((rate) => [rate, report[rate]])) as Pick<
      HotKeyReport,
      (typeof RATES)[number]
    >
    return { key, db: Number(identity.db), hot, template, node, rule, ...rates, clients: callers.of(key) }
  })
}

/** Sums the rows of several lanes and workers, busiest first. */
export function mergeHotKeys(rows: readonly ProxyHotKey[]): ProxyHotKey[] {
  const merged = new Map<string, { total: ProxyHotKey; clients: Map<string, number> }>()
  for (const row of rows) {
    const id = `${row.db} ${row.key}`
    const known = merged.get(id)
    const { total, clients } = known ?? { total: { ...row }, clients: new Map<string, number>() }
    if (known) for (const rate of RATES) total[rate] += row[rate]
    total.hot ||= row.hot
    for (const { client, share } of row.clients)
      clients.set(client, (clients.get(client) ?? 0) + share * accessesOf(row))
    merged.set(id, { total, clients })
  }
  const totals = [...merged.values()].map(({ total, clients }) => ({ ...total, clients: topShares(clients) }))
  return totals.sort((a, b) => accessesOf(b) - accessesOf(a)).slice(0, SHOWN)
}
