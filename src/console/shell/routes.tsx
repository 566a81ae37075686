import type { FunctionComponent } from 'preact'
import type { OfDeployment } from '../data/deployments.ts'
import { AlertsPage } from '../pages/alerts/page.tsx'
import { CampaignPage } from '../pages/campaigns/campaign.tsx'
import { CampaignsPage } from '../pages/campaigns/list.tsx'
import { DoctorPage } from '../pages/doctor/page.tsx'
import { IncidentPage } from '../pages/incidents/incident.tsx'
import { IncidentsPage } from '../pages/incidents/list.tsx'
import { KeysPage } from '../pages/keys/list.tsx'
import { OverviewPage } from '../pages/overview/page.tsx'
import { PolicyPage } from '../pages/policy/page.tsx'
import { BigKeysPage } from '../pages/scans/page.tsx'
import { AgentsPage } from '../pages/setup/agents.tsx'
import { AuditPage } from '../pages/setup/audit.tsx'
import { DeploymentsPage } from '../pages/setup/deployments.tsx'
import { TokensPage } from '../pages/setup/tokens.tsx'

export interface Route {
  /** The first part of the path. */
  name: string
  title: string
  group: string
  adminOnly?: boolean
  /** Gets the second part of the path: a tab's name. */
  page?: FunctionComponent<{ tab?: string }>
  /** In place of `page`, where it is about one deployment. */
  scoped?: FunctionComponent<OfDeployment>
  /** In place of `page`, where the second part is an id. */
  item?: FunctionComponent<{ id: string }>
}

/** In the order of the navigation. */
export const ROUTES: Route[] = [
  { group: 'Watch', name: '', title: 'Overview', scoped: OverviewPage },
  { group: 'Watch', name: 'keys', title: 'Hot keys', scoped: KeysPage },
  { group: 'Watch', name: 'big-keys', title: 'Big keys', scoped: BigKeysPage },
  { group: 'Watch', name: 'doctor', title: 'Doctor', scoped: DoctorPage },
  { group: 'Respond', name: 'alerts', title: 'Alerts', page: AlertsPage },
  { group: 'Respond', name: 'incidents', title: 'Incidents', page: IncidentsPage, item: IncidentPage },
  { group: 'Govern', name: 'policy', title: 'Policy', page: PolicyPage },
  { group: 'Govern', name: 'campaigns', title: 'Campaigns', page: CampaignsPage, item: CampaignPage },
  { group: 'Set up', name: 'agents', title: 'Agents', page: AgentsPage },
  { group: 'Set up', name: 'deployments', title: 'Deployments', page: DeploymentsPage },
  { group: 'Set up', name: 'tokens', title: 'Tokens', page: TokensPage, adminOnly: true },
  { group: 'Set up', name: 'audit', title: 'Audit log', page: AuditPage },
]
