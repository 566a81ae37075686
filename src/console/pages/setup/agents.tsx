import type { VNode } from 'preact'
import type { AgentInfo } from '../../../server/fleet/schemas.ts'
import { read } from '../../data/api.ts'
import { count, plural, UNKNOWN } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { inform } from '../../ui/dialog.tsx'
import { Stat } from '../../ui/figures.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, Empty, Loaded, Notice, Page } from '../../ui/layout.tsx'
import { Search, useDeploymentColumn, useSearch } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, Muted, Name, Relative, visible } from '../../ui/text.tsx'
import { HowToConnect } from './welcome.tsx'

const troubles = ({ refusal, warnings }: AgentInfo): number => warnings.length + (refusal ? 1 : 0)

function showTroubles({ service, host, refusal, warnings }: AgentInfo): void {
  inform(
    `${visible(service)} on ${visible(host)}`,
    <>
      {refusal && (
        <Notice tone="critical">
          It refused the latest policy, and keeps the one before: {visible(refusal)}
        </Notice>
      )}
      {warnings.map(({ code, message, remedy }) => (
        <Notice key={code + message} tone="warning">
          <code>{visible(code)}</code> {visible(message)} {visible(remedy)}
        </Notice>
      ))}
    </>,
  )
}

function Agents({ agents }: { agents: AgentInfo[] }): VNode {
  const rollout = useLive(read.rollout(), 3000).data
  const behind = new Set(rollout?.behind.map(({ id }) => id))
  const deployment = useDeploymentColumn<AgentInfo>()
  const matches = useSearch()
  const troubled = agents.filter(troubles).length
  const rows = agents
    .filter(({ service, host, deployment, version }) => matches(service, host, deployment, version))
    .sort(
      (a, b) =>
        troubles(b) - troubles(a) || a.service.localeCompare(b.service) || a.connectedAt - b.connectedAt,
    )
  return (
    <>
      <dl class="stats">
        <Stat label="Connected" value={count(agents.length)} />
        <Stat label="Services" value={count(new Set(agents.map(({ service }) => service)).size)} />
        <Stat
          label="On the latest policy"
          value={count(rollout?.applied)}
          tone={behind.size > 0 ? 'warning' : undefined}
        />
        <Stat label="With problems" value={count(troubled)} tone={troubled > 0 ? 'warning' : undefined} />
      </dl>
      <Card title="Connected agents" actions={<Search label="Filter by service or host" />}>
        <Table
          label="Agents"
          rows={rows}
          id={({ id }) => id}
          empty={<Empty title="No agent matches" />}
          columns={[
            { title: 'Service', cell: ({ service }) => <Name text={service} /> },
            {
              title: 'Host',
              kind: 'fill',
              cell: ({ host, pid }) => (
                <>
                  <Name text={host} /> <Muted>pid {pid}</Muted>
                </>
              ),
            },
            deployment,
            {
              title: 'Runs',
              minor: true,
              cell: ({ kind, version }) => `${kind === 'sdk' ? 'SDK' : 'Proxy'} ${visible(version)}`,
            },
            {
              title: 'Policy',
              cell: ({ id, appliedVersion, refusal }) => (
                <>
                  {appliedVersion === null ? UNKNOWN : `Version ${appliedVersion}`}{' '}
                  {refusal ? (
                    <Badge tone="critical">Refused</Badge>
                  ) : (
                    behind.has(id) && <Badge tone="warning">Behind</Badge>
                  )}
                </>
              ),
            },
            {
              title: 'Connected',
              minor: true,
              sortBy: ({ connectedAt }) => connectedAt,
              cell: ({ connectedAt }) => <Relative at={connectedAt} />,
            },
            {
              title: 'Last heard',
              minor: true,
              sortBy: ({ seenAt }) => seenAt,
              cell: ({ seenAt }) => <Relative at={seenAt} />,
            },
            troubled > 0 && {
              title: 'Problems',
              kind: 'actions',
              cell: (agent) =>
                troubles(agent) > 0 && (
                  <Button class="small" onClick={() => showTroubles(agent)}>
                    {plural(troubles(agent), 'problem')}
                  </Button>
                ),
            },
          ]}
        />
      </Card>
    </>
  )
}

export function AgentsPage(): VNode {
  const agents = useLive(read.agents(), 3000)
  return (
    <Page
      title="Agents"
      about="Each attached client and each proxy reports here, and gets its policy from here."
    >
      <Loaded live={agents}>
        {(all) => (
          <>
            {all.length > 0 && <Agents agents={all} />}
            <Card title={all.length > 0 ? 'Connect another' : 'No agent is connected'}>
              <HowToConnect />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  )
}
