import { plural } from '../../base/print.ts'
// Four troubles look alike from the database's side: it is busy, and requests are slow. The agents' figures
// tell them apart, by what the loads find, how many keys they are for, and whether the hit rate has just fallen.
import { sum } from '../../inspect/doctor/evidence.ts'
import { count, percent, time } from '../../inspect/doctor/words.ts'
import { visible } from '../../inspect/text.ts'
import type { Health } from '../fleet/schemas.ts'
import type { DeploymentPoint } from '../history/schemas.ts'
import type { Finding, NodeLoad } from './schemas.ts'

/** Fewer a second trouble no database. */
const LEAST_PER_SEC = 20
/** Misses matter from this part of the fetches, or at this rate whatever their part. */
const MATTERS = { share: 0.1, perSec: 1000 }
const MISSES_PER_KEY = 5
const FALL = { hitRate: 0.2, timesTheLoads: 3, leastSeconds: 5 }
const SLOW_LOADER_MS = 500

export interface Situation {
  health: Health
  /** Empty unless Redis is polled. */
  nodes: NodeLoad[]
  /** The last minutes, by the second. */
  recent: DeploymentPoint[]
}

/** Per second. */
interface Flow {
  fetches: number
  misses: number
  loads: number
  absent: number
  keys: number
}

type Cause = Pick<Finding, 'kind' | 'summary' | 'remedy' | 'avoid'> & { evidence: (string | false)[] }

function flowOf(health: Health): Flow {
  const fetches = health.fetchesPerSec ?? 0
  const loads = health.loadsPerSec ?? 0
  return {
    fetches,
    misses: Math.max(fetches * (1 - (health.hitRate ?? 1)), loads),
    loads,
    absent: health.absentLoadsPerSec ?? 0,
    keys: health.distinctLoadedKeysPerSec ?? loads,
  }
}

const matters = (perSec: number, { fetches }: Flow): boolean =>
  perSec >= LEAST_PER_SEC && perSec >= Math.min(MATTERS.share * fetches, MATTERS.perSec)

/** Whether `recent` could change the judgement. */
export function needsHistory(health: Health): boolean {
  const flow = flowOf(health)
  return matters(flow.loads - flow.absent, flow)
}

function absentLookups(flow: Flow): Cause | undefined {
  if (!matters(flow.absent, flow) || flow.absent < flow.loads / 2) return undefined
  return {
    kind: 'absent-lookups',
    summary: 'Lookups of ids that do not exist are reaching the database',
    evidence: [
      `${percent(flow.absent / flow.loads)} of the loads find no row: ${count(flow.absent)} a second.`,
    ],
    remedy:
      'Find the caller, and reject malformed ids before fetch(). If the same ids recur, raise missingTtl; if they are ever new, give fetch() a Bloom filter of the real ones.',
    avoid: 'Do not add Redis nodes or lengthen TTLs: an id that does not exist has nothing to cache.',
  }
}

function stampede(flow: Flow, loaderMs: number): Cause | undefined {
  if (!matters(flow.misses, flow) || flow.misses < MISSES_PER_KEY * Math.max(flow.keys, 1)) return undefined
  // Callers also pile up behind each of many ordinary loads, when those are slow.
  if (loaderMs >= SLOW_LOADER_MS && flow.keys >= MISSES_PER_KEY && flow.loads < 2 * flow.keys)
    return undefined
  const keys = Math.max(Math.round(flow.keys), 1)
  return {
    kind: 'stampede',
    summary: 'Many callers miss the same few keys at once',
    evidence: [
      `${count(flow.misses)} misses a second fall on about ${plural(keys, 'key')}.`,
      flow.loads < flow.misses / 2 && 'Most of those callers wait for a load that another has begun.',
    ],
    remedy:
      'Give these keys a longer ttl and staleWhileRevalidate, so that one caller reloads while the rest get the old value. If a writer keeps deleting them, have it put() the new value instead.',
    avoid: 'Do not add retries or application instances: each adds callers to the same miss.',
  }
}

function quantile(values: number[], share: number): number {
  return values.sort((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? Number.NaN
}

/** A long tail or short TTLs miss a lot too, but all the time. So only a fall counts. */
function fallenHitRate(flow: Flow, { health, nodes, recent }: Situation): Cause | undefined {
  const found = flow.loads - flow.absent
  const alike = recent.filter(
    ({ fetchesPerSec, hitRate }) => hitRate !== null && (fetchesPerSec ?? 0) >= flow.fetches / 10,
  )
  const good = alike.filter(({ hitRate }) => (hitRate as number) - (health.hitRate ?? 1) >= FALL.hitRate)
  if (!matters(found, flow) || good.length < Math.max(FALL.leastSeconds, alike.length / 4)) return undefined
  const usualHitRate = quantile(
    good.map(({ hitRate }) => hitRate as number),
    0.5,
  )
  const usualLoads = quantile(
    good.map(({ loadsPerSec }) => loadsPerSec ?? 0),
    0.5,
  )
  if (found < FALL.timesTheLoads * usualLoads) return undefined

  const fall = `In the last minutes the hit rate was ${percent(usualHitRate)}, with ${count(usualLoads)} loads a second.`
  const spread = `The misses are on ${count(flow.keys)} different keys a second, whose loads find their rows.`
  const avoid =
    'Do not restart or flush Redis, or reload everything with one TTL: each brings the misses back together.'
  const rates = [...recent, { expiredPerSec: sum(nodes.map(({ expiredPerSec }) => expiredPerSec ?? 0)) }]
  const expired = Math.max(...rates.map(({ expiredPerSec }) => expiredPerSec ?? 0))
  const evicted = sum(nodes.map(({ evictedPerSec }) => evictedPerSec ?? 0))
  const polled = nodes.some(({ expiredPerSec }) => expiredPerSec !== null)
  if (polled && (expired < found / 4 || evicted > expired)) {
    return {
      kind: 'falling-hit-rate',
      summary: `The hit rate has fallen, ${evicted > 0 ? 'and keys are being evicted' : 'though few keys expired'}`,
      evidence: [fall, spread, evicted > 0 && `${count(evicted)} keys a second are evicted for memory.`],
      remedy:
        evicted > 0
          ? 'Raise maxmemory if the host has room, and scan for what has grown.'
          : 'Look for a flush, a bulk delete, a restart, a new key format or a crawler. Keep maxLoads at what the database can take while the cache refills.',
      avoid,
    }
  }
  return {
    kind: 'mass-expiry',
    summary: 'Many keys expired together, and are being loaded again',
    evidence: [
      fall,
      spread,
      polled
        ? `Redis expired up to ${count(expired)} keys a second.`
        : 'A flush or a new key format would look the same. Register the Redis URL to tell them apart.',
    ],
    remedy:
      'Keep maxLoads at what the database can take while the cache refills. Then spread the TTLs with jitter, also in whatever bulk job wrote these keys, and set staleWhileRevalidate.',
    avoid,
  }
}

function slowDatabase(flow: Flow, { timings }: Health): Cause | undefined {
  // A load that hangs has no timing until it times out.
  const stuck = flow.keys >= LEAST_PER_SEC && flow.loads < flow.keys / 10
  if (!stuck && (timings.loader.p95 ?? 0) < SLOW_LOADER_MS) return undefined
  return {
    kind: 'slow-database',
    summary: 'The database behind the cache is slow',
    evidence: [
      stuck && `${count(flow.keys)} keys a second need a load, and ${count(flow.loads)} loads end.`,
      'No rush of misses accounts for it: not absent ids, nor a stampede, nor keys that expired together.',
    ],
    remedy:
      "Look at the database's slow queries, locks and connection pool. Meanwhile set staleWhileRevalidate, so that callers get the old value while it reloads.",
    avoid: 'Do not add Redis nodes, or raise timeouts and maxLoads: more loads at once make it slower.',
  }
}

function vitals(
  { timings, waiting, timeoutsPerSec, hitRate, topLoadedTemplate }: Health,
  flow: Flow,
): (string | false)[] {
  const timing = (what: string, { p95, p99 }: Health['timings']['redis']): string | false =>
    p95 !== null && p99 !== null && `${what} ${time(p95)} at p95 and ${time(p99)} at p99.`
  const mostly = topLoadedTemplate === null ? '' : `, most of all for ${visible(topLoadedTemplate)}`
  return [
    hitRate !== null && `The hit rate is ${percent(hitRate)} of ${count(flow.fetches)} fetches a second.`,
    `Loaders run ${count(flow.loads)} times a second${mostly}.`,
    timing('Loaders take', timings.loader),
    timing('Redis answers in', timings.redis),
    timing('Calls queue for', timings.queue),
    waiting > 0 && `${count(waiting)} calls are waiting at a limit.`,
    timeoutsPerSec > 0 && `${Number(timeoutsPerSec.toPrecision(2))} calls a second time out.`,
  ]
}

/** At most one finding, and none when healthy. A rush of misses slows a database, so it ranks as the cause. */
export function judgeMisses(situation: Situation): Finding[] {
  const { health } = situation
  const flow = flowOf(health)
  const cause =
    absentLookups(flow) ??
    stampede(flow, health.timings.loader.p50 ?? 0) ??
    fallenHitRate(flow, situation) ??
    slowDatabase(flow, health)
  if (!cause) return []
  // A rare slow query, such as a report's, holds up nobody else.
  const hurts = cause.kind !== 'slow-database' || flow.misses >= 5 || health.timeoutsPerSec > 0
  const evidence = [...cause.evidence, ...vitals(health, flow)].filter((line) => line !== false)
  return [{ ...cause, severity: hurts ? 'critical' : 'warning', node: 'agents', evidence }]
}
