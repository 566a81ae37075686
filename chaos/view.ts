import { count, size } from '../src/cli/format.ts'
import { type Column, table } from '../src/cli/table.ts'
import type { MemoryReport } from './check/memory.ts'
import type { Report } from './run.ts'

const listed = (counts: object): string =>
  Object.entries(counts)
    .map(([name, times]) => `${name} ${count(times)}`)
    .join(', ')

const sampleAt = ({ samples }: MemoryReport, part: number) => samples[Math.round(part * (samples.length - 1))]

const MEMORY: Column<MemoryReport>[] = [
  { title: 'Retained memory', cell: ({ name }) => name },
  ...[0.25, 0.5, 0.75, 1].map(
    (part): Column<MemoryReport> => ({
      title: `at ${100 * part}%`,
      cell: (row) => size(sampleAt(row, part)?.retained ?? 0),
      align: 'right',
    }),
  ),
  { title: 'last RSS', cell: (row) => size(sampleAt(row, 1)?.rss ?? 0), align: 'right' },
  { title: '', cell: ({ flat }) => (flat ? 'flat' : 'GROWS') },
]

export function linesFor(report: Report): string[] {
  const { seed, seconds, operations, failed, violations, memory } = report
  const judged = memory.filter(({ flat }) => flat !== null)
  return [
    `Seed ${seed}: ${count(operations)} operations in ${Math.round(seconds)} s, of which ${count(failed)} failed during a fault.`,
    `Faults: ${listed(report.faults)}`,
    `Operations: ${listed(report.byKind)}`,
    ...Object.entries(report.served).map(([library, served]) => `Served on ${library}: ${listed(served)}`),
    `Stalest answer under maxStale: ${report.stalestMs.toFixed(0)} ms`,
    `Lost by Redis: ${listed(report.lostByRedis)}`,
    `Reordered while a client was retrying: ${count(report.reorderedByRetries)}`,
    '',
    ...table(MEMORY, judged),
    `Processes that did not live long enough to be judged: ${memory.length - judged.length}`,
    '',
    ...violations.flatMap(({ kind, count: times, examples }) => [
      `VIOLATION ${kind}, ${count(times)} in all`,
      ...examples.map(({ at, detail }) => `  ${at.toFixed(3)} s  ${detail}`),
    ]),
    report.passed ? 'No violation.' : 'Failed.',
  ]
}
