import { printSize } from '../../base/print.ts'
import type { CopyInfo, CopyList, Placement } from '../../inspect/copies/public.ts'
import { showKey } from '../../inspect/text.ts'
import { count } from '../format.ts'
import { type Column, table } from '../table.ts'
import type { Paint } from '../terminal.ts'

const COPY_COLUMNS: Column<CopyInfo>[] = [
  { title: 'Node', cell: ({ node }) => node },
  { title: 'User', cell: ({ user }) => user },
  { title: 'Version', cell: ({ version }) => version },
  { title: 'Age', cell: ({ ageMs }) => `${count(ageMs)} ms`, align: 'right' },
  { title: 'Expires in', cell: ({ expiresInMs }) => `${count(expiresInMs)} ms`, align: 'right' },
  { title: 'Replies', cell: ({ replies }) => count(replies), align: 'right' },
  { title: 'Size', cell: ({ bytes }) => printSize(bytes), align: 'right' },
]

const NODE_COLUMNS: Column<Placement['nodes'][number]>[] = [
  { title: 'Primary', cell: ({ node }) => node },
  { title: 'Tag', cell: ({ tag }) => tag },
  { title: 'Slots', cell: ({ slots }) => count(slots), align: 'right' },
  { title: 'Replicas', cell: ({ replicas }) => replicas.join(', ') },
]

export function copiesText({ key, node, copies }: CopyList, paint: Paint): string {
  const home = `${showKey(key)} lives on ${node}`
  if (copies.length > 0) return [`${home}.`, '', ...table(COPY_COLUMNS, copies, paint)].join('\n')
  return [
    `${home}, and no copy was found.`,
    'Copies exist only while a key is hot under a rule with copies. For a rule with copiesOn, give --on <url>.',
  ].join('\n')
}

export function placementText({ key, slot, node, target, nodes }: Placement, paint: Paint): string {
  const lines = key === null ? [] : [`${showKey(key)} is in slot ${slot}, on ${node}.`]
  if (!target)
    return [...lines.flatMap((line) => [line, '']), ...table(NODE_COLUMNS, nodes, paint)].join('\n')
  const example = target.key === null ? '.' : `: ${showKey(target.key)}`
  return [...lines, `A name that begins with ${target.tag} lands on ${target.node}${example}`].join('\n')
}
