import { Alerts } from './alerts/alerts.ts'
import { Campaigns } from './campaigns/campaigns.ts'
import { serveCampaigns } from './campaigns/routes.ts'
import type { Core } from './core.ts'
import { Deployments } from './deployments/deployments.ts'
import { serveDeployments } from './deployments/routes.ts'
import { serveDrills } from './drill/drills.ts'
import { Fleet } from './fleet/fleet.ts'
import { serveFleet } from './fleet/routes.ts'
import { History } from './history/history.ts'
import { serveHistory } from './history/routes.ts'
import { Incidents } from './incidents/incidents.ts'
import { serveIncidents } from './incidents/routes.ts'
import { serveMetrics } from './metrics/routes.ts'
import { serveActions } from './policy/actions.ts'
import { Governance } from './policy/governance.ts'
import { servePolicy } from './policy/routes.ts'
import { Stacks } from './policy/stacks.ts'
import { servePolicyTemplates } from './policy/templates.ts'
import { serveWatch } from './watch/routes.ts'
import { Watch } from './watch/watch.ts'

/** Wires the server's features together, each after those that it uses. */
export async function startParts(core: Core) {
  const deployments = await Deployments.start(core)
  const governance = await Governance.start(core)
  const policyTemplates = servePolicyTemplates(core)
  const fleet = await Fleet.start(core, deployments, governance)
  serveFleet(core, fleet, deployments)
  serveDeployments(core, deployments, (name) => fleet.view(name)?.agents ?? 0)
  const history = new History(core, deployments)
  const sources = { deployments, fleet, history }
  const watch = new Watch(core, sources, () => ({
    rules: governance.policy.rules.map(({ written }) => written),
  }))
  serveHistory(core, deployments, history)
  serveWatch(core, sources, watch)
  serveMetrics(core, sources, watch)
  const stacks = new Stacks(governance, fleet)
  const incidents = new Incidents(core, { watch, stacks })
  serveIncidents(core, incidents, policyTemplates)
  const alerts = await Alerts.start(core, { ...sources, watch, incidents })
  const governed = { deployments, governance, fleet, watch, alerts, stacks }
  servePolicy(core, governed)
  serveActions(core, governed)
  const campaigns = await Campaigns.start(core, governed)
  serveCampaigns(core, campaigns)
  await serveDrills(core, governed, campaigns)
  return { campaigns, deployments, history, watch, governance, policyTemplates, fleet, alerts, incidents }
}

export type Parts = Awaited<ReturnType<typeof startParts>>
