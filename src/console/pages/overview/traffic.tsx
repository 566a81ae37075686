import type { VNode } from 'preact'
import type { DeploymentPoint } from '../../../server/history/schemas.ts'
import type { Overview } from '../../../server/watch/schemas.ts'
import { read } from '../../data/api.ts'
import { useLive } from '../../data/live.ts'
import { Chart, type Series } from '../../ui/chart.tsx'
import { Card, Loaded } from '../../ui/layout.tsx'
import { RangeTabs, useRange, useRangeStart } from '../../ui/range.tsx'

const OF_AGENTS: Series<DeploymentPoint>[] = [
  { label: 'Demand', colour: 'demand', pick: (point) => point.accessesPerSec },
  { label: 'Reaching Redis', colour: 'redis', pick: (point) => point.redisPerSec },
]
const OF_NODES: Series<DeploymentPoint>[] = [
  { label: 'Commands on all nodes', colour: 'other', pick: (point) => point.commandsPerSec },
]

export function Traffic({ at, deployment, history }: Overview): VNode {
  const range = useRange()
  const from = useRangeStart(range)
  const source = range.isLive ? undefined : read.history({ deployment: deployment.name, from })
  const older = useLive(source, 10_000, range.ms)
  return (
    <Card title="Traffic" actions={<RangeTabs />}>
      <Loaded live={range.isLive ? { data: history } : older}>
        {(points) => {
          const series = points.some((point) => point.accessesPerSec !== null) ? OF_AGENTS : OF_NODES
          return (
            <Chart
              key={series}
              label="Traffic over time"
              points={points}
              series={series}
              from={at - range.ms}
              to={at}
            />
          )
        }}
      </Loaded>
    </Card>
  )
}
