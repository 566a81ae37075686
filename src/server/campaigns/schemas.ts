import * as z from 'zod'
import { duration, name, time } from '../http/fields.ts'
import { overLimit, printedKey, writtenRule } from '../policy/schemas.ts'

const moment = z
  .union([z.number(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })], {
    error: 'must be Unix milliseconds, or a time with its zone, such as 2030-11-11T00:00:00+08:00',
  })
  .describe('Unix milliseconds, or ISO 8601 with a zone')
  .transform((given) => (typeof given === 'number' ? given : Date.parse(given)))

export const newCampaign = z.strictObject({
  name,
  deployment: name.optional(),
  service: name.optional().describe('Only its agents warm and protect the keys'),
  keys: z
    .union([z.array(printedKey), z.string()])
    .describe('As Redis stores them: a list, or text with one on each line'),
  peakPerSec: z.number().int().min(1).max(1e8).describe('The expected peak on the busiest key'),
  startsAt: moment,
  endsAt: moment,
  maxStale: duration
    .nullable()
    .describe('How old an answer may be. With null, the campaign caches and copies nothing'),
  warmBefore: duration.default('10m'),
  overLimit: overLimit.optional().describe('What happens to a call over the limit'),
})
export type NewCampaign = z.input<typeof newCampaign>

export type CampaignRequest = z.output<typeof newCampaign>

export const campaignPlan = z.object({
  keys: z.array(z.string()),
  rule: writtenRule.describe('What each key gets, shown for the first'),
  copies: z.number().describe('How many places serve each key, the original included'),
  limitPerSec: z.number(),
  alertOverPerSec: z.number(),
  warmAt: time,
  exactKeys: z.array(z.string()).describe('Under exact, so never cached or copied'),
  reasons: z.array(z.string()).describe('How each figure was reached'),
  warnings: z.array(z.string()),
})
export type CampaignPlan = z.output<typeof campaignPlan>

export const campaign = z.object({
  id: z.string(),
  name: z.string(),
  deployment: z.string(),
  service: z.string().nullable(),
  state: z.enum(['scheduled', 'warming', 'live', 'ended', 'cancelled']),
  keys: z.array(z.string()),
  peakPerSec: z.number(),
  startsAt: time,
  endsAt: time,
  maxStale: z.string().nullable(),
  plan: campaignPlan,
  createdAt: time,
  createdBy: z.string(),
  cancelledAt: time.nullable(),
  cancelledBy: z.string().nullable(),
})
export type Campaign = z.output<typeof campaign>

const verdict = z.enum(['ready', 'not-ready', 'unknown'])
export type Verdict = z.output<typeof verdict>

export const keyReadiness = z.object({
  key: z.string(),
  state: z.enum(['ok', 'missing', 'expires', 'unknown']),
  expiresAt: time.nullable(),
  exact: z.boolean(),
})
export type KeyReadiness = z.output<typeof keyReadiness>

export const readiness = z.object({
  state: verdict,
  checkedAt: time,
  source: z.enum(['redis', 'agents', 'none']),
  checks: z.array(z.object({ name: z.string(), state: verdict, detail: z.string() })),
  keys: z.array(keyReadiness),
})
export type Readiness = z.output<typeof readiness>
