import { median, type NodeEvidence, type SlowEntry, sum } from '../evidence.ts'
import { RANK } from '../finding.ts'
import { percent, time, times } from '../words.ts'

/** Commands that are never slow of themselves. */
const CONSTANT_TIME =
  /^(get|set|setex|incr|decr|ping|hget|sismember|zscore|expire|ttl|pttl|type|exists|info)$/
const LEAST_MS = 10

/**
 * SLOWLOG measures the wall clock, so on a host that is short of CPU any command lands in it. Entries count only
 * if they stand above those of commands that cannot be slow.
 */
export function trulySlow(node: NodeEvidence, wanted: (entry: SlowEntry) => unknown): SlowEntry[] {
  const entries = node.slowlog ?? []
  const least = Math.max(LEAST_MS, 2 * median(starved(node).map(({ ms }) => ms)))
  return entries.filter((entry) => entry.ms >= least && wanted(entry))
}

export function starved({ slowlog = [], sizes }: NodeEvidence): SlowEntry[] {
  const large = new Set(sizes.filter(({ bytes }) => bytes >= 1024 ** 2).map(({ key }) => key))
  return slowlog.filter(
    ({ name, keys, ms }) => ms >= LEAST_MS && CONSTANT_TIME.test(name) && !keys.some((key) => large.has(key)),
  )
}

export const totalMs = (entries: SlowEntry[]) => sum(entries.map(({ ms }) => ms))

export const slowest = (entries: SlowEntry[]) => entries.reduce((a, b) => (b.ms > a.ms ? b : a))

export const blockingRank = (node: NodeEvidence, ms: number) =>
  RANK.blocking + 20 * Math.min(ms / 1000 / node.seconds, 1)

export const pastRank = (secondsAgo: number) => RANK.past - Math.min(secondsAgo / 30, 10)

export function rankOf(node: NodeEvidence, entries: SlowEntry[]): number {
  const current = entries.filter((entry) => entry.current)
  if (current.length > 0) return blockingRank(node, totalMs(current))
  return pastRank(Math.min(...entries.map(({ secondsAgo }) => secondsAgo)))
}

export function slowlogLine(entries: SlowEntry[]): string | undefined {
  if (entries.length === 0) return undefined
  const names = [...new Set(entries.map(({ name }) => name.toUpperCase()))].slice(0, 4).join(', ')
  const ago = Math.min(...entries.map(({ secondsAgo }) => secondsAgo))
  const longest = time(slowest(entries).ms)
  return `SLOWLOG has ${names} ${times(entries.length)}, taking up to ${longest}, last ${ago} s ago.`
}

export function costLine(node: NodeEvidence, what: string, { calls, ms }: { calls: number; ms: number }) {
  if (!(calls > 0)) return undefined
  const share = percent(ms / 1000 / node.seconds)
  return `${what} ran ${times(calls)} at ${time(ms / calls)} each, which is ${share} of the node's time.`
}
