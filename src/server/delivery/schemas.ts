import * as z from 'zod'
import { severity } from '../alerts/schemas.ts'
import { name, text, time } from '../http/fields.ts'

export const channelKind = z.enum(['webhook', 'alertmanager', 'slack', 'dingtalk', 'feishu'])
export type ChannelKind = z.output<typeof channelKind>

const url = text(2000)
  .trim()
  .refine((value) => /^https?:\/\//i.test(value) && URL.canParse(value), 'must be an http or https URL')
  .describe('Never shown again')
const secret = text(500)
  .trim()
  .min(1)
  .describe('Signs the messages, or is the bearer token for Alertmanager. Never shown again')
const deployments = z.array(name).max(100).describe('Empty for all')

export const newChannel = z.strictObject({
  name,
  kind: channelKind,
  url,
  secret: secret.optional(),
  minSeverity: severity.default('info'),
  deployments: deployments.default([]),
})
export type NewChannel = z.output<typeof newChannel>

/** What is left out stays as it is. */
export const channelEdit = z.strictObject({
  name: name.optional(),
  url: url.optional(),
  secret: secret.nullable().optional(),
  minSeverity: severity.optional(),
  deployments: deployments.optional(),
})
export type ChannelEdit = z.output<typeof channelEdit>

export const channel = z.object({
  id: z.string(),
  name: z.string(),
  kind: channelKind,
  host: z.string().describe('All that is shown of the URL'),
  hasSecret: z.boolean(),
  minSeverity: severity,
  deployments: z.array(z.string()),
  pending: z.number().describe('Notices that wait for delivery'),
  failed: z.number().describe('Notices that were given up'),
  deliveredAt: time.nullable(),
  error: z.string().nullable().describe('Why the last attempt failed'),
  retryAt: time.nullable(),
})
export type Channel = z.output<typeof channel>

export const noticeEvent = z.enum(['firing', 'escalated', 'eased', 'absorbed', 'resolved', 'test'])
export type NoticeEvent = z.output<typeof noticeEvent>

export const delivery = z.object({
  id: z.string(),
  channelId: z.string(),
  channel: z.string(),
  alertId: z.string(),
  event: noticeEvent,
  state: z.enum(['pending', 'delivered', 'failed']),
  createdAt: time,
  attempts: z.number(),
  deliveredAt: time.nullable(),
  error: z.string().nullable(),
})
export type Delivery = z.output<typeof delivery>
