import * as z from 'zod'
import type { Core } from '../core.ts'
import { byId, limit, name } from '../http/fields.ts'
import type { Campaigns } from './campaigns.ts'
import { campaign, campaignPlan, newCampaign, readiness } from './schemas.ts'

export function serveCampaigns({ api }: Core, campaigns: Campaigns): void {
  api.route({
    method: 'GET',
    path: '/api/campaigns',
    summary: 'Campaigns, the one that ends last first',
    role: 'viewer',
    query: z.object({ deployment: name.optional(), limit }),
    result: z.array(campaign),
    handle: ({ query }) => campaigns.list(query.deployment, query.limit),
  })
  api.route({
    method: 'POST',
    path: '/api/campaigns/plan',
    summary: 'The copies, limit and alert that a campaign would get. Nothing is saved',
    role: 'viewer',
    body: newCampaign,
    result: campaignPlan,
    handle: ({ body }) => campaigns.plan(body),
  })
  api.route({
    method: 'POST',
    path: '/api/campaigns',
    summary: 'Register a campaign',
    role: 'operator',
    body: newCampaign,
    result: campaign,
    handle: ({ actor, body }) => campaigns.create(actor, body),
  })
  api.route({
    method: 'GET',
    path: '/api/campaigns/:id',
    summary: 'One campaign, with its plan',
    role: 'viewer',
    params: byId,
    result: campaign,
    handle: ({ params }) => campaigns.get(params.id),
  })
  api.route({
    method: 'DELETE',
    path: '/api/campaigns/:id',
    summary: 'Cancel a campaign, and undo what it has done',
    role: 'operator',
    params: byId,
    result: campaign,
    handle: ({ actor, params }) => campaigns.cancel(actor, params.id),
  })
  api.route({
    method: 'GET',
    path: '/api/campaigns/:id/readiness',
    summary: 'Check now that the keys exist and outlast the sale, and that the agents are ready',
    role: 'viewer',
    params: byId,
    result: readiness,
    handle: ({ params }) => campaigns.readiness(params.id),
  })
}
