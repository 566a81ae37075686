import type { Condition, Metric } from '../../../server/alerts/schemas.ts'
import { count, type Format, size } from '../../data/format.ts'

export interface Test {
  metric: Metric
  over: number
}

const inPercent: Format = (value) => `${value}%`

export const METRICS: Record<Metric, [on: 'key' | 'node', label: string, format: Format]> = {
  accessesPerSec: ['key', 'accesses a second', count],
  readsPerSec: ['key', 'reads a second', count],
  writesPerSec: ['key', 'writes a second', count],
  redisPerSec: ['key', 'accesses a second that reach Redis', count],
  risePercent: ['key', 'rise on the minute before (%)', inPercent],
  overUsualPercent: ['key', 'rise on its usual rate (%)', inPercent],
  nodeSharePercent: ['key', 'share of its node (%)', inPercent],
  bytesPerSec: ['key', 'bytes a second', size],
  valueBytes: ['key', 'bytes in one value', size],
  elements: ['key', 'elements', count],
  storedBytes: ['key', 'bytes in memory', size],
  latencyMs: ['node', 'PING time (ms)', String],
  commandsPerSec: ['node', 'commands a second', count],
  cpuPercent: ['node', 'CPU (%)', inPercent],
  memoryPercent: ['node', 'share of maxmemory (%)', inPercent],
  down: ['node', 'down (1) or up (0)', String],
}

function describeTest({ metric, over }: Test): string {
  const [, label, format] = METRICS[metric]
  return metric === 'down' && over < 1
    ? 'it does not answer'
    : `${label.replace(' (%)', '')} over ${format(over)}`
}

export function describeCondition(condition: Condition): string {
  if (condition.on === 'finding') return `A ${condition.level} finding of doctor`
  const all = condition.all.map(describeTest)
  const any = condition.any.map(describeTest).join(' or ')
  const either = all.length > 0 && condition.any.length > 1 ? `either ${any}` : any
  return `A ${condition.on}: ${[...all, either].filter(Boolean).join(', and ')}`
}
