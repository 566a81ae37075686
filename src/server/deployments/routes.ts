import * as z from 'zod'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { name } from '../http/fields.ts'
import type { Deployments } from './deployments.ts'
import { deployment, deploymentChange, newDeployment } from './schemas.ts'

const byName = z.object({ name })

export function serveDeployments(
  { api }: Core,
  deployments: Deployments,
  agentsOf: (name: string) => number,
): void {
  api.route({
    method: 'GET',
    path: '/api/deployments',
    summary: 'The Redis deployments, without their secrets',
    role: 'viewer',
    result: z.array(deployment),
    handle: () => deployments.list(),
  })
  api.route({
    method: 'POST',
    path: '/api/deployments',
    summary: 'Register a Redis to watch. It must answer now',
    role: 'operator',
    body: newDeployment,
    result: deployment,
    handle: ({ actor, body }) => deployments.register(actor, body),
  })
  api.route({
    method: 'PUT',
    path: '/api/deployments/:name',
    summary: "Change a deployment's connection or schedule",
    role: 'operator',
    params: byName,
    body: deploymentChange,
    result: deployment,
    handle: ({ actor, params, body }) => deployments.change(actor, params.name, body),
  })
  api.route({
    method: 'DELETE',
    path: '/api/deployments/:name',
    summary: 'Remove a deployment, with its history and reports',
    role: 'operator',
    params: byName,
    handle({ actor, params }) {
      if (agentsOf(params.name) === 0) return deployments.remove(actor, params.name)
      throw new ApiError(
        'CONFLICT',
        'Agents still report on this deployment. To stop polling it, set its connection to null.',
      )
    },
  })
}
