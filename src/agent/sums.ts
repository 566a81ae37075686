/** Sums that a proxy makes over its lanes, a server over its agents, and servers over each other. */
import { BUCKETS } from '../engine/telemetry.ts'
import { mergeDistinct } from './distinct.ts'
import { accessesIn } from './protocol.ts'
import type { HealthRow, Report } from './to-server.ts'

type Groups = Report['nodes']

const TOP_LOADED_TEMPLATES = 8

export function addRates(into: number[], from: readonly number[]): number[] {
  for (let at = 0; at < from.length; at++) into[at] = (into[at] ?? 0) + (from[at] as number)
  return into
}

/** The busiest first. Those past `most` are summed as `{other}`, so that the total stays right. */
export function sumGroups(lists: readonly Groups[], most: number): Groups {
  const sums = new Map<string, number[]>()
  for (const list of lists) {
    for (const { name, rates } of list) {
      const sum = sums.get(name)
      if (sum) addRates(sum, rates)
      else sums.set(name, [...rates])
    }
  }
  const sorted = [...sums]
    .map(([name, rates]) => ({ name, rates }))
    .sort((a, b) => accessesIn(b.rates) - accessesIn(a.rates))
  if (sorted.length <= most) return sorted
  const others = sorted.splice(most - 1).reduce<number[]>((sum, { rates }) => addRates(sum, rates), [])
  return sumGroups([sorted, [{ name: '{other}', rates: others }]], most)
}

/** Takes pairs of a bucket and its count, and gives a count for every bucket. */
export function bucketsIn(histograms: readonly (readonly number[])[]): number[] {
  const counts = new Float64Array(BUCKETS)
  for (const pairs of histograms) {
    for (let at = 0; at + 1 < pairs.length; at += 2) {
      const bucket = Math.min(Math.floor(pairs[at] as number), BUCKETS - 1)
      counts[bucket] = (counts[bucket] as number) + (pairs[at + 1] as number)
    }
  }
  return [...counts]
}

export function pairsOf(buckets: Iterable<number>): number[] {
  return [...buckets].flatMap((count, bucket) => (count > 0 ? [bucket, count] : []))
}

export function sumHealth(rows: readonly HealthRow[]): HealthRow {
  const total = <Row>(list: readonly Row[], of: (row: Row) => number): number =>
    list.reduce((sum, row) => sum + of(row), 0)
  const loading = rows.flatMap(({ loads }) => loads ?? [])
  const distinct: number[] = []
  const templates = new Map<string, number>()
  for (const row of loading) {
    mergeDistinct(distinct, row.distinct)
    for (const { name, loads } of row.templates) templates.set(name, (templates.get(name) ?? 0) + loads)
  }
  const loads = {
    fetches: total(loading, (row) => row.fetches),
    misses: total(loading, (row) => row.misses),
    loads: total(loading, (row) => row.loads),
    absent: total(loading, (row) => row.absent),
    distinct,
    templates: topLoaded(templates),
  }
  return {
    queue: pairsOf(bucketsIn(rows.map((row) => row.queue))),
    redis: pairsOf(bucketsIn(rows.map((row) => row.redis))),
    loader: pairsOf(bucketsIn(rows.map((row) => row.loader))),
    waiting: total(rows, (row) => row.waiting),
    timeouts: total(rows, (row) => row.timeouts),
    loads: loading.length > 0 ? loads : undefined,
  }
}

export function topLoaded(templates: Map<string, number>): { name: string; loads: number }[] {
  return [...templates]
    .map(([name, loads]) => ({ name, loads }))
    .sort((a, b) => b.loads - a.loads)
    .slice(0, TOP_LOADED_TEMPLATES)
}
