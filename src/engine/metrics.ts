import { HeatsinkError } from '../base/errors.ts'
import type { Engine } from '../engine/engine.ts'
import type { Reports } from '../engine/reports.ts'

/** A prom-client `Registry`. The application's own copy of the library is used, never imported. */
export interface MetricsRegistry {
  registerMetric(metric: never): void
  removeSingleMetric(name: string): void
  getSingleMetric(name: string): unknown
}

interface Sample {
  value: number
  labels?: Record<string, string>
}

interface Definition {
  name: string
  help: string
  samples(reports: Reports): Sample[]
}

type TemplateTotals = ReturnType<Reports['templateTotals']>[number]

const perTemplate =
  (field: Exclude<keyof TemplateTotals, 'template'>) =>
  (reports: Reports): Sample[] =>
    reports.templateTotals().map((row) => ({ value: row[field], labels: { template: row.template } }))

const single =
  (pick: (stats: ReturnType<Reports['stats']>) => number) =>
  (reports: Reports): Sample[] => [{ value: pick(reports.stats()) }]

const QUANTILES = [
  ['p50', '0.5'],
  ['p95', '0.95'],
  ['p99', '0.99'],
] as const

const timings = (reports: Reports): Sample[] =>
  Object.entries(reports.stats().timings).flatMap(([phase, timing]) =>
    QUANTILES.flatMap(([field, quantile]) => {
      const ms = timing[field]
      return ms === null ? [] : [{ value: ms / 1000, labels: { phase, quantile } }]
    }),
  )

const DEFINITIONS: Definition[] = (
  [
    ['reads_total', 'Reads made by the application', perTemplate('reads')],
    ['writes_total', 'Writes made by the application', perTemplate('writes')],
    ['bytes_total', 'Payload bytes of those reads and writes', perTemplate('bytes')],
    ['redis_reads_total', 'Reads that reached Redis', perTemplate('redisReads')],
    [
      'shared_reads_total',
      'Reads answered by a command that another read also needed',
      perTemplate('sharedReads'),
    ],
    ['cached_reads_total', 'Reads answered from memory', perTemplate('cachedReads')],
    [
      'would_cache_reads_total',
      'Reads that a rule in observe mode would have cached',
      perTemplate('wouldCacheReads'),
    ],
    ['refused_total', 'Calls that a rule kept from Redis', perTemplate('refused')],
    ['degraded_reads_total', 'Reads that got a last known value or a fallback', perTemplate('degradedReads')],
    [
      'would_refuse_total',
      'Calls that a rule in observe mode would have refused',
      perTemplate('wouldRefuse'),
    ],
    ['waiting', 'Calls that are waiting at a limit', single((stats) => stats.waiting)],
    ['open_breakers', 'Breakers that are not closed', single((stats) => stats.breakers.length)],
    ['phase_seconds', 'Recent time spent queueing, on Redis and in loaders', timings],
    [
      'hot_keys',
      'Keys that are hot now',
      (reports) =>
        reports.templates().map(({ template, hotKeys }) => ({ value: hotKeys, labels: { template } })),
    ],
    ['cache_entries', 'Replies held in memory', single((stats) => stats.cache.entries)],
    ['cache_bytes', 'Memory held by those replies', single((stats) => stats.cache.bytes)],
    ['cache_fills_total', 'Loads and refreshes of the cache', single((stats) => stats.cache.fills)],
    [
      'invalidations_total',
      'Invalidations received from Redis',
      single((stats) => stats.cache.invalidations),
    ],
    ['copied_keys', 'Hot keys under a rule with copies', single((stats) => stats.copies.keys)],
    ['copy_reads_total', 'Reads that a copy answered', single((stats) => stats.copies.reads)],
    [
      'copy_fallbacks_total',
      'Reads sent to a copy and then to the original',
      single((stats) => stats.copies.fallbacks),
    ],
    ['copy_fills_total', 'Copies filled', single((stats) => stats.copies.fills)],
    ['copy_purges_total', 'Copies removed', single((stats) => stats.copies.purges)],
    ['copy_failures_total', 'Commands on copies that failed', single((stats) => stats.copies.failures)],
    ['copy_drift_total', 'Copies found to differ from their original', single((stats) => stats.copies.drift)],
    ['bypassed', '1 while Heatsink is bypassed', single((stats) => Number(stats.bypassed))],
    [
      'tracking_up',
      '1 while server-side tracking works on a node that holds cached keys',
      (reports) =>
        reports
          .stats()
          .tracking.nodes.map(({ node, state }) => ({ value: Number(state === 'active'), labels: { node } })),
    ],
  ] satisfies [string, string, Definition['samples']][]
).map(([name, help, samples]) => ({ name: `heatsink_${name}`, help, samples }))

/** The sinks that report to each registry, by their `client` label. */
const sources = new WeakMap<MetricsRegistry, Map<string, Engine>>()

/** Figures are computed when the registry is scraped, so they cost commands nothing. Returns the undo. */
export function registerMetrics(registry: MetricsRegistry, client: string, engine: Engine): () => void {
  if (typeof registry?.registerMetric !== 'function') {
    throw new HeatsinkError(
      'INVALID_ARGUMENT',
      'registerMetrics() takes a prom-client Registry, such as its `register`',
    )
  }
  const engines = sources.get(registry) ?? new Map<string, Engine>()
  if ((engines.get(client) ?? engine) !== engine) {
    const fix = `give this one its own label: registerMetrics(registry, { client: 'sessions' })`
    throw new HeatsinkError(
      'INVALID_ARGUMENT',
      `Another sink already reports as ${JSON.stringify(client)}; ${fix}`,
    )
  }
  sources.set(registry, engines.set(client, engine))
  for (const definition of DEFINITIONS) {
    if (!registry.getSingleMetric(definition.name))
      registry.registerMetric(metricFor(definition, engines) as never)
  }
  return () => {
    if (engines.get(client) === engine) engines.delete(client)
    if (engines.size === 0) for (const { name } of DEFINITIONS) registry.removeSingleMetric(name)
  }
}

function metricFor({ name, help, samples }: Definition, engines: Map<string, Engine>): object {
  const type = name.endsWith('_total') ? 'counter' : 'gauge'
  // Quantiles of several processes cannot be added up.
  const aggregator = name.endsWith('_seconds') ? 'max' : 'sum'
  return {
    name,
    help,
    type,
    aggregator,
    reset(): void {},
    // The registry renames counters in place when it writes OpenMetrics, hence `this.name`.
    async get(this: { name: string }): Promise<object> {
      const values = [...engines].flatMap(([client, engine]) =>
        samples(engine.reports).map(({ value, labels }) => ({ value, labels: { client, ...labels } })),
      )
      return { name: this.name, help, type, aggregator, values }
    },
  }
}
