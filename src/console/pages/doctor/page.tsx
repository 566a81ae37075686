import type { VNode } from 'preact'
import type { Health } from '../../../server/fleet/schemas.ts'
import type { Checkup } from '../../../server/watch/schemas.ts'
import { read, write } from '../../data/api.ts'
import type { OfDeployment } from '../../data/deployments.ts'
import { count, latency, percent, rate } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Checkbox } from '../../ui/form.tsx'
import { Card, Empty, Facts, ForOperators, Loaded, Page } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Name, Relative, visible } from '../../ui/text.tsx'
import { NodeTable } from '../overview/nodes.tsx'
import { Unregistered } from '../setup/welcome.tsx'
import { FindingItem } from './finding.tsx'
import { SeenKeys } from './seen-keys.tsx'

function examine(deployment: string): void {
  showDialog(
    <FormDialog
      title="Examine Redis now"
      submit="Examine"
      onSubmit={(values) => write.examine({ deployment, monitor: values.flag('monitor') })}
    >
      <p>
        Doctor reads each node's INFO, slow log and clients, and sizes a sample of keys. It takes a few
        seconds.
      </p>
      <Checkbox
        label="Also find hot keys with MONITOR, which slows a busy node while it runs"
        name="monitor"
      />
    </FormDialog>,
  )
}

export function DoctorPage({ deployment: { name, url } }: OfDeployment): VNode {
  const checkup = useLive(read.doctor({ deployment: name }), 3000)
  const { at, requestedBy } = checkup.data ?? {}
  return (
    <Page
      title="Doctor"
      about={
        at ? (
          <>
            Redis was examined <Relative at={at} />,{' '}
            {requestedBy ? `for ${visible(requestedBy)}` : 'on schedule'}.
          </>
        ) : (
          'What is wrong, and what to do first.'
        )
      }
      actions={
        url && (
          <ForOperators>
            <Button class="primary" onClick={() => examine(name)}>
              Examine now…
            </Button>
          </ForOperators>
        )
      }
    >
      {!url && <Unregistered missing="doctor has only what agents see" />}
      <Loaded live={checkup}>
        {(data) => (
          <>
            <Findings {...data} />
            {data.nodes.length > 0 && (
              <Card title="Nodes">
                <NodeTable nodes={data.nodes} detailed />
              </Card>
            )}
            {data.seenKeys.length > 0 && (
              <Card title="Busiest keys in the sample">
                <SeenKeys deployment={name} keys={data.seenKeys} />
              </Card>
            )}
            {data.health && <AgentHealth {...data.health} />}
            <Gaps {...data} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Findings({ deployment, findings, verdict }: Checkup): VNode {
  return (
    <Card title="Findings" note={findings.length > 1 && 'causes first, then their symptoms'}>
      {findings.length === 0 ? (
        <Empty title={visible(verdict)} />
      ) : (
        <ul class="items">
          {findings.map((finding) => (
            <FindingItem
              key={`${finding.kind} ${finding.node} ${finding.key}`}
              deployment={deployment}
              finding={finding}
            />
          ))}
        </ul>
      )}
    </Card>
  )
}

const PHASES = [
  ['queue', 'Queued in the agents'],
  ['redis', 'Redis'],
  ['loader', 'Loaders'],
] as const

function AgentHealth(health: Health): VNode {
  const template = health.topLoadedTemplate
  return (
    <div class="columns">
      <Card title="Where time goes" note="as agents see it">
        <Table
          label="Timings"
          rows={PHASES}
          id={([phase]) => phase}
          columns={[
            { title: 'Phase', kind: 'fill', cell: ([, title]) => title },
            ...(['p50', 'p95', 'p99'] as const).map((rank) => ({
              title: rank,
              figure: ([phase]: (typeof PHASES)[number]) => health.timings[phase][rank],
              format: latency,
            })),
          ]}
        />
      </Card>
      <Card title="Waits and loads">
        <div class="padded">
          <Facts
            of={{
              'Calls waiting at a limit': count(health.waiting),
              Timeouts: rate(health.timeoutsPerSec),
              'Hit rate of fetch': percent(health.hitRate),
              'Loads from the database': rate(health.loadsPerSec),
              'Loads that found no row': rate(health.absentLoadsPerSec),
              'Most loaded': template && <Name text={template} />,
            }}
          />
        </div>
      </Card>
    </div>
  )
}

function Gaps({ skipped, notes }: Checkup): VNode | null {
  const skips = skipped.map(({ check, reason }) => {
    const alike = skipped.filter((other) => other.check === check && other.reason === reason)
    return `Skipped ${check} on ${alike.map(({ node }) => node).join(', ')}: ${reason}`
  })
  const lines = [...new Set(skips), ...notes]
  if (lines.length === 0) return null
  return (
    <Card title="What doctor could not see">
      <ul class="items muted">
        {lines.map((line) => (
          <li key={line}>{visible(line)}</li>
        ))}
      </ul>
    </Card>
  )
}
