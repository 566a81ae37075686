import * as z from 'zod'
import { noop } from '../../base/noop.ts'
import { MAX_KEY_LENGTH, parseKey, printKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { type Deployment, whichDeployment } from '../deployments/schemas.ts'
import { period, periodOf } from '../history/routes.ts'
import { byId, text } from '../http/fields.ts'
import { detailOf, overviewOf } from './pages.ts'
import { checkup, keyDetail, overview, scanDetail, scanRun } from './schemas.ts'
import type { Sources, Watch } from './watch.ts'

const which = z.strictObject({ deployment: whichDeployment })
/** Of a printed name: each byte may take four characters. */
const MAX_PRINTED = 16 * MAX_KEY_LENGTH

export function serveWatch({ api, clock, changes }: Core, sources: Sources, watch: Watch): void {
  const { deployments } = sources
  const record = (actor: Actor, deployment: string, action: string, summary: string): Promise<void> =>
    changes.commit({
      topic: 'inspections',
      actor,
      write: async () => noop(),
      audit: () => ({ action, summary, deployment }),
    })

  api.route({
    method: 'GET',
    path: '/api/overview',
    summary: "A deployment's nodes, hot keys, findings and big keys, with their last minutes",
    role: 'viewer',
    query: which,
    result: overview,
    handle: ({ query }) =>
      overviewOf(
        watch,
        sources,
        deployments.get(deployments.named(query.deployment)) as Deployment,
        clock.now(),
      ),
  })
  api.route({
    method: 'GET',
    path: '/api/key',
    summary: "A key's figures, callers, history and remedy",
    role: 'viewer',
    query: z.strictObject({ ...period, key: z.string().max(MAX_PRINTED).describe('In the printed form') }),
    result: keyDetail,
    handle({ query }) {
      const now = clock.now()
      const subject = { deployment: deployments.named(query.deployment), key: printKey(parseKey(query.key)) }
      return detailOf(watch, sources, { ...subject, ...periodOf(query, now) }, now)
    },
  })
  api.route({
    method: 'GET',
    path: '/api/doctor',
    summary: "Doctor's latest findings, with the agents' of now",
    role: 'viewer',
    query: which,
    result: checkup,
    handle: ({ query }) => watch.checkup(deployments.named(query.deployment)),
  })
  api.route({
    method: 'POST',
    path: '/api/doctor',
    summary: 'Run doctor now. It answers in 3 to 10 seconds',
    role: 'operator',
    body: which.extend({
      monitor: z
        .boolean()
        .default(false)
        .describe('Sample with MONITOR, which slows a busy node for moments'),
    }),
    result: checkup,
    async handle({ actor, body: { deployment, monitor } }) {
      const name = deployments.named(deployment)
      if (deployments.targetOf(name)) {
        await record(actor, name, 'doctor.run', `ran doctor on ${name}${monitor ? ' with MONITOR' : ''}`)
        await watch.checks.run(name, actor.name, monitor)
      }
      return watch.checkup(name)
    },
  })
  api.route({
    method: 'GET',
    path: '/api/scans',
    summary: 'The latest scans, newest first, with their progress',
    role: 'viewer',
    query: which,
    result: z.array(scanRun),
    handle: ({ query }) => watch.scans.list(deployments.named(query.deployment)),
  })
  api.route({
    method: 'POST',
    path: '/api/scans',
    summary: 'Start a scan for big keys',
    role: 'operator',
    body: which.extend({ match: text(MAX_KEY_LENGTH).optional().describe('A glob, as in SCAN') }),
    result: scanRun,
    async handle({ actor, body }) {
      const name = deployments.named(body.deployment)
      const run = await watch.scans.start(name, actor.name, body.match)
      await record(actor, name, 'scan.start', `started a scan of ${name}`)
      return run
    },
  })
  api.route({
    method: 'GET',
    path: '/api/scans/:id',
    summary: "A scan's report, compared with the one before",
    role: 'viewer',
    params: byId,
    result: scanDetail,
    handle: ({ params }) => watch.scans.detail(params.id),
  })
  api.route({
    method: 'POST',
    path: '/api/scans/:id/stop',
    summary: 'Stop a scan. It reports what it has seen',
    role: 'operator',
    params: byId,
    async handle({ actor, params }) {
      const { deployment } = await watch.scans.stop(params.id)
      await record(actor, deployment, 'scan.stop', `stopped a scan of ${deployment}`)
    },
  })
}
