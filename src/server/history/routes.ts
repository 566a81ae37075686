import * as z from 'zod'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { whichDeployment } from '../deployments/schemas.ts'
import { ApiError } from '../http/errors.ts'
import { text } from '../http/fields.ts'
import type { History } from './history.ts'
import { deploymentPoint, nodePoint } from './schemas.ts'

const USUAL_SPAN_MS = 900_000

const moment = z
  .union(
    [z.string().regex(/^\d{1,15}$/), z.iso.datetime({ offset: true })],
    'must be Unix milliseconds, or ISO 8601 with a zone',
  )
  .optional()

/** In a query. */
export const period = {
  deployment: whichDeployment,
  from: moment.describe('Unix milliseconds or ISO 8601. By default, 15 minutes before `to`'),
  to: moment.describe('By default, now'),
}

export function periodOf(query: { from?: string; to?: string }, now: number): { from: number; to: number } {
  const read = (valid: string): number => (/^\d+$/.test(valid) ? Number(valid) : Date.parse(valid))
  const to = query.to === undefined ? now : read(query.to)
  const from = query.from === undefined ? to - USUAL_SPAN_MS : read(query.from)
  if (from > to && query.to !== undefined)
    throw new ApiError('INVALID_ARGUMENT', 'from must not be after to.')
  return { from, to }
}

export function serveHistory({ api, clock }: Core, deployments: Deployments, history: History): void {
  api.route({
    method: 'GET',
    path: '/api/history',
    summary: "A deployment's figures over time, in the finest steps that are kept",
    role: 'viewer',
    query: z.strictObject(period),
    result: z.array(deploymentPoint),
    handle({ query }) {
      const { from, to } = periodOf(query, clock.now())
      return history.ofDeployment(deployments.named(query.deployment), from, to)
    },
  })
  api.route({
    method: 'GET',
    path: '/api/history/node',
    summary: "A node's figures over time",
    role: 'viewer',
    query: z.strictObject({ ...period, node: text(300) }),
    result: z.array(nodePoint),
    handle({ query }) {
      const { from, to } = periodOf(query, clock.now())
      return history.ofNode(deployments.named(query.deployment), query.node, from, to)
    },
  })
}
