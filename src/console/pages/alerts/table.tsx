import type { ComponentChildren, VNode } from 'preact'
import type { Alert } from '../../../server/alerts/schemas.ts'
import { sentence, span } from '../../data/format.ts'
import { withQuery } from '../../data/http.ts'
import { Button } from '../../ui/form.tsx'
import { useButtons, useDeploymentColumn } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, KeyLink, Muted, Relative, visible } from '../../ui/text.tsx'
import { SeverityBadge } from './severity.tsx'
import { askToSilence } from './silences.tsx'

export function Subject({ on, deployment, key, node, finding }: Alert): VNode {
  if (on === 'key') return <KeyLink deployment={deployment} name={key ?? ''} />
  const text =
    on === 'node' ? `Node ${node}` : sentence(finding ?? '') + (node === 'agents' ? '' : ` on ${node}`)
  return <a href={withQuery('/doctor', { deployment })}>{visible(text)}</a>
}

function About(alert: Alert): VNode {
  const { state, summary, remedy, drill, silenced, noData } = alert
  return (
    <div class="lines">
      <p>
        <Subject {...alert} /> {drill && <Badge>Drill</Badge>} {silenced && <Badge>Silenced</Badge>}{' '}
        {noData && state === 'firing' && <Badge tone="warning">No data</Badge>}
      </p>
      <p>{visible(summary)}</p>
      {remedy && state === 'firing' && (
        <p class="muted prose">{remedy.split('\n').map(visible).join('\n')}</p>
      )}
    </div>
  )
}

export function AlertTable({
  alerts,
  empty,
  inIncident,
}: {
  alerts: Alert[]
  empty?: ComponentChildren
  inIncident?: boolean
}): VNode {
  const deployment = useDeploymentColumn<Alert>()
  const buttons = useButtons<Alert>(
    (alert) =>
      alert.state === 'firing' &&
      !alert.silenced && (
        <Button class="small" onClick={() => askToSilence(alert)}>
          Silence…
        </Button>
      ),
  )
  return (
    <Table
      label="Alerts"
      rows={alerts}
      id={({ id }) => id}
      empty={empty}
      columns={[
        {
          title: 'Severity',
          cell: ({ severity, state }) => <SeverityBadge severity={severity} over={state === 'resolved'} />,
        },
        { title: 'Alert', kind: 'fill', cell: (alert) => <About {...alert} /> },
        !inIncident && deployment,
        {
          title: 'Fired',
          minor: true,
          cell: ({ firedAt, resolvedAt }) => (
            <>
              <Relative at={firedAt} /> {resolvedAt && <Muted>for {span(resolvedAt - firedAt)}</Muted>}
            </>
          ),
        },
        !inIncident && {
          title: 'Incident',
          kind: 'actions',
          minor: true,
          cell: ({ incidentId }) => incidentId && <a href={`/incidents/${incidentId}`}>Incident</a>,
        },
        buttons,
      ]}
    />
  )
}
