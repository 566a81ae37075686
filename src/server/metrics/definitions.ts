import type { Rates } from '../../engine/report-types.ts'
import type { ScanReport } from '../../inspect/scan/types.ts'
import type { AgentInfo, DeploymentView, Health } from '../fleet/schemas.ts'
import { accessesOf } from '../watch/frames.ts'
import type { Checkup, NodeLoad } from '../watch/schemas.ts'

/** What is known of one deployment. */
export interface Subject {
  view: DeploymentView | undefined
  agents: AgentInfo[]
  checkup: Checkup
  scan: ScanReport | undefined
}

/** A value that is unknown gives no series. Samples with the same labels add up. */
type Sample = [value: number | null | undefined, labels?: Record<string, string>]

export interface Definition {
  name: string
  help: string
  /** Besides `deployment`. */
  labels: string[]
  samples(subject: Subject): Sample[]
}

const OTHER = '{other}'
const MAX_TEMPLATES = 50
const MAX_SERVICES = 100
const QUANTILES = { p50: '0.5', p95: '0.95', p99: '0.99' } as const

const seconds = (ms: number | null | undefined): number | null => (typeof ms === 'number' ? ms / 1000 : null)

function define(name: string, help: string, labels: string[], samples: Definition['samples']): Definition {
  return { name: `heatsink_${name}`, help, labels, samples }
}

/** A declared template or a hiding glob with no variable part is a key's name. */
function templateLabels(view: DeploymentView | undefined): (template: string) => string {
  const general = (view?.templates ?? []).filter(({ template }) => /\{[^{}]*\}|\*/.test(template))
  const busiest = general.sort((a, b) => accessesOf(b) - accessesOf(a)).slice(0, MAX_TEMPLATES)
  const listed = new Set(busiest.map(({ template }) => template))
  return (template) => (listed.has(template) ? template : OTHER)
}

function ofFleet(name: string, help: string, field: keyof Rates): Definition {
  return define(`fleet_${name}_per_second`, help, [], ({ view }) => [[view?.totals[field]]])
}

function ofTemplates(
  name: string,
  help: string,
  pick: (row: DeploymentView['templates'][number]) => number,
): Definition {
  return define(`fleet_template_${name}`, help, ['template'], ({ view }) => {
    const labelOf = templateLabels(view)
    return (view?.templates ?? []).map((row) => [pick(row), { template: labelOf(row.template) }])
  })
}

function ofHealth(
  name: string,
  help: string,
  field: Exclude<keyof Health, 'timings' | 'topLoadedTemplate'>,
): Definition {
  return define(`fleet_${name}`, help, [], ({ view }) => [[view?.health[field]]])
}

function ofNodes(name: string, help: string, pick: (load: NodeLoad) => number | null): Definition {
  return define(`node_${name}`, help, ['node', 'role'], ({ checkup }) =>
    checkup.nodes.map((load) => [pick(load), { node: load.node, role: load.role }]),
  )
}

export const DEFINITIONS: Definition[] = [
  define('fleet_agents', 'Connected agents', ['service'], ({ agents }) => {
    const listed = new Set([...new Set(agents.map(({ service }) => service))].sort().slice(0, MAX_SERVICES))
    return agents.map(({ service }) => [1, { service: listed.has(service) ? service : OTHER }])
  }),
  ofFleet('reads', 'Reads made by the applications', 'readsPerSec'),
  ofFleet('writes', 'Writes made by the applications', 'writesPerSec'),
  ofFleet('bytes', 'Payload bytes of those reads and writes', 'bytesPerSec'),
  ofFleet('redis_reads', 'Reads that reached Redis', 'redisReadsPerSec'),
  ofFleet('shared_reads', 'Reads answered by a command that another read also needed', 'sharedReadsPerSec'),
  ofFleet('cached_reads', 'Reads answered from memory', 'cachedReadsPerSec'),
  ofFleet('refused', 'Calls that a rule kept from Redis', 'refusedPerSec'),
  ofFleet('degraded_reads', 'Reads that got a last known value or a fallback', 'degradedReadsPerSec'),
  define('fleet_hot_keys', 'Keys that are hot now', [], ({ view }) => [
    [view?.keys.filter(({ hot }) => hot).length],
  ]),
  define('fleet_hottest_key_accesses_per_second', 'Accesses to the busiest key', [], ({ view }) => [
    [view && Math.max(0, ...view.keys.map(accessesOf))],
  ]),
  ofTemplates('accesses_per_second', 'Reads and writes by template', accessesOf),
  ofTemplates(
    'redis_reads_per_second',
    'Reads that reached Redis, by template',
    (row) => row.redisReadsPerSec,
  ),
  ofTemplates('hot_keys', 'Keys that are hot now, by template', (row) => row.hotKeys),
  define(
    'fleet_phase_seconds',
    'Recent time spent queueing, on Redis and in loaders',
    ['phase', 'quantile'],
    ({ view }) =>
      Object.entries(view?.health.timings ?? {}).flatMap(([phase, timing]) =>
        Object.entries(QUANTILES).map(
          ([field, quantile]): Sample => [
            seconds(timing[field as keyof typeof QUANTILES]),
            { phase, quantile },
          ],
        ),
      ),
  ),
  ofHealth('waiting', 'Calls that are waiting at a limit', 'waiting'),
  ofHealth('timeouts_per_second', 'Calls that timed out', 'timeoutsPerSec'),
  ofHealth('fetches_per_second', 'Calls of fetch()', 'fetchesPerSec'),
  ofHealth('hit_ratio', 'The part of fetches that memory or Redis answered', 'hitRate'),
  ofHealth('loads_per_second', 'Calls of loaders', 'loadsPerSec'),
  ofHealth('absent_loads_per_second', 'Loads that found no row', 'absentLoadsPerSec'),
  ofNodes('up', '1 while the node answers', ({ up }) => Number(up)),
  ofNodes('commands_per_second', 'Commands that the node runs', (load) => load.commandsPerSec),
  ofNodes('cpu_ratio', 'Of one core, by the thread that runs commands', (load) => load.cpu),
  ofNodes('memory_bytes', 'Its used_memory', (load) => load.memoryBytes),
  ofNodes('max_memory_bytes', 'Its maxmemory, if it has one', (load) => load.maxMemoryBytes),
  ofNodes('clients', 'Its open connections', (load) => load.clients),
  ofNodes('ping_seconds', 'A PING from the server', (load) => seconds(load.pingMs)),
  ofNodes('expired_per_second', 'Keys that expire', (load) => load.expiredPerSec),
  ofNodes('evicted_per_second', 'Keys that are evicted for memory', (load) => load.evictedPerSec),
  define('doctor_findings', 'Findings that stand now', ['kind', 'severity'], ({ checkup }) =>
    checkup.findings.map(({ kind, severity }) => [1, { kind, severity }]),
  ),
  define('doctor_last_run_timestamp_seconds', 'When doctor last ran', [], ({ checkup }) => [
    [seconds(checkup.at)],
  ]),
  define('scan_last_run_timestamp_seconds', 'When the latest scan began', [], ({ scan }) => [
    [seconds(scan?.at)],
  ]),
  define('scan_big_keys', 'Big keys that the latest scan found', [], ({ scan }) => [[scan?.bigKeys]]),
  define('scan_biggest_key_bytes', 'The biggest key that it found', [], ({ scan }) => [
    [scan?.biggest[0]?.bytes],
  ]),
]
