import type { DoctorReport, Finding, NodeSummary, Skipped } from '../../inspect/doctor/public.ts'
import { visible } from '../../inspect/text.ts'
import { count, milliseconds, percent, size } from '../format.ts'
import { table } from '../table.ts'
import type { Paint } from '../terminal.ts'
import { figure } from '../top/view.ts'

const LABEL_WIDTH = 13

const labelled = (label: string, lines: string[], paint: Paint) =>
  lines.map((line, index) => paint('dim', `   ${index ? '' : label}`.padEnd(LABEL_WIDTH)) + visible(line))

function findingLines(finding: Finding, index: number, paint: Paint): string[] {
  const { kind, severity, summary, node, db, evidence, remedy, afterwards = [], avoid } = finding
  const [advice = '', ...paste] = remedy.split('\n')
  const later = afterwards
    .filter(({ kind }) => kind !== 'remodel' && kind !== 'archive')
    .flatMap(({ advice, command }) => (command ? [advice, `  ${command}`] : advice))
  return [
    `${index + 1}. ${paint(severity === 'critical' ? 'red' : 'yellow', severity)} ${paint('bold', visible(summary))}`,
    paint('dim', `   ${kind} on ${visible(node)}${db ? `, db ${db}` : ''}`),
    ...labelled('Evidence', evidence, paint),
    ...labelled('First', [advice], paint),
    '',
    // At the margin, so that a rule can be pasted as it is.
    ...paste.map((line) => paint('cyan', visible(line))),
    '',
    ...labelled('Then', later, paint),
    ...labelled('Not first', [avoid], paint),
    '',
  ]
}

function nodeLines(nodes: NodeSummary[], paint: Paint): string[] {
  const share = (value: number) => percent(value * 100)
  return table<NodeSummary>(
    [
      { title: 'Node', cell: ({ node }) => node },
      { title: 'Role', cell: ({ role }) => role },
      ...figure(nodes, 'CPU', ({ cpu }) => cpu, share),
      ...figure(nodes, 'Commands/s', ({ commandsPerSec }) => commandsPerSec, count),
      ...figure(nodes, 'In/s', ({ bytesInPerSec }) => bytesInPerSec, size),
      ...figure(nodes, 'Out/s', ({ bytesOutPerSec }) => bytesOutPerSec, size),
      ...figure(nodes, 'Memory', ({ memoryBytes }) => memoryBytes, size),
      ...figure(nodes, 'Clients', ({ clients }) => clients, count),
      ...figure(nodes, 'Hits', ({ hitRate }) => hitRate, share),
      ...figure(nodes, 'Ping', ({ pingMs }) => pingMs, milliseconds),
      { title: 'Heat from', cell: ({ heatSource }) => heatSource ?? '?' },
    ],
    nodes,
    paint,
  )
}

/** What every node of a cluster refuses takes one line. */
function skippedLines(skipped: Skipped[]): string[] {
  const nodesBy = new Map<string, string[]>()
  for (const { check, node, reason } of skipped) {
    const line = `${check}: ${reason}`
    nodesBy.set(line, [...(nodesBy.get(line) ?? []), node])
  }
  return [...nodesBy].map(
    ([line, nodes]) => `Skipped on ${nodes[1] ? `${nodes.length} nodes` : nodes[0]}: ${line}`,
  )
}

export function reportLines(
  { verdict, findings, skipped, notes, nodes }: DoctorReport,
  paint: Paint,
): string[] {
  const footer = [...skippedLines(skipped), ...notes].map(visible)
  return [
    paint('bold', visible(verdict)),
    '',
    ...findings.flatMap((finding, index) => findingLines(finding, index, paint)),
    ...nodeLines(nodes, paint),
    ...(footer.length > 0 ? ['', ...footer] : []),
  ]
}
