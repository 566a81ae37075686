import * as z from 'zod'
import type { RuleInput } from '../../policy/input.ts'
import { alert, severity } from '../alerts/schemas.ts'
import { name, text, time } from '../http/fields.ts'
import { nodeEvidence } from '../watch/schemas.ts'

const figure = z.number().nullable()

/** Of the whole deployment. Null is unknown. */
export const figures = z.object({
  accessesPerSec: figure.describe('What the applications asked for'),
  redisPerSec: figure.describe('How much of that reached Redis'),
  redisP99Ms: figure.describe('As the agents see it'),
  commandsPerSec: figure.describe('Of the busiest node'),
  cpuPercent: figure.describe('Of the busiest node'),
  latencyMs: figure.describe('Of the slowest node'),
})
export type Figures = z.output<typeof figures>

export const timelineEntry = z.object({
  id: z.string(),
  at: time,
  kind: z.enum([
    'detected',
    'protected',
    'fired',
    'escalated',
    'alerted',
    'changed',
    'resolved',
    'closed',
    'note',
  ]),
  actor: z.string().nullable(),
  text: z.string(),
})
export type TimelineEntry = z.output<typeof timelineEntry>

export const onsetEvidence = z.object({ at: time, nodes: z.array(nodeEvidence) })
export type OnsetEvidence = z.output<typeof onsetEvidence>

export const incidentSummary = z.object({
  id: z.string(),
  deployment: z.string(),
  title: z.string(),
  state: z.enum(['open', 'closed']),
  severity: severity.describe('The highest that it reached'),
  drill: z.boolean(),
  alertCount: z.number(),
  startedAt: time,
  endedAt: time.nullable().describe('When its last alert ended'),
})
export type IncidentSummary = z.output<typeof incidentSummary>

const rules = z.array(z.looseObject({ match: z.string() })).max(1000) as unknown as z.ZodType<RuleInput[]>

export const incident = incidentSummary.extend({
  before: figures.nullable(),
  peak: figures,
  after: figures.nullable(),
  alerts: z.array(alert).describe('The first 200'),
  timeline: z.array(timelineEntry).describe('Oldest first, notes included'),
  evidence: onsetEvidence.nullable().describe('Null when no Redis URL is registered'),
  rules: rules.describe('What a policy template made from it would hold'),
})
export type Incident = z.output<typeof incident>

export const newNote = z.strictObject({ text: text(10_000).trim().min(1) })

export const incidentTemplate = z.strictObject({
  name,
  description: text(1000).optional(),
  rules: rules.optional().describe("In place of the incident's own"),
})
