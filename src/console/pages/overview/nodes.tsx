import type { VNode } from 'preact'
import type { NodeLoad } from '../../../server/watch/schemas.ts'
import { count, type Figure, latency, percent, size, span } from '../../data/format.ts'
import { useNow } from '../../data/time.ts'
import { Meter, Sparkline } from '../../ui/figures.tsx'
import { Empty } from '../../ui/layout.tsx'
import { type Column, Table } from '../../ui/table.tsx'
import { Badge, Muted, Name, type Tone, visible } from '../../ui/text.tsx'

type Node = NodeLoad & { sparkline?: Figure[] }

const OLD_MS = 15_000

export function toneOfLoad(share: Figure): Tone {
  return (share ?? 0) >= 0.85 ? 'critical' : (share ?? 0) >= 0.6 ? 'warning' : 'info'
}

function NodeName({ node, role, up, fault, at }: Node): VNode {
  const ageMs = useNow() - at
  return (
    <>
      <Name text={node} /> {role === 'replica' && <Muted>replica</Muted>}{' '}
      {!up && <Badge tone="critical">Down</Badge>}{' '}
      {ageMs > OLD_MS && <Badge tone="warning">{span(ageMs)} old</Badge>}
      {fault && <p class="muted prose">{visible(fault)}</p>}
    </>
  )
}

function memory({ memoryBytes, maxMemoryBytes }: Node): string {
  return (
    size(memoryBytes) + (memoryBytes && maxMemoryBytes ? ` (${percent(memoryBytes / maxMemoryBytes)})` : '')
  )
}

const TREND: Column<Node> = {
  title: 'Last minute',
  minor: true,
  cell: ({ sparkline = [] }) => <Sparkline values={sparkline} label="Commands in the last minute" />,
}
const DETAILS: Column<Node>[] = [
  { title: 'Ping', figure: (node) => node.pingMs, format: latency },
  { title: 'Clients', figure: (node) => node.clients, format: count, minor: true },
  { title: 'Hit rate', figure: (node) => node.hitRate, format: percent, minor: true },
  { title: 'Expired/s', figure: (node) => node.expiredPerSec, format: count, minor: true },
  { title: 'Evicted/s', figure: (node) => node.evictedPerSec, format: count, minor: true },
]

export function NodeTable({ nodes, detailed }: { nodes: Node[]; detailed?: boolean }): VNode {
  return (
    <Table
      label="Nodes"
      rows={nodes}
      id={({ node }) => node}
      pageSize={12}
      empty={<Empty title="No node has been polled yet" />}
      columns={[
        { title: 'Node', kind: 'fill', cell: (node) => <NodeName {...node} /> },
        !detailed && TREND,
        { title: 'Commands/s', figure: (node) => node.commandsPerSec, format: count },
        {
          title: 'CPU',
          kind: 'number',
          sortBy: ({ cpu }) => cpu,
          cell: ({ cpu }) => <Meter share={cpu} tone={toneOfLoad(cpu)} />,
        },
        { title: 'Memory', kind: 'number', minor: true, sortBy: (node) => node.memoryBytes, cell: memory },
        ...(detailed ? DETAILS : []),
      ]}
    />
  )
}
