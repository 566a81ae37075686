import * as z from 'zod/mini'
import { MAX_ADVISED_KEYS, MAX_OVERLAYS } from './protocol.ts'

const amount = z.number().check(z.gte(0))
const id = z.string().check(z.maxLength(200))

const directive = z.object({
  type: z.literal('directive'),
  deployment: id,
  revision: id,
  version: amount,
  /** Checked as it is applied, like the overlays' rules, so that the server is told what is wrong. */
  policy: z.record(z.string(), z.unknown()),
  overlays: z
    .array(z.object({ id, rules: z.array(z.unknown()), warm: z.array(z.string()), leftMs: z.number() }))
    .check(z.maxLength(MAX_OVERLAYS)),
})

/** The busiest keys of the fleet. The agent reports these however mild they are in its own process. */
const advice = z.object({
  type: z.literal('advice'),
  keys: z
    .array(
      z.object({
        key: z.string(),
        tag: z.optional(amount),
        hot: z.boolean(),
        places: z.int().check(z.gte(1), z.lte(1000)),
        /** The fleet's calls a second that memory does not answer, and the agents that make them. */
        demand: amount,
        agents: z.int().check(z.gte(1)),
      }),
    )
    .check(z.maxLength(MAX_ADVISED_KEYS)),
})

export const toAgent = z.discriminatedUnion('type', [directive, advice])

export type DirectiveMessage = z.output<typeof directive>
export type AdviceMessage = z.output<typeof advice>
export type ToAgent = z.output<typeof toAgent>

export function olderBy(message: DirectiveMessage, ms: number): DirectiveMessage {
  return {
    ...message,
    overlays: message.overlays.map((overlay) => ({ ...overlay, leftMs: overlay.leftMs - ms })),
  }
}
