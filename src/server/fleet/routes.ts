import * as z from 'zod'
import type { Rates } from '../../engine/report-types.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { limit, name } from '../http/fields.ts'
import type { Fleet } from './fleet.ts'
import { agentInfo, type DeploymentView, fleetKey, fleetTemplate } from './schemas.ts'

const deployment = name.optional().describe('Without it, every deployment')

const busiestFirst = (a: Rates, b: Rates): number =>
  b.readsPerSec + b.writesPerSec - a.readsPerSec - a.writesPerSec

export function serveFleet({ api }: Core, fleet: Fleet, deployments: Deployments): void {
  const viewsOf = (name: string | undefined): DeploymentView[] =>
    name === undefined ? fleet.views() : [fleet.view(deployments.named(name)) ?? []].flat()

  api.route({
    method: 'GET',
    path: '/api/hot-keys',
    summary: 'The top candidates, summed over all agents: hot keys first, and the busiest first among those',
    role: 'viewer',
    query: z.object({ deployment, limit }),
    result: z.array(fleetKey),
    handle: ({ query }) =>
      viewsOf(query.deployment)
        .flatMap(({ keys }) => keys)
        .sort((a, b) => Number(b.hot) - Number(a.hot) || busiestFirst(a, b))
        .slice(0, query.limit),
  })
  api.route({
    method: 'GET',
    path: '/api/templates',
    summary: 'Traffic by key template, summed over all agents, the busiest first',
    role: 'viewer',
    query: z.object({ deployment, limit }),
    result: z.array(fleetTemplate),
    handle: ({ query }) =>
      viewsOf(query.deployment)
        .flatMap(({ templates }) => templates)
        .sort(busiestFirst)
        .slice(0, query.limit),
  })
  api.route({
    method: 'GET',
    path: '/api/agents',
    summary: 'The agents that are connected, to this server or another, the oldest first',
    role: 'viewer',
    query: z.object({ deployment }),
    result: z.array(agentInfo),
    handle({ query }) {
      const only = query.deployment && deployments.named(query.deployment)
      return fleet.agents().filter((agent) => !only || agent.deployment === only)
    },
  })
}
