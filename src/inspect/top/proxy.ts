import type { RedisNode } from '../connect/connect.ts'
import { rounded, type TopKey, type TopReport, type Traffic } from './report.ts'
import { pause } from './sampler.ts'
import { roundsOf } from './watcher.ts'

/** A row of the proxy's reply to HEATSINK HOTKEYS. */
interface Row extends Pick<TopKey, 'key' | 'template' | 'db' | 'node' | 'clients'>, Rates {}
type Rates = { readsPerSec: number; writesPerSec: number; bytesPerSec: number }

const sum = (rows: Row[], rate: keyof Rates): number => rows.reduce((total, row) => total + row[rate], 0)
const accessesOf = (rows: Row[]): number => sum(rows, 'readsPerSec') + sum(rows, 'writesPerSec')

/** A server answers that it has no such command, without running anything. */
export async function isProxy(node: RedisNode): Promise<boolean> {
  const redis = await node.connection()
  return redis.call('heatsink', 'hotkeys').then(
    () => true,
    () => false,
  )
}

export async function topOfProxy(
  node: RedisNode,
  durationMs: number,
  limit: number,
  { signal, onUpdate }: { signal?: AbortSignal | undefined; onUpdate?: (report: TopReport) => void },
): Promise<TopReport> {
  const startedAt = performance.now()
  let report!: TopReport
  for (const ms of roundsOf(durationMs)) {
    await pause(ms, signal)
    const rows = JSON.parse(String(await (await node.connection()).call('heatsink', 'hotkeys')))
    report = reportOf(rows, limit, (performance.now() - startedAt) / 1000)
    if (signal?.aborted) break
    onUpdate?.(report)
  }
  return report
}

function reportOf(all: Row[], limit: number, seconds: number): TopReport {
  const total = accessesOf(all)
  const trafficOf = (rows: Row[]): Traffic => ({
    share: rounded(accessesOf(rows) / total || 0),
    perSec: rounded(accessesOf(rows)),
    readsPerSec: rounded(sum(rows, 'readsPerSec')),
    writesPerSec: rounded(sum(rows, 'writesPerSec')),
    bytesPerSec: rounded(sum(rows, 'bytesPerSec')),
  })
  const templates = [...new Set(all.map(({ template }) => template))].map((template) => ({
    template,
    ...trafficOf(all.filter((row) => row.template === template)),
  }))
  return {
    source: 'proxy',
    cost: 'The proxy counts commands all the time, so Redis was not asked. Rates are of the last few seconds.',
    seconds: rounded(seconds),
    complete: true,
    hotKeys: all.slice(0, limit).map((row) => {
      const { key, template, db, node, clients } = row
      return { key, template, db, node, ...trafficOf([row]), commands: [], frequency: null, clients }
    }),
    templates: templates.sort((a, b) => b.share - a.share).slice(0, limit),
    nodes: [],
    notes: ["Shares and templates cover the 100 busiest keys of this ACL user's clients."],
  }
}
