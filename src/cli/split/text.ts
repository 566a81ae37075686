import { plural } from '../../base/print.ts'
import { visible } from '../../inspect/text.ts'
import type { Progress } from '../../structures/split/mover.ts'
import type { Headroom, Plan } from '../../structures/split/plan.ts'
import { bar, count, size } from '../format.ts'
import { table } from '../table.ts'
import { LiveOutput } from '../terminal.ts'
import type { PlainClient, Watch } from './plain-clients.ts'

const NOUNS = { hash: ['hash', 'fields'], set: ['set', 'members'], zset: ['sorted set', 'members'] } as const
const REDRAW_MS = 100
const LOG_MS = 5000
const STAGES: Record<Progress['stage'], string> = {
  copy: 'Copying',
  verify: 'Verifying',
  switch: 'Switching over',
  'clean up': 'Deleting what is out of use',
  wait: 'Waiting for another split of this key, which has taken over',
}

export const layoutName = (buckets: number | null): string =>
  buckets === null ? 'one plain key' : plural(buckets, 'bucket')

export const membersOf = ({ type }: Plan, members: number): string => `${count(members)} ${NOUNS[type][1]}`

const known = (bytes: number | null): string => (bytes === null ? 'unknown' : size(bytes))

export function planLines(name: string, plan: Plan): string[] {
  const { type, members, bytes, from, to, ttlMs } = plan
  const memory = bytes === null ? '' : `, about ${size(bytes)}`
  const lines = [
    `${name} is a ${NOUNS[type][0]} of ${membersOf(plan, members)}${memory}, in ${layoutName(from)}.`,
  ]
  if (from === to) return lines
  const each =
    to === null ? '' : ` of about ${membersOf(plan, members / to)}. Suggested: ${count(plan.suggested)}`
  lines.push(`It will move to ${layoutName(to)}${each}.`)
  if (plan.resumes) lines.push('An earlier run began this, and it goes on from there.')
  if (ttlMs !== null) lines.push(`It keeps its TTL of ${count(ttlMs / 1000)} s.`)
  if (plan.headroom.length === 0) return lines
  const headroom = table<Headroom>(
    [
      { title: 'Node', cell: (row) => row.node },
      { title: 'Needed', cell: (row) => known(row.neededBytes), align: 'right' },
      { title: 'Free', cell: (row) => known(row.freeBytes), align: 'right' },
      { title: '', cell: (row) => (row.enough === false ? 'not enough' : '') },
    ],
    plan.headroom,
  )
  return [...lines, '', 'Memory headroom, as the data is held twice until the switch:', ...headroom, '']
}

export function watchLines({ clients, watchedMs, skipped }: Watch): string[] {
  const lines = skipped.map(
    ({ node, reason }) => `Clients of the plain key on ${node} are unknown: ${visible(reason)}`,
  )
  if (clients.length === 0)
    return skipped.length > 0
      ? lines
      : [`No client used the plain key in ${(watchedMs / 1000).toFixed(1)} s of watching.`]
  const rows = table<PlainClient>(
    [
      { title: 'Client', cell: (row) => row.address },
      { title: 'Calls', cell: (row) => count(row.calls), align: 'right' },
      { title: 'Commands', cell: (row) => row.commands.join(' ').toUpperCase() },
    ],
    clients,
  )
  return [
    ...lines,
    'These clients still use the plain key, and will get WRONGTYPE. Move them to the sink first:',
    ...rows,
    '',
  ]
}

/** A bar in a terminal. A log gets a line for each stage, and then one every few seconds. */
export function progressOn(
  stream: NodeJS.WriteStream,
  total: number,
): { show(progress: Progress): void; end(): void } {
  const live = new LiveOutput(stream)
  let [shown, shownAt] = ['', 0]
  return {
    show({ stage, members }) {
      if (stage === shown && performance.now() - shownAt < (stream.isTTY ? REDRAW_MS : LOG_MS)) return
      ;[shown, shownAt] = [stage, performance.now()]
      const counted = stage === 'copy' || stage === 'verify'
      const line = `${STAGES[stage]}${counted ? `: ${count(Math.min(members, total))} of ${count(total)}` : ''}`
      if (stream.isTTY) live.draw([counted ? `${bar(members / (total || 1), 30).join('')} ${line}` : line])
      else live.log(line)
    },
    end: () => live.draw([]),
  }
}
