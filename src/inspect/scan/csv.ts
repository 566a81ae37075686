import { showKey } from '../text.ts'
import { listedKeys } from './report.ts'
import type { ScanReport } from './types.ts'

const COLUMNS = [
  'kind',
  'name',
  'db',
  'type',
  'elements',
  'bytes',
  'keys',
  'grade',
  'template',
  'node',
  'expires',
] as const

type Row = Partial<Record<(typeof COLUMNS)[number], string | number | null>>

/** A spreadsheet runs a cell that starts with one of these, quoted or not. */
const FORMULA = /^(?:\s*[=+\-@＝＋－＠]|['\t\r])/

function cell(value: Row[keyof Row]): string {
  if (typeof value !== 'string') return String(value ?? '')
  return `"${FORMULA.test(value) ? "'" : ''}${value.replaceAll('"', '""')}"`
}

const timeOf = (ms: number | null) => (ms === null ? null : new Date(ms).toJSON())

/** One table, in which `kind` says what a row is about. */
export function scanToCsv(report: ScanReport): string {
  const rows: Row[] = [
    {
      kind: report.complete ? 'total' : 'partial total',
      name: report.source,
      keys: report.keys,
      bytes: report.bytes,
    },
    ...listedKeys(report, report.noTtl.biggest, report.hottest).map((key) => ({
      ...key,
      kind: 'key',
      name: showKey(key.key),
      expires: timeOf(key.expiresAt),
    })),
    ...report.templates.map((usage) => ({ ...usage, kind: 'template', name: usage.template })),
    ...report.types.map((usage) => ({ ...usage, kind: 'type', name: usage.type })),
    ...report.dbs.map((usage) => ({ ...usage, kind: 'db', name: usage.db })),
    ...report.nodes.map((usage) => ({ ...usage, kind: 'node', name: usage.node })),
    ...report.slots.map((usage) => ({ ...usage, kind: 'slot', name: usage.slot })),
    ...report.expiryBunches.map((bunch) => ({ ...bunch, kind: 'expiry bunch', expires: timeOf(bunch.at) })),
  ]
  const lines = rows.map((row) => COLUMNS.map((column) => cell(row[column])).join(','))
  return `${[COLUMNS.join(','), ...lines].join('\r\n')}\r\n`
}
