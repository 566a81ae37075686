import { stringify } from 'yaml'
import { printCount } from '../../base/print.ts'
import { time } from '../../inspect/doctor/words.ts'
import { showKey, visible } from '../../inspect/text.ts'
import { span, subjectOf } from '../alerts/words.ts'
import type { Figures, Incident, OnsetEvidence, TimelineEntry } from './schemas.ts'

const FIGURES: [keyof Figures, string, (value: number) => string][] = [
  ['accessesPerSec', 'Accesses a second', printCount],
  ['redisPerSec', 'Of those, reaching Redis', printCount],
  ['redisP99Ms', 'p99 of commands, at the agents', time],
  ['commandsPerSec', 'Commands a second, busiest node', printCount],
  ['cpuPercent', 'CPU, busiest node', (value) => `${Math.round(value)}%`],
  ['latencyMs', 'PING, slowest node', time],
]
const MAX_ALERTS = 20
const MAX_SLOW = 20

/** Users' text, with nothing that Markdown or HTML would act on. */
function plain(text: string): string {
  return visible(text)
    .replace(/[\\`*[\]<>|~#&!$@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/^(\s*\d*)([-+=.)])/, '$1\\$2')
}

function fenceFor(text: string, least: number): string {
  return '`'.repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)))
}

/** For a table's cell, where a bar ends the cell even inside code. */
function code(text: string): string {
  if (/[|`]|^\s*$/.test(text)) return plain(text)
  return `\`${visible(text)}\``
}

function block(language: string, text: string): string {
  const fence = fenceFor(text, 3)
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

function utc(at: number): string {
  return new Date(at).toISOString().slice(0, 19).replace('T', ' ')
}

function summaryOf({ deployment, severity, startedAt, endedAt, state, drill, timeline }: Incident): string {
  const after = (wanted: (entry: TimelineEntry) => boolean, never: string): string => {
    const entry = timeline.find(wanted)
    if (!entry) return never
    return entry.at - startedAt < 1000 ? 'from the start' : `after ${span(entry.at - startedAt)}`
  }
  const lines = [
    drill && '**This was a drill.**',
    `**Deployment:** ${plain(deployment)}`,
    `**Highest severity:** ${severity}`,
    `**Started:** ${utc(startedAt)} UTC`,
    `**Ended:** ${state === 'closed' && endedAt ? `${utc(endedAt)} UTC, after ${span(endedAt - startedAt)}` : 'not yet'}`,
    `**Protected:** ${after(({ kind }) => kind === 'protected', 'no')}`,
    `**People told:** ${after(({ kind, text }) => kind === 'alerted' && text.startsWith('Told'), 'no')}`,
  ]
  return lines.flatMap((line) => (line ? `- ${line}` : [])).join('\n')
}

function impactOf({ before, peak, after }: Incident): string {
  const rows = FIGURES.filter(([field]) => peak[field] !== null).map(([field, name, print]) => [
    name,
    ...[before, peak, after].map((figures) => (figures?.[field] == null ? 'unknown' : print(figures[field]))),
  ])
  return rows.length > 0 ? table(['', 'Before', 'Peak', 'After'], rows) : 'No figures are known.'
}

function alertsOf({ alerts, alertCount }: Incident): string {
  const rate = (value: number | null | undefined): string => (value == null ? '' : printCount(value))
  const rows = alerts
    .toSorted((a, b) => (b.peak?.accessesPerSec ?? Infinity) - (a.peak?.accessesPerSec ?? Infinity) || 0)
    .slice(0, MAX_ALERTS)
    .map((alert) => [
      code(subjectOf(alert)),
      plain(alert.conditions.join(', ')),
      rate(alert.beforePerSec),
      rate(alert.peak?.accessesPerSec),
      rate(alert.peak?.redisPerSec),
      alert.resolution ?? 'firing',
    ])
  const more = alertCount > rows.length ? `\n\nAnd ${alertCount - rows.length} more.` : ''
  return (
    table(['Subject', 'Conditions', 'Before, /s', 'Peak, /s', 'Peak at Redis, /s', 'Outcome'], rows) + more
  )
}

function slowLogOf({ nodes }: OnsetEvidence): string {
  const rows = nodes
    .flatMap(({ node, slowlog }) => slowlog.map((entry) => ({ node, ...entry })))
    .sort((a, b) => b.at - a.at)
    .slice(0, MAX_SLOW)
    .map(({ at, node, ms, command, key }) => [
      utc(at),
      plain(node),
      time(ms),
      plain(command),
      key === null ? '' : code(showKey(key)),
    ])
  return rows.length > 0
    ? table(['Time (UTC)', 'Node', 'Took', 'Command', 'Key'], rows)
    : 'It had no entries.'
}

function infoOf({ nodes }: OnsetEvidence): string[] {
  return nodes.flatMap(({ node, fault, info }) => {
    const lines = Object.entries(info).map(([field, value]) => visible(`${field}:${value}`))
    return [
      `### ${plain(node)}`,
      fault ? plain(fault) : [],
      lines.length > 0 ? block('text', lines.join('\n')) : [],
    ].flat()
  })
}

export function postmortemOf(incident: Incident): string {
  const { title, timeline, evidence, rules } = incident
  const notes = timeline.filter(({ kind }) => kind === 'note')
  const events = timeline
    .filter(({ kind }) => kind !== 'note')
    .map(({ at, kind, actor, text }) => [utc(at), kind, plain(actor ? `${actor} ${text}` : text)])
  const quoted = ({ at, actor, text }: TimelineEntry): string =>
    `**${plain(actor ?? '')}**, ${utc(at)} UTC:\n\n${text
      .split(/\r?\n/)
      .map((line) => `> ${plain(line)}`.trimEnd())
      .join('\n')}`
  const sections = [
    [`# Postmortem: ${plain(title)}`, summaryOf(incident)],
    ['## Impact', impactOf(incident)],
    ['## Alerts', alertsOf(incident)],
    ['## Timeline', table(['Time (UTC)', 'Event', 'Detail'], events)],
    notes.length > 0 ? ['## Notes', ...notes.map(quoted)] : [],
    rules.length > 0
      ? [
          '## Rules to consider',
          'Check that the data may be as stale as they allow.',
          block('yaml', stringify({ rules })),
        ]
      : [],
    evidence
      ? [
          '## Slow log at onset',
          slowLogOf(evidence),
          `## INFO at ${utc(evidence.at)} UTC`,
          ...infoOf(evidence),
        ]
      : ['## Slow log and INFO', "None was taken. That needs the deployment's URL to be registered."],
  ]
  return `${sections.flat().join('\n\n')}\n`
}
