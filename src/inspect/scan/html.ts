import { printSize } from '../../base/print.ts'
import { type Box, treemap } from '../../base/treemap.ts'
import { showKey, visible } from '../text.ts'
import {
  describeKey,
  growthOf,
  growthSections,
  keysToFix,
  type Section,
  sectionsOf,
  summaryOf,
} from './sections.ts'
import type { ReportedKey, ScanReport } from './types.ts'

const MAX_ROWS = 200
const MAX_TILES = 60
/** In per cent of the map's width. */
const FRAME: Box = { x: 0, y: 0, width: 100, height: 45 }
/** A key gets a box inside its template's from this share of all memory. */
const KEY_SHARE = 0.003

const STYLE = `
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin-top: 2rem }
p { margin: .2rem 0 } .alert { border-left: 4px solid #d9480f; background: #d9480f22; padding: .4rem .8rem }
section { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: left; white-space: nowrap }
td:first-child, summary { white-space: pre-wrap; overflow-wrap: anywhere }
.n { text-align: right; font-variant-numeric: tabular-nums }
summary { cursor: pointer; padding: .2rem 0 }
pre { background: #8882; padding: .4rem .6rem; margin: .2rem 0; overflow-x: auto; user-select: all }
.map { position: relative; aspect-ratio: ${FRAME.width} / ${FRAME.height} }
.map div { position: absolute; box-sizing: border-box; overflow: hidden; color: #fff; font-size: 13px;
  box-shadow: inset 0 0 0 1px #fff8; white-space: nowrap; text-indent: 6px; line-height: 22px }
.map div:hover { filter: brightness(1.2) } .map .key { background: #0004 }`

const text = (value: string) => visible(value).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`)
const paragraphs = (lines: string[], kind = '') => lines.map((line) => `<p class="${kind}">${text(line)}</p>`)

function tile({ x, y, width, height }: Box, label: string, attributes: string, colour = ''): string {
  const down = FRAME.width / FRAME.height
  const place = Object.entries({ left: x, top: y * down, width, height: height * down })
  const style = place.map(([name, value]) => `${name}:${value.toFixed(3)}%;`).join('') + colour
  return `<div ${attributes} style="${style}" title="${text(label)}">${text(label)}</div>`
}

function memoryMap({ templates, biggest, bytes }: ScanReport): string {
  const shown = templates.slice(0, MAX_TILES).map(({ template, bytes }) => ({ template, bytes }))
  const rest = shown.reduce((left, usage) => left - usage.bytes, bytes)
  const parts = [...shown, { template: 'other templates', bytes: rest }]
    .filter((part) => part.bytes > 0)
    .sort((a, b) => b.bytes - a.bytes)
  const boxes = treemap(
    parts.map((part) => part.bytes),
    FRAME,
  )
  const tiles = parts.flatMap((part, index) => {
    const box = boxes[index] as Box
    const colour = `background:hsl(${(210 + index * 137) % 360} 45% 38%)`
    const outer = tile(box, `${part.template} ${printSize(part.bytes)}`, 'role="listitem"', colour)
    const labelHeight = 2.2
    if (box.height < 2 * labelHeight) return outer
    const keys = biggest.filter((key) => key.template === part.template && key.bytes >= KEY_SHARE * bytes)
    const others = keys.reduce((left, key) => left - key.bytes, part.bytes)
    const inside = { ...box, y: box.y + labelHeight, height: box.height - labelHeight }
    const inner = treemap([...keys.map((key) => key.bytes), ...(others > 0 ? [others] : [])], inside)
    const label = (key: ReportedKey) => `${showKey(key.key)} ${printSize(key.bytes)}`
    return [
      outer,
      ...keys.map((key, at) => tile(inner[at] as Box, label(key), 'role="listitem" class="key"')),
    ]
  })
  return `<h2>Treemap: templates, and their biggest keys</h2>\n<div class="map" role="list">\n${tiles.join('\n')}\n</div>`
}

function tableOf({ title, columns, rows }: Section): string {
  const row = (tag: string, cells: string[]) =>
    `<tr>${cells.map((cell, at) => `<${tag}${columns[at]?.numeric ? ' class="n"' : ''}>${text(cell)}</${tag}>`).join('')}</tr>`
  const lines = [
    row(
      'th',
      columns.map((column) => column.title),
    ),
    ...rows.map((cells) => row('td', cells)),
  ]
  return `<h2>${text(title)}</h2>\n<section><table>\n${lines.join('\n')}\n</table></section>`
}

function remediesOf(key: ReportedKey, index: number): string {
  const steps = key.remedies.map(({ advice, command, rule }) => {
    const paste = command ?? rule
    return `<li>${text(advice)}${paste ? `<pre>${text(paste)}</pre>` : ''}</li>`
  })
  const summary = text(`${showKey(key.key)}: ${describeKey(key)}`)
  return `<details${index ? '' : ' open'}><summary>${summary}</summary><ol>${steps.join('')}</ol></details>`
}

/** One page, with no script and nothing to fetch. */
export function scanToHtml(report: ScanReport): string {
  const { comparison } = report
  const title = text(`Heatsink scan of ${report.source}`)
  const toFix = keysToFix(report)
  return [
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>${title}</title>\n<style>${STYLE}\n</style>\n<h1>${title}</h1>`,
    ...paragraphs([...report.gaps.map((gap) => `Partial scan. ${gap}`), ...report.failures], 'alert'),
    ...paragraphs([...summaryOf(report), ...(comparison ? growthOf(comparison) : []), ...report.notes]),
    report.bytes ? memoryMap(report) : '',
    ...(comparison ? growthSections(comparison, MAX_ROWS).map(tableOf) : []),
    ...(toFix.length ? ['<h2>Remedies, cheapest first</h2>', ...toFix.map(remediesOf)] : []),
    ...sectionsOf(report, MAX_ROWS).map(tableOf),
    '</html>\n',
  ].join('\n')
}
