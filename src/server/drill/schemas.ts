import * as z from 'zod'
import { name, text, time } from '../http/fields.ts'
import { LONGEST_DRILL_MS, STAGES } from './protocol.ts'

export const newDrill = z.strictObject({
  id: z
    .string()
    .regex(/^[0-9a-f]{12}$/)
    .describe('Its clients are agents of the service heatsink-drill-<id>'),
  deployment: name,
  campaign: text(200).optional().describe('Without it, the key is heatsink:drill:<id>'),
  perSec: z.int().min(1).max(1e6).describe('The reads a second on each key'),
  budgetMs: z.int().min(1000).max(LONGEST_DRILL_MS),
})
export type NewDrill = z.output<typeof newDrill>

export const stage = z.enum(STAGES)

export const drill = z.object({
  id: z.string(),
  deployment: z.string(),
  keys: z.array(z.string()),
  stage,
  startedAt: time,
  until: time,
  over: z.boolean(),
  applied: z.number().describe("How many of its agents have the stage's rules"),
  detected: z.boolean().describe("The server lists a key of the drill's as hot"),
  skip: z.string().nullable().describe('Why the stage does not apply to these keys'),
  obstacle: z.string().nullable().describe('What in the policy keeps the stage from firing'),
  alerts: z.array(
    z.object({
      key: z.string(),
      firedAt: time,
      deliveries: z.array(
        z.object({ channel: z.string(), deliveredAt: time.nullable(), error: z.string().nullable() }),
      ),
    }),
  ),
})
export type Drill = z.output<typeof drill>
