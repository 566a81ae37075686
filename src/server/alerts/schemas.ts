import * as z from 'zod'
import { globProblem } from '../../policy/glob.ts'
import { parseDuration } from '../../policy/units.ts'
import { duration, name, text, time } from '../http/fields.ts'

/** Lowest first. `info` is for a key that is fully absorbed. */
export const SEVERITIES = ['info', 'minor', 'warning', 'critical', 'emergency'] as const
export const severity = z.enum(SEVERITIES)
export type Severity = z.output<typeof severity>

export const keyMetric = z.enum([
  'accessesPerSec',
  'readsPerSec',
  'writesPerSec',
  'redisPerSec',
  'risePercent',
  'overUsualPercent',
  'nodeSharePercent',
  'bytesPerSec',
  'valueBytes',
  'elements',
  'storedBytes',
])
export const nodeMetric = z.enum(['latencyMs', 'commandsPerSec', 'cpuPercent', 'memoryPercent', 'down'])
export type Metric = z.output<typeof keyMetric> | z.output<typeof nodeMetric>

const glob = text(1024)
  .min(1)
  .check((check) => {
    const message = globProblem(check.value)
    if (message) check.issues.push({ code: 'custom', message, input: check.value })
  })

const wait = duration.refine((value) => (parseDuration(value) ?? 0) <= 86_400_000, 'must be at most 1d')

function tests<Names extends z.ZodEnum>(metric: Names) {
  const list = z
    .array(z.strictObject({ metric, over: z.number().min(0) }))
    .max(20)
    .default([])
  return { all: list.describe('Each must hold'), any: list.describe('One must hold, unless it is empty') }
}

const anyCondition = {
  name,
  enabled: z.boolean().default(true),
  deployment: name.optional().describe('Without it, every deployment'),
  match: glob.optional().describe("A glob over the key, the node's address or the finding's kind"),
  except: z.array(glob).max(50).optional(),
  sustain: wait.optional().describe('In place of the general one'),
  severity: severity.optional().describe('The least severity of its alerts'),
  incident: z.boolean().default(true).describe('Whether its alerts make an incident'),
}

export const condition = z
  .discriminatedUnion('on', [
    z.strictObject({ on: z.literal('key'), ...anyCondition, ...tests(keyMetric) }),
    z.strictObject({ on: z.literal('node'), ...anyCondition, ...tests(nodeMetric) }),
    z.strictObject({ on: z.literal('finding'), ...anyCondition, level: z.enum(['warning', 'critical']) }),
  ])
  .refine((one) => one.on === 'finding' || one.all.length + one.any.length > 0, 'needs a test in all or any')
export type Condition = z.output<typeof condition>

const rate = z.number().positive()

export const alertSettings = z.strictObject({
  version: z.int().min(0).describe('The version that was read. An edit of an older one is refused'),
  sustain: wait.describe('How long a condition must hold before it fires'),
  recover: wait.describe('How long none must hold before the alert ends'),
  steps: z
    .strictObject({ warning: rate, critical: rate, emergency: rate })
    .refine((at) => at.warning < at.critical && at.critical < at.emergency, 'must rise from step to step')
    .describe("The accesses a second at which a key's severity rises"),
  absorbedPercent: z.number().positive().max(100).describe('From here on a key only notifies'),
  conditions: z
    .array(condition)
    .max(100)
    .refine((all) => new Set(all.map((one) => one.name)).size === all.length, 'two have the same name'),
})
export type AlertSettings = z.output<typeof alertSettings>

const load = z.object({ accessesPerSec: z.number(), redisPerSec: z.number() })

export const alert = z.object({
  id: z.string(),
  deployment: z.string(),
  on: z.enum(['key', 'node', 'finding']),
  key: z.string().nullable(),
  node: z.string().nullable(),
  finding: z.string().nullable().describe("The kind of doctor's finding"),
  state: z.enum(['firing', 'resolved']),
  severity,
  conditions: z.array(z.string()).describe('The names of those that have fired'),
  summary: z.string(),
  remedy: z.string().nullable(),
  drill: z.boolean(),
  silenced: z.boolean(),
  noData: z.boolean().describe('Nothing is being heard of its subject'),
  startedAt: time.describe('When its condition began to hold'),
  firedAt: time,
  resolvedAt: time.nullable(),
  resolution: z.enum(['recovered', 'no-data', 'condition-removed']).nullable(),
  beforePerSec: z.number().nullable().describe("A key's accesses in the minute before"),
  peak: load.nullable(),
  latest: load.nullable(),
  incidentId: z.string().nullable(),
})
export type Alert = z.output<typeof alert>

const moment = z.union([time, z.iso.datetime({ offset: true })], {
  error: 'must be Unix milliseconds, or ISO 8601 with a zone',
})

export const newSilence = z
  .strictObject({
    alertId: text(200).optional().describe("Silences this alert's subject"),
    deployment: name.optional(),
    match: glob.optional().describe("A glob over the key, the node's address or the finding's kind"),
    from: moment.optional().describe('Default: now'),
    until: moment.optional(),
    for: duration.optional(),
    reason: text(1000).default(''),
  })
  .refine((one) => (one.until === undefined) !== (one.for === undefined), 'give either until or for')
  .refine((one) => one.alertId ?? one.deployment ?? one.match, 'give alertId, deployment or match')
  .refine((one) => !one.alertId || !(one.deployment ?? one.match), 'alertId takes no deployment or match')
export type NewSilence = z.output<typeof newSilence>

export const silence = z.object({
  id: z.string(),
  alertId: z.string().nullable(),
  deployment: z.string().nullable(),
  match: z.string().nullable(),
  about: z.string().describe('What it silences, in words'),
  from: time,
  until: time,
  reason: z.string(),
  createdBy: z.string(),
})
export type Silence = z.output<typeof silence>
