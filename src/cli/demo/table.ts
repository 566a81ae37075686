import type { NodeLoad } from '../../demo/meter.ts'
import type { DemoReport, RunReport } from '../../demo/report.ts'
import type { Latency } from '../../demo/traffic.ts'
import { count, milliseconds, percent } from '../format.ts'
import type { Paint } from '../terminal.ts'
import { MODE_NAMES } from './progress.ts'

const LABEL_WIDTH = 28
const CELL_WIDTH = 13

const line = (label: string, cells: string[]) =>
  label.padEnd(LABEL_WIDTH) + cells.map((cell) => cell.padStart(CELL_WIDTH)).join('')

export function resultsTable(report: DemoReport, paint: Paint): string {
  const { hotKey, rule, copiesRule, calmBystanders: calm, runs } = report
  const heading = (text: string) => paint('bold', text)
  const row = (label: string, cell: (run: RunReport) => string) => line(`  ${label}`, runs.map(cell))
  const latencyRows = (pick: (run: RunReport) => Latency) => [
    row('p50', (run) => milliseconds(pick(run).p50Ms)),
    row('p99', (run) => milliseconds(pick(run).p99Ms)),
  ]
  const timeRow = (label: string, field: 'detectMs' | 'absorbMs') =>
    row(label, ({ mode, [field]: ms }) => (mode === 'bare' ? '-' : ms === null ? 'never' : milliseconds(ms)))
  const nodeRows = (cell: (node: NodeLoad) => string) =>
    (runs[0]?.nodes ?? []).map(({ port }, index) =>
      row(`node ${index + 1}${port === hotKey.port ? ' (hot key)' : ''}`, (run) =>
        cell(run.nodes[index] as NodeLoad),
      ),
    )
  const header = line(
    '',
    runs.map(({ mode }) => MODE_NAMES[mode]),
  )

  return [
    '',
    `${heading('Flash sale:')} ${count(hotKey.offeredPerSec)} reads/s offered on ${hotKey.key} for ${report.durationMs / 1000} s`,
    paint(
      'dim',
      `A ${hotKey.bytes / 1024} KB value, rewritten ${hotKey.writesPerSec} times a second. ${report.server}, ${report.cores} cores for everything.`,
    ),
    '',
    paint(['bold', 'cyan'], header),
    paint('dim', '─'.repeat(header.length)),
    heading('Hot key'),
    row('reads/s served', (run) => count(run.readsPerSec)),
    row('reads/s turned away', (run) => count(run.turnedAwayPerSec)),
    paint(
      'cyan',
      row('reads/s that reached Redis', (run) => count(run.redisReadsPerSec)),
    ),
    row('of those, on its own node', (run) => count(run.hotNodeReadsPerSec)),
    ...latencyRows((run) => run.hotKey),
    timeRow('time to detect', 'detectMs'),
    timeRow('time to absorb', 'absorbMs'),
    heading('Bystander keys on its node') +
      paint('dim', ` (no storm: p50 ${milliseconds(calm.p50Ms)}, p99 ${milliseconds(calm.p99Ms)})`),
    ...latencyRows((run) => run.bystanders),
    heading('Commands/s'),
    ...nodeRows((node) => count(node.commandsPerSec)),
    heading('CPU, of one core'),
    ...nodeRows((node) => percent(node.cpuPercent)),
    '',
    `${heading('attached')}     attach(redis)`,
    `${heading('with a rule')}  attach(redis, { rules: [{ match: '${rule.match}', maxStale: '${rule.maxStale}' }] })`,
    `${heading('with copies')}  the same rule, plus copies: ${copiesRule.copies}, local: ${copiesRule.local}`,
  ].join('\n')
}
