import type { VNode } from 'preact'
import type { Overview } from '../../../server/watch/schemas.ts'
import { read } from '../../data/api.ts'
import type { OfDeployment } from '../../data/deployments.ts'
import { bandwidth, count, latency, percent, plural, rate } from '../../data/format.ts'
import { withQuery } from '../../data/http.ts'
import { useLive } from '../../data/live.ts'
import { Stat } from '../../ui/figures.tsx'
import { Card, Empty, Loaded, Notice, Page } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Name, Relative, visible } from '../../ui/text.tsx'
import { FiringAlerts } from '../alerts/firing.tsx'
import { SeenKeys } from '../doctor/seen-keys.tsx'
import { ActiveActions } from '../keys/actions.tsx'
import { HotKeyTable, Refusals, totalRate } from '../keys/table.tsx'
import { NodeTable } from './nodes.tsx'
import { Traffic } from './traffic.tsx'

const ROWS = 8

export function OverviewPage({ deployment: { name } }: OfDeployment): VNode {
  const overview = useLive(read.overview({ deployment: name }), 1000)
  return (
    <Page title="Overview">
      <Loaded live={overview}>
        {(data) => (
          <>
            <FiringAlerts deployment={name} />
            <Refusals of={data.totals} />
            <Diagnosis {...data} />
            <Headline {...data} />
            <HotKeys {...data} />
            <ActiveActions deployment={name} />
            <div class="columns wide">
              <Traffic {...data} />
              <Nodes {...data} />
            </div>
            {data.templates.length > 0 && <Templates {...data} />}
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Diagnosis({ findings, deployment }: Overview): VNode | null {
  const [worst] = findings
  if (!worst) return null
  return (
    <Notice tone={worst.severity}>
      <strong>Doctor:</strong> {visible(worst.summary)}.{' '}
      <a href={withQuery('/doctor', { deployment: deployment.name })}>
        {findings.length > 1 ? `See all ${findings.length} findings` : 'See the remedy'}
      </a>
    </Notice>
  )
}

function Headline({ totals, absorbed, health, agents, hotKeys, nodes, history }: Overview): VNode {
  const up = nodes.filter((node) => node.up).length
  const known = nodes.flatMap(({ commandsPerSec }) => commandsPerSec ?? [])
  const commands = known.length > 0 ? known.reduce((sum, one) => sum + one) : null
  const hot = history.at(-1)?.hotKeys ?? hotKeys.filter((key) => key.hot).length
  return (
    <dl class="stats">
      <Stat
        label="Demand"
        value={rate(totals && totalRate(totals))}
        note={agents > 0 ? `from ${plural(agents, 'agent')}` : 'no agent is connected'}
      />
      <Stat label="Reaching Redis" value={rate(totals?.redisPerSec)} note="of that demand" />
      <Stat
        label="Absorbed"
        value={percent(absorbed)}
        tone={absorbed && absorbed >= 0.5 ? 'good' : undefined}
        note={totals ? `${rate(totals.cachedReadsPerSec)} from memory` : 'needs an agent'}
      />
      <Stat
        label="Hot keys"
        value={count(totals && hot)}
        note={totals ? 'over all agents' : 'needs an agent'}
      />
      <Stat label="Redis p99" value={latency(health?.timings.redis.p99)} note="as agents see it" />
      <Stat
        label="Commands"
        value={rate(commands)}
        tone={up < nodes.length ? 'critical' : undefined}
        note={nodes.length > 0 ? `${up} of ${plural(nodes.length, 'node')} up` : 'no node is polled'}
      />
    </dl>
  )
}

function HotKeys({ deployment, agents, hotKeys, seenKeys, unseen, checkedAt }: Overview): VNode {
  if (agents === 0) {
    const sampled = seenKeys.length > 0
    return (
      <Card
        title="Hot keys"
        note={
          sampled && (
            <>
              as doctor saw them <Relative at={checkedAt} />
            </>
          )
        }
      >
        {sampled ? (
          <SeenKeys deployment={deployment.name} keys={seenKeys} />
        ) : (
          <Empty title="Hot keys are not being watched">
            <p>
              <a href="/agents">Connect an agent</a> to see them live and defuse them, or let{' '}
              <a href={withQuery('/doctor', { deployment: deployment.name })}>doctor</a> take a sample with
              MONITOR.
            </p>
            {unseen && (
              <details>
                <summary>Why Redis shows none</summary>
                <p>{unseen}</p>
              </details>
            )}
          </Empty>
        )}
      </Card>
    )
  }
  return (
    <Card
      title="Hot keys"
      actions={<a href={withQuery('/keys', { deployment: deployment.name })}>All keys</a>}
    >
      <HotKeyTable keys={hotKeys.filter((key) => key.hot)} pageSize={ROWS} />
    </Card>
  )
}

function Nodes({ nodes, agentNodes, deployment }: Overview): VNode {
  if (deployment.url)
    return (
      <Card title="Nodes">
        <NodeTable nodes={nodes} />
      </Card>
    )
  return (
    <Card title="Nodes" note="as agents see them">
      <Table
        label="Nodes"
        rows={agentNodes}
        id={({ node }) => node}
        columns={[
          { title: 'Node', kind: 'fill', cell: ({ node }) => <Name text={node} /> },
          { title: 'Demand/s', figure: (node) => node.accessesPerSec, format: count },
        ]}
      />
      <p class="padded muted">
        <a href="/deployments">Register this Redis</a> to see its CPU and memory, and to run doctor and scans.
      </p>
    </Card>
  )
}

function Templates({ templates }: Overview): VNode {
  return (
    <Card title="Templates" note="all traffic, by the shape of the key">
      <Table
        label="Templates"
        rows={templates}
        id={({ template }) => template}
        pageSize={ROWS}
        steady
        columns={[
          { title: 'Template', kind: 'fill', cell: ({ template }) => <Name text={template} /> },
          { title: 'Reads/s', figure: (row) => row.readsPerSec, format: count },
          { title: 'Writes/s', figure: (row) => row.writesPerSec, format: count },
          { title: 'To Redis/s', figure: (row) => row.redisPerSec, format: count, minor: true },
          { title: 'Bandwidth', figure: (row) => row.bytesPerSec, format: bandwidth, minor: true },
          { title: 'Hot keys', figure: (row) => row.hotKeys, format: count, minor: true },
        ]}
      />
    </Card>
  )
}
