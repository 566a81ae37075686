// Every call that the console makes, typed by the server's own schemas.
import type { AuditEntry, CreatedToken, Role, Token } from '../../server/access/schemas.ts'
import type { Alert, AlertSettings, NewSilence, Silence } from '../../server/alerts/schemas.ts'
import type { Campaign, CampaignPlan, NewCampaign, Readiness } from '../../server/campaigns/schemas.ts'
import type { Channel, ChannelEdit, Delivery, NewChannel } from '../../server/delivery/schemas.ts'
import type { Deployment, DeploymentChange, NewDeployment } from '../../server/deployments/schemas.ts'
import type { AgentInfo, FleetKey } from '../../server/fleet/schemas.ts'
import type { DeploymentPoint } from '../../server/history/schemas.ts'
import type { Status } from '../../server/http/status.ts'
import type { Incident, IncidentSummary } from '../../server/incidents/schemas.ts'
import type * as Policy from '../../server/policy/schemas.ts'
import type { Checkup, KeyDetail, Overview, ScanDetail, ScanRun } from '../../server/watch/schemas.ts'
import { type Query, request, withQuery } from './http.ts'
import { change, type Source } from './live.ts'

const one = (path: string, id: string | number, rest = ''): string =>
  `/api/${path}/${encodeURIComponent(id)}${rest}`

function list<T>(path: string): (query?: Query) => Source<T> {
  return (query) => withQuery(`/api/${path}`, query)
}
function item<T>(path: string, rest?: string): (id: string | number) => Source<T> {
  return (id) => one(path, id, rest)
}
function create<Body, T = unknown>(path: string): (body: Body) => Promise<T> {
  return (body) => change('POST', `/api/${path}`, body)
}
function update<Body>(path: string): (id: string, body: Body) => Promise<void> {
  return (id, body) => change('PUT', one(path, id), body)
}
function remove(path: string): (id: string) => Promise<void> {
  return (id) => change('DELETE', one(path, id))
}

export const read = {
  status: list<Status>('status'),
  deployments: list<Deployment[]>('deployments'),
  overview: list<Overview>('overview'),
  history: list<DeploymentPoint[]>('history'),
  hotKeys: list<FleetKey[]>('hot-keys'),
  key: list<KeyDetail>('key'),
  agents: list<AgentInfo[]>('agents'),
  doctor: list<Checkup>('doctor'),
  scans: list<ScanRun[]>('scans'),
  scan: item<ScanDetail>('scans'),
  policy: list<Policy.PolicyDocument>('policy'),
  versions: list<Policy.PolicyEntry[]>('policy/versions'),
  version: item<Policy.PolicyVersion>('policy/versions'),
  diff: list<{ diff: string }>('policy/diff'),
  rollout: list<Policy.Rollout>('policy/rollout'),
  explain: list<Policy.Explanation>('policy/explain'),
  templates: list<Policy.PolicyTemplate[]>('policy-templates'),
  actions: list<Policy.Action[]>('actions'),
  campaigns: list<Campaign[]>('campaigns'),
  campaign: item<Campaign>('campaigns'),
  readiness: item<Readiness>('campaigns', '/readiness'),
  alerts: list<Alert[]>('alerts'),
  alertSettings: list<AlertSettings>('alert-settings'),
  alertDefaults: list<AlertSettings>('alert-settings/defaults'),
  silences: list<Silence[]>('silences'),
  channels: list<Channel[]>('channels'),
  deliveries: list<Delivery[]>('deliveries'),
  incidents: list<IncidentSummary[]>('incidents'),
  incident: item<Incident>('incidents'),
  postmortem: item<string>('incidents', '/postmortem'),
  tokens: list<Token[]>('tokens'),
  audit: list<AuditEntry[]>('audit'),
}

export const get = <T>(source: Source<T>): Promise<T> => request('GET', source)

/** These are posted, but change nothing. */
export const tryOut = {
  policy: (text: string) => request<Policy.PolicyCheck>('POST', '/api/policy/check', { text }),
  campaign: (body: NewCampaign) => request<CampaignPlan>('POST', '/api/campaigns/plan', body),
}

export const write = {
  register: create<NewDeployment, Deployment>('deployments'),
  changeDeployment: update<DeploymentChange>('deployments'),
  removeDeployment: remove('deployments'),
  examine: create<{ deployment: string; monitor: boolean }>('doctor'),
  scan: create<{ deployment: string; match?: string }>('scans'),
  stopScan: (id: string) => change('POST', one('scans', id, '/stop')),
  policy: (body: Policy.PolicyEdit) => change<Policy.AppliedPolicy>('PUT', '/api/policy', body),
  rollBack: create<{ version: number; baseVersion: number }, Policy.AppliedPolicy>('policy/rollback'),
  removeTemplate: remove('policy-templates'),
  act: create<Policy.NewAction, Policy.Action>('actions'),
  undo: remove('actions'),
  campaign: create<NewCampaign, Campaign>('campaigns'),
  cancelCampaign: remove('campaigns'),
  alertSettings: (body: AlertSettings) => change('PUT', '/api/alert-settings', body),
  silence: create<NewSilence, Silence>('silences'),
  endSilence: remove('silences'),
  channel: create<NewChannel>('channels'),
  changeChannel: update<ChannelEdit>('channels'),
  removeChannel: remove('channels'),
  testChannel: (id: string) => change('POST', one('channels', id, '/test')),
  note: (id: string, text: string) => change('POST', one('incidents', id, '/notes'), { text }),
  incidentTemplate: (id: string, body: { name: string; description?: string }) =>
    change('POST', one('incidents', id, '/template'), body),
  removeIncident: remove('incidents'),
  token: create<{ name: string; role: Role }, CreatedToken>('tokens'),
  revokeToken: remove('tokens'),
}
