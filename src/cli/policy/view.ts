import { plural } from '../../base/print.ts'
import { showKey, visible } from '../../inspect/text.ts'
import type {
  ExplainedGroup,
  Explanation,
  PolicyEntry,
  Problem,
  Rollout,
} from '../../server/policy/schemas.ts'
import { count } from '../format.ts'
import { table } from '../table.ts'
import type { Paint } from '../terminal.ts'

const MAX_AGENTS_SHOWN = 20
const DIFF_STYLES = { '+': 'green', '-': 'red', '@': 'cyan' } as const

const when = (at: number): string => `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`

/** Lines of text, with what a terminal would obey written out. Tabs stay. */
export function safeLines(text: string): string[] {
  return text
    .replace(/\r?\n$/, '')
    .split(/\r?\n/)
    .map((line) => line.split('\t').map(visible).join('\t'))
}

export function diffLines(diff: string, paint: Paint): string[] {
  if (diff === '') return []
  return safeLines(diff).map((line) => {
    const style = DIFF_STYLES[line[0] as keyof typeof DIFF_STYLES]
    return style ? paint(style, line) : line
  })
}

export function problemLines(kind: 'error' | 'warning', problems: Problem[]): string[] {
  return problems.map(
    ({ line, message }) => `${kind}: ${line === null ? '' : `line ${line}: `}${visible(message)}`,
  )
}

export function historyLines(entries: PolicyEntry[], paint: Paint): string[] {
  if (entries.length === 0) return ['No policy has been applied yet.']
  return table(
    [
      { title: 'version', align: 'right', cell: ({ version }) => String(version) },
      { title: 'applied', cell: ({ at }) => when(at) },
      { title: 'by', cell: ({ author }) => author, maxWidth: 30 },
      { title: 'message', cell: ({ message }) => message, maxWidth: 80 },
    ],
    entries,
    paint,
  )
}

export function rolloutLines({ version, agents, applied, behind }: Rollout, paint: Paint): string[] {
  if (agents === 0) return [`No agent is connected. Those that connect get version ${version}.`]
  const summary = `${count(applied)} of ${count(agents)} agents have applied version ${version}.`
  if (behind.length === 0) return [summary]
  const rows = table(
    [
      { title: 'service', cell: ({ service }) => service, maxWidth: 30 },
      { title: 'host', cell: ({ host }) => host, maxWidth: 40 },
      { title: 'has', align: 'right', cell: ({ appliedVersion }) => String(appliedVersion ?? 'none') },
      { title: 'why not', cell: ({ refusal }) => refusal ?? 'no answer yet' },
    ],
    behind.slice(0, MAX_AGENTS_SHOWN),
    paint,
  )
  return [summary, '', ...rows]
}

export function explanationLines({ key, deployment, groups }: Explanation, paint: Paint): string[] {
  return [
    `${showKey(key)} on ${visible(deployment)}`,
    ...groups.flatMap((group) => ['', ...groupLines(group, paint)]),
  ]
}

function groupLines(
  { services, agents, layers, fields, hiddenBy, bypassed }: ExplainedGroup,
  paint: Paint,
): string[] {
  const who = services.length > 0 ? ` of ${services.join(', ')}` : ''
  const heading =
    agents === 0
      ? `Agents${who} (none is connected, so their own policies are unknown)`
      : `${plural(agents, 'agent')}${who}`
  const layerLines = layers.map(({ name, rule, line, until }, index) => {
    const where = `${line === null ? '' : `, line ${line}`}${until === null ? '' : `, until ${when(until)}`}`
    return visible(
      `${index + 1}. ${name}${where}: ${rule ? `the rule for ${JSON.stringify(rule.match)}` : 'no rule matches'}`,
    )
  })
  const fieldLines = table(
    [
      { title: 'field', cell: ({ field }) => field, style: ({ applies }) => (applies ? 'bold' : 'dim') },
      {
        title: 'value',
        cell: ({ value }) => (typeof value === 'string' ? value : JSON.stringify(value)),
        maxWidth: 40,
      },
      { title: 'layer', align: 'right', cell: ({ layer }) => String(layer + 1) },
      { title: 'applies', cell: ({ why }) => (why === null ? 'yes' : `no: ${why}`) },
    ],
    fields,
    paint,
  )
  const notes = [
    ...(fields.length === 0
      ? ['Nothing changes its answers. Hot reads that wait together are shared.']
      : fieldLines),
    ...(hiddenBy === null
      ? []
      : [visible(`Its name is hidden by the rule for ${JSON.stringify(hiddenBy)}.`)]),
    ...(bypassed ? ['bypass is on, so only livesOn and split take effect.'] : []),
  ]
  return [
    paint('bold', visible(heading)),
    ...[...layerLines, '', ...notes].map((line) => line && `  ${line}`),
  ]
}
