import * as z from 'zod'
import type { FindingKind as DoctorKind } from '../../inspect/doctor/finding.ts'
import type { ScanReport } from '../../inspect/scan/types.ts'
import { deployment } from '../deployments/schemas.ts'
import { fleetKey, fleetTemplate, health, rates } from '../fleet/schemas.ts'
import { deploymentPoint, figure, keyPoint } from '../history/schemas.ts'
import { time } from '../http/fields.ts'

const role = z.enum(['primary', 'replica'])
const hidden = z.boolean().describe('A rule hides the name, and `key` is its glob')
const sparkline = z.array(figure).describe('One value for each of the last 60 seconds, oldest first')

export const nodeLoad = z.object({
  node: z.string(),
  role,
  up: z.boolean(),
  fault: z.string().nullable().describe('Why it is down, or why figures are missing'),
  commandsPerSec: figure,
  cpu: figure.describe('Of one core, by the thread that runs commands'),
  memoryBytes: figure,
  maxMemoryBytes: figure.describe('Null also where there is no limit'),
  clients: figure,
  pingMs: figure.describe('While a node does not answer, how long it has been waited for'),
  hitRate: figure,
  expiredPerSec: figure,
  evictedPerSec: figure,
  at: time,
})
export type NodeLoad = z.output<typeof nodeLoad>

export const remedy = z.object({
  kind: z.enum(['guard', 'page', 'split', 'cap', 'delete', 'remodel', 'archive']),
  advice: z.string(),
  command: z.string().optional().describe('For a POSIX shell'),
  rule: z.string().optional().describe('YAML'),
})

/** The last three are told only by agents. */
export type FindingKind = DoctorKind | 'absent-lookups' | 'stampede' | 'slow-database'

export const finding = z.object({
  kind: z.string() as z.ZodType<FindingKind>,
  severity: z.enum(['critical', 'warning']),
  summary: z.string(),
  key: z.string().optional(),
  hidden: hidden.optional(),
  mentions: z.array(z.string()).optional().describe('Other keys that its words name'),
  db: z.number().optional(),
  hot: z.boolean().optional(),
  slot: z.number().optional(),
  node: z.string().describe('`agents` for what the agents saw'),
  evidence: z.array(z.string()),
  remedy: z.string().describe('The first thing to do. Its last lines are the rule or the command, if any'),
  rule: z.string().optional(),
  command: z.string().optional(),
  afterwards: z.array(remedy).optional(),
  avoid: z.string(),
})
export type Finding = z.output<typeof finding>

export const bigKey = z.object({
  db: z.number(),
  key: z.string(),
  hidden: hidden.optional(),
  type: z.string(),
  elements: figure,
  bytes: z.number(),
  estimated: z.boolean(),
  grade: z.enum(['fine', 'big', 'huge']),
  template: z.string(),
  node: z.string(),
  slot: z.number().optional(),
  expiresAt: time.nullable(),
  remedies: z.array(remedy),
})
export type BigKey = z.output<typeof bigKey>

/** A key that doctor saw on a node, with no agent's help. */
export const seenKey = z.object({
  key: z.string(),
  hidden,
  node: z.string(),
  at: time,
  source: z.enum(['hotkeys', 'monitor', 'lfu']),
  share: z.number().describe("Of its node's traffic, from 0 to 1"),
  perSec: figure,
  readsPerSec: figure,
  writesPerSec: figure,
})
export type SeenKey = z.output<typeof seenKey>

export const checkup = z.object({
  deployment: z.string(),
  at: time.nullable().describe('When Redis was last examined. Null if it never was'),
  requestedBy: z.string().nullable().describe('Null on a schedule'),
  verdict: z.string(),
  findings: z.array(finding).describe("Worst first: Redis's from that time, and the agents' of now"),
  skipped: z.array(z.object({ check: z.string(), node: z.string(), reason: z.string() })),
  notes: z.array(z.string()),
  seenKeys: z.array(seenKey),
  nodes: z.array(nodeLoad),
  health: health.nullable().describe('Null without agents'),
})
export type Checkup = z.output<typeof checkup>

export const scanRun = z.object({
  id: z.string(),
  deployment: z.string(),
  state: z.enum(['running', 'done', 'partial', 'failed']),
  requestedBy: z.string().nullable().describe('Null on a schedule'),
  startedAt: time,
  endedAt: time.nullable(),
  keys: z.number().describe('So far'),
  bytes: z.number(),
  fraction: figure.describe('From 0 to 1'),
  bigKeys: figure,
  error: z.string().nullable(),
})
export type ScanRun = z.output<typeof scanRun>

export const scanDetail = scanRun.extend({
  report: (z.looseObject({ format: z.literal('heatsink-scan/1') }) as unknown as z.ZodType<ScanReport>)
    .nullable()
    .describe('As from heatsink scan --json, compared with the last whole scan before it'),
})
export type ScanDetail = z.output<typeof scanDetail>

export const nodeEvidence = z.object({
  node: z.string(),
  fault: z.string().nullable().describe('Why a part is missing'),
  info: z.record(z.string(), z.string()),
  slowlog: z.array(z.object({ at: time, ms: z.number(), command: z.string(), key: z.string().nullable() })),
})
export type NodeEvidence = z.output<typeof nodeEvidence>

export const overview = z.object({
  at: time,
  deployment,
  agents: z.number(),
  totals: rates.nullable().describe('Null without agents, as are absorbed and health'),
  absorbed: figure.describe('The part of all accesses that was answered without Redis'),
  health: health.nullable(),
  history: z.array(deploymentPoint).describe('The last five minutes, by the second'),
  nodes: z
    .array(nodeLoad.extend({ accessesPerSec: figure.describe("The agents' demand"), sparkline }))
    .describe('Empty unless a URL is registered. The sparkline is of commandsPerSec'),
  agentNodes: z.array(z.object({ node: z.string(), accessesPerSec: z.number() })),
  hotKeys: z.array(fleetKey.extend({ sparkline })).describe('At most 50, hot ones first'),
  templates: z.array(fleetTemplate),
  seenKeys: z.array(seenKey).describe('The hottest that doctor saw lately'),
  unseen: z.string().nullable().describe('Why doctor could not see hot keys'),
  checkedAt: time.nullable(),
  verdict: z.string(),
  findings: z.array(finding),
  bigKeys: z.array(bigKey).describe("From the latest scan, or else from doctor's sample"),
  scan: scanRun.nullable().describe('The latest'),
})
export type Overview = z.output<typeof overview>

export const keyRemedy = z.object({
  kind: z.enum(['read-hot', 'write-hot', 'big', 'big-and-hot', 'hot', 'normal']),
  summary: z.string(),
  steps: z.array(
    remedy.omit({ kind: true }).extend({
      action: z.enum(['cache', 'copy', 'limit', 'degrade']).optional().describe('The action that does it'),
    }),
  ),
  avoid: z.string().nullable(),
})
export type KeyRemedy = z.output<typeof keyRemedy>

export const keyDetail = z.object({
  at: time,
  deployment: z.string(),
  key: z.string(),
  live: fleetKey.nullable().describe('With its callers. Null while no agent lists it'),
  seen: seenKey.nullable(),
  size: bigKey.nullable().describe('If the latest scan or doctor listed it'),
  usualPerSec: figure,
  history: z.array(keyPoint),
  findings: z.array(finding),
  remedy: keyRemedy,
})
export type KeyDetail = z.output<typeof keyDetail>
