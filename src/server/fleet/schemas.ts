import * as z from 'zod'
import { cacheState, hotReason } from '../../agent/to-server.ts'
import type { PolicyInput } from '../../policy/input.ts'
import { time } from '../http/fields.ts'

const rate = z.number().min(0)
const share = z.number().min(0).max(1)
const unknownRate = rate.nullable()

export const rates = z.object({
  readsPerSec: rate,
  writesPerSec: rate,
  bytesPerSec: rate,
  redisReadsPerSec: rate,
  sharedReadsPerSec: rate,
  cachedReadsPerSec: rate,
  wouldCacheReadsPerSec: rate,
  refusedPerSec: rate,
  degradedReadsPerSec: rate,
  wouldRefusePerSec: rate,
  redisPerSec: rate.describe('The reads and writes that reached Redis'),
  failedPerSec: rate.describe('The calls that a rule refused, and that got no other answer'),
  absorbed: share.describe('The part of the accesses that was answered without Redis'),
})
export type FleetRates = z.output<typeof rates>

export const fleetKey = rates.extend({
  deployment: z.string(),
  key: z
    .string()
    .describe('In the printed form. For hidden keys, their template, and the figures of the busiest'),
  hidden: z.boolean(),
  hot: z.boolean(),
  hotSince: time.nullable(),
  kind: z.enum(['read-hot', 'write-hot', 'big', 'big-and-hot', 'normal']),
  reason: hotReason.nullable(),
  template: z.string(),
  node: z.string(),
  nodeShare: share.describe("Its part of the fleet's accesses to that node"),
  agents: z.number().describe('How many agents report it'),
  callers: z.array(z.object({ service: z.string(), readsPerSec: rate, writesPerSec: rate })),
  latencyMs: unknownRate,
  valueBytes: unknownRate,
  elements: unknownRate,
  sharingRatio: rate,
  rule: z.string().nullable(),
  cache: cacheState,
  copies: z.object({ wanted: rate, places: rate, shortfall: rate, nodes: z.array(z.string()) }).nullable(),
  suggestion: z.object({ match: z.string(), maxStale: z.string() }).nullable(),
  routes: z.array(z.object({ route: z.string(), share })),
})
export type FleetKey = z.output<typeof fleetKey>

export const fleetTemplate = rates.extend({
  deployment: z.string(),
  template: z.string(),
  hotKeys: z.number(),
})

const timing = z.object({ p50: unknownRate, p95: unknownRate, p99: unknownRate }).describe('Milliseconds')

export const health = z.object({
  timings: z.object({ queue: timing, redis: timing, loader: timing }),
  waiting: rate.describe('Calls that wait at a limit now'),
  timeoutsPerSec: rate,
  fetchesPerSec: unknownRate.describe('Null, like the figures after it, where no agent uses fetch()'),
  hitRate: share.nullable().describe('The part of fetches that memory or Redis answered'),
  loadsPerSec: unknownRate,
  absentLoadsPerSec: unknownRate.describe('Loads that found no row'),
  distinctLoadedKeysPerSec: unknownRate.describe('With those whose load has not ended yet'),
  topLoadedTemplate: z.string().nullable(),
})
export type Health = z.output<typeof health>

export const deploymentView = z.object({
  at: time,
  agents: z.number(),
  keys: z.array(fleetKey).describe('Hot keys first, and the busiest first among those'),
  templates: z.array(fleetTemplate),
  nodes: z.array(z.object({ node: z.string(), accessesPerSec: rate })),
  totals: rates,
  health,
})
export type DeploymentView = z.output<typeof deploymentView>

export const agentInfo = z.object({
  id: z.string(),
  kind: z.enum(['sdk', 'proxy']),
  service: z.string(),
  deployment: z.string(),
  host: z.string(),
  pid: z.number(),
  version: z.string(),
  connectedAt: time,
  seenAt: time,
  appliedVersion: z.number().nullable(),
  appliedRevision: z.string().nullable(),
  refusal: z.string().nullable().describe('Why it did not apply the latest directive'),
  warnings: z.array(z.object({ code: z.string(), message: z.string(), remedy: z.string() })),
  warm: z.array(
    z.object({ overlay: z.string(), loaded: z.number(), missing: z.number(), failed: z.number() }),
  ),
})
export type AgentInfo = z.output<typeof agentInfo>

/** A policy that agents have of their own, under the server's. Fallback values are left out. */
export interface OwnPolicy {
  service: string
  agents: number
  policy: PolicyInput
}
