import { type Key, printKey, toArgument } from '../../redis/key.ts'
import type { Sender } from '../buckets/sender.ts'
import { invalid } from '../shared/checks.ts'
import { ExportFile } from './export-file.ts'
import { splitOf } from './remove.ts'
import { ENDS, type End, type Ordered, shrink } from './shrink.ts'
import { type Steering, type Survey, survey } from './survey.ts'

export interface TrimPlan extends Survey {
  type: Ordered
  keep: number
  end: End
  /** A stream's consumer groups, which lose the trimmed entries whether or not they have read them. */
  groups: number
}

/** The key that an export of trimmed elements builds, since they cannot all go back where they were. */
export const trimmedName = (key: Key): Key => `${key}:trimmed`

/** Undefined if there is no such key. */
export async function planTrim(
  sender: Sender,
  key: Key,
  keep: number,
  asked: string | undefined,
): Promise<TrimPlan | undefined> {
  const label = printKey(key)
  const found = await survey(sender, key)
  if (found.type === 'none') return undefined
  if (found.type === 'string' && (await splitOf(sender, key)))
    throw invalid(`${label} is split into buckets, which trim does not cap; reverse the split first.`)
  if (!Object.hasOwn(ENDS, found.type))
    throw invalid(
      `${label} is a ${found.type}, which has no order to trim by; use heatsink split or heatsink remove.`,
    )
  const type = found.type as Ordered
  const ends: readonly End[] = ENDS[type]
  // Either end of a list may be the new one, and a wrong guess would delete the data that matters.
  const end = ends.find((it) => it === asked?.toLowerCase() || (asked === undefined && ends.length === 1))
  if (!end) {
    const hint = type === 'list' ? ' (LPUSH adds on the left, RPUSH on the right)' : ''
    throw invalid(`${label} is a ${type}, so say which end stays: --end ${ends.join(' or --end ')}${hint}.`)
  }
  const groups =
    type === 'stream' ? ((await sender.call('xinfo', 'groups', toArgument(key))) as unknown[]) : []
  return { ...found, type, keep, end, groups: groups.length }
}

export async function trim(
  sender: Sender,
  key: Key,
  plan: TrimPlan,
  exportTo: string | undefined,
  steering: Steering,
): Promise<void> {
  const file = exportTo === undefined ? undefined : await ExportFile.create(exportTo)
  const saving = file && { file, name: toArgument(trimmedName(key)) }
  await shrink(sender, toArgument(key), { ...plan, ...steering, saving }).finally(() => file?.close())
}
