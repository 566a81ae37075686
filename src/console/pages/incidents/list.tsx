import type { VNode } from 'preact'
import type { IncidentSummary } from '../../../server/incidents/schemas.ts'
import { read } from '../../data/api.ts'
import { count, span } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { useParam } from '../../data/location.ts'
import { useNow } from '../../data/time.ts'
import { Card, Empty, Loaded, Page } from '../../ui/layout.tsx'
import { Choices, Pager, Search, useDeploymentColumn, usePage } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, visible, When } from '../../ui/text.tsx'
import { SeverityBadge } from '../alerts/severity.tsx'

export function IncidentState({ state, severity, drill }: IncidentSummary): VNode {
  return (
    <span class="badges">
      <Badge tone={state === 'open' ? 'critical' : 'neutral'}>{state === 'open' ? 'Open' : 'Closed'}</Badge>
      <SeverityBadge severity={severity} over={state === 'closed'} />
      {drill && <Badge>Drill</Badge>}
    </span>
  )
}

export function IncidentsPage(): VNode {
  const [q] = useParam('q')
  const [state] = useParam('state')
  const incidents = useLive(read.incidents({ q, state, ...usePage() }), 3000, 'incidents')
  const deployment = useDeploymentColumn<IncidentSummary>()
  const now = useNow()
  const filters = (
    <>
      <Choices label="State" param="state" choices={{ all: 'All', open: 'Open', closed: 'Closed' }} />
      <Search label="Search keys and notes" />
    </>
  )
  const empty =
    q || state ? (
      <Empty title="No incident matches" />
    ) : (
      <Empty title="No incident yet">
        One opens by itself when an alert fires, and records what happened.
      </Empty>
    )
  return (
    <Page title="Incidents">
      <Card title="Newest first" actions={filters}>
        <Loaded live={incidents}>
          {(rows) => (
            <>
              <Table
                label="Incidents"
                rows={rows}
                id={({ id }) => id}
                empty={empty}
                columns={[
                  {
                    title: 'Incident',
                    kind: 'fill',
                    cell: ({ id, title }) => <a href={`/incidents/${id}`}>{visible(title)}</a>,
                  },
                  { title: 'State', cell: (incident) => <IncidentState {...incident} /> },
                  deployment,
                  { title: 'Started', cell: ({ startedAt }) => <When at={startedAt} /> },
                  {
                    title: 'Lasted',
                    figure: ({ startedAt, endedAt }) => (endedAt ?? now) - startedAt,
                    format: span,
                    minor: true,
                  },
                  { title: 'Alerts', figure: ({ alertCount }) => alertCount, format: count, minor: true },
                ]}
              />
              <Pager ids={rows.map(({ id }) => id)} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  )
}
