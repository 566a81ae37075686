import { visible } from '../../inspect/text.ts'
import type { TopKey, TopReport, Traffic } from '../../inspect/top/report.ts'
import { count, percent, size } from '../format.ts'
import { type Column, table } from '../table.ts'
import type { Paint } from '../terminal.ts'

const NAME_WIDTH = 48
/** The heading, two rows of titles, the gaps, the footer and the cursor. */
const LIVE_MARGIN = 9

const rate = (value: number) => (value > 0 && value < 10 ? value.toFixed(1) : count(value))

/** Left out where no row has the figure. */
export function figure<Row>(
  rows: Row[],
  title: string,
  read: (row: Row) => number | null,
  print = rate,
): Column<Row>[] {
  const cell = (row: Row) => {
    const value = read(row)
    return value === null ? '?' : print(value)
  }
  return rows.some((row) => read(row) !== null) ? [{ title, align: 'right', cell }] : []
}

function trafficColumns<Row extends Traffic>(rows: Row[]): Column<Row>[] {
  const apart = rows.every(({ readsPerSec }) => readsPerSec !== null)
  return [
    ...figure(rows, 'Share', ({ share }) => share * 100, percent),
    ...(apart ? [] : figure(rows, 'Accesses/s', ({ perSec }) => perSec)),
    ...figure(rows, 'Reads/s', ({ readsPerSec }) => readsPerSec),
    ...figure(rows, 'Writes/s', ({ writesPerSec }) => writesPerSec),
    ...figure(rows, 'Bytes/s', ({ bytesPerSec }) => bytesPerSec, size),
  ]
}

function tables({ hotKeys, templates, nodes }: TopReport, paint: Paint): string[] {
  if (hotKeys.length === 0) return ['The source saw no key in use.']
  const text = (title: string, shown: boolean, cell: (key: TopKey) => string) =>
    shown ? [{ title, cell }] : []
  const keyColumns: Column<TopKey>[] = [
    { title: 'Key', cell: ({ key }) => key, maxWidth: NAME_WIDTH },
    ...trafficColumns(hotKeys),
    ...figure(hotKeys, 'LFU', ({ frequency }) => frequency, count),
    ...(hotKeys.some(({ db }) => db) ? figure(hotKeys, 'Db', ({ db }) => db, String) : []),
    ...text('Node', nodes.length > 1, ({ node }) => node ?? ''),
    ...text(
      'Clients',
      hotKeys.some(({ clients }) => clients?.length),
      ({ clients = [] }) =>
        clients
          .slice(0, 3)
          .map(({ client, share }) => `${client} (${percent(share * 100)})`)
          .join(', '),
    ),
    ...text(
      'Commands',
      hotKeys.some(({ commands }) => commands.length),
      ({ commands }) => commands.slice(0, 3).join(' '),
    ),
  ]
  return [
    ...table(keyColumns, hotKeys, paint),
    '',
    ...table(
      [
        { title: 'Template', cell: ({ template }) => template, maxWidth: NAME_WIDTH },
        ...trafficColumns(templates),
      ],
      templates,
      paint,
    ),
  ]
}

const heading = ({ source, seconds }: TopReport, paint: Paint) =>
  paint('bold', `Hottest keys over ${seconds} s (source: ${source})`)

export function reportLines(report: TopReport, paint: Paint): string[] {
  const footer = [report.cost, ...report.notes].map((line) => paint('dim', visible(line)))
  return [heading(report, paint), '', ...tables(report, paint), '', ...footer]
}

/** A frame that is taller than the terminal could not be redrawn in place. */
export function liveLines(report: TopReport, height: number, paint: Paint): string[] {
  const room = Math.max(height - LIVE_MARGIN, 2)
  const templates = report.templates.slice(0, Math.ceil(room / 3))
  const hotKeys = report.hotKeys.slice(0, room - templates.length)
  const hint = `${report.complete ? '' : 'Some nodes are missing. '}Ctrl-C stops, and prints the whole report.`
  return reportLines({ ...report, hotKeys, templates, notes: [hint] }, paint)
}
