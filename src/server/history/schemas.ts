import * as z from 'zod'
import { time } from '../http/fields.ts'

/** Null is unknown, never zero. */
export const figure = z.number().nullable()

const point = z.object({ at: time, stepMs: z.number().describe('How long the point lasts from `at`') })
const peak = 'The highest second in the step'

export const keyPoint = point.extend({
  accessesPerSec: z.number().describe('Zero while no agent lists the key'),
  peakPerSec: z.number().describe(peak),
  readsPerSec: z.number(),
  writesPerSec: z.number(),
  redisPerSec: z.number().describe('The accesses that reached Redis'),
  bytesPerSec: z.number(),
})
export type KeyPoint = z.output<typeof keyPoint>

export const nodePoint = point.extend({
  commandsPerSec: figure,
  peakCommandsPerSec: figure.describe(peak),
  cpu: figure,
  peakCpu: figure.describe(peak),
  memoryBytes: figure,
  clients: figure,
  pingMs: figure.describe('The slowest in the step'),
})
export type NodePoint = z.output<typeof nodePoint>

export const deploymentPoint = point.extend({
  accessesPerSec: figure.describe("The agents' demand"),
  peakPerSec: figure.describe(peak),
  redisPerSec: figure.describe('The part of it that reached Redis'),
  hotKeys: figure.describe('The most in the step'),
  p99Ms: figure.describe("Of the agents' commands; the worst in the step"),
  commandsPerSec: figure.describe('Of all polled nodes'),
  peakCommandsPerSec: figure.describe(peak),
  cpu: figure.describe('Of the busiest node'),
  peakCpu: figure.describe(peak),
  pingMs: figure.describe('The slowest in the step'),
  expiredPerSec: figure,
  fetchesPerSec: figure.describe("Of the agents' fetch(), as are hitRate and loadsPerSec"),
  hitRate: figure,
  loadsPerSec: figure,
})
export type DeploymentPoint = z.output<typeof deploymentPoint>
