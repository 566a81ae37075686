import {
  describeKey,
  growthOf,
  growthSections,
  keysToFix,
  type Section,
  sectionsOf,
  summaryOf,
} from '../../inspect/scan/sections.ts'
import type { Comparison, ScanProgress, ScanReport } from '../../inspect/scan/types.ts'
import { shellQuote, showKey, visible } from '../../inspect/text.ts'
import { bar, count, percent, size } from '../format.ts'
import { type Column, table } from '../table.ts'
import type { Paint } from '../terminal.ts'

const MAX_CELL = 64

export function progressLine({ keys, bytes, fraction }: ScanProgress): string {
  const done = fraction === undefined ? '' : `${bar(fraction, 24).join('')} ${percent(100 * fraction)}  `
  return `Scanning  ${done}${count(keys)} keys, ${size(bytes)}`
}

function sectionLines({ title, columns, rows }: Section, paint: Paint): string[] {
  const laidOut = columns.map(
    (column, at): Column<string[]> => ({
      title: column.title,
      cell: (row) => row[at] as string,
      align: column.numeric ? 'right' : 'left',
      maxWidth: MAX_CELL,
      style: (row) => (column.title !== 'Grade' ? undefined : row[at] === 'huge' ? 'red' : 'yellow'),
    }),
  )
  return ['', paint('bold', title), ...table(laidOut, rows, paint).map((line) => `  ${line}`)]
}

/** Keys of one type get the same advice, so only the first has it in full. */
function remedyLines(report: ScanReport, paint: Paint): string[] {
  const explained = new Set<string>()
  const lines = keysToFix(report).flatMap((key) => {
    const topic = `${key.type} ${key.remedies[0]?.advice}`
    const repeat = key.remedies.length > 1 && explained.has(topic)
    explained.add(topic)
    const steps = key.remedies.flatMap(({ advice, command, rule }, index) => {
      const paste = command ?? rule
      const step = `    ${index + 1}. `
      if (repeat) return paste ? step + paint('cyan', paste) : []
      return [step + advice, ...(paste ? [`       ${paint('cyan', paste)}`] : [])]
    })
    const same = repeat ? `; steps as for the ${visible(key.type)} above` : ''
    return [`  ${paint('bold', showKey(key.key))} (${visible(describeKey(key))}${same})`, ...steps]
  })
  return lines.length ? ['', paint('bold', 'Remedies, cheapest first'), ...lines] : []
}

export function comparisonText(comparison: Comparison, top: number, paint: Paint): string {
  const tables = growthSections(comparison, top).flatMap((section) => sectionLines(section, paint))
  return [...growthOf(comparison), ...tables].join('\n')
}

export function reportText(report: ScanReport, top: number, paint: Paint): string {
  const { comparison, notes } = report
  return [
    paint('bold', visible(`${report.complete ? 'Scan' : 'PARTIAL scan'} of ${report.source}`)),
    ...summaryOf(report).map(visible),
    ...sectionsOf(report, top).flatMap((section) => sectionLines(section, paint)),
    ...remedyLines(report, paint),
    ...(comparison ? ['', comparisonText(comparison, top, paint)] : []),
    ...(notes.length ? ['', ...notes.map((note) => paint('dim', visible(note)))] : []),
  ].join('\n')
}

/** For standard error, whichever form the report takes. */
export function warningsOf({ gaps, failures, resume }: ScanReport): string[] {
  return [
    ...gaps.map((gap) => `partial: ${gap}`),
    ...(resume ? [`To go on, run the same command with --resume ${shellQuote(resume)}`] : []),
    ...failures.map((failure) => `over the limit: ${failure}`),
  ].map(visible)
}
