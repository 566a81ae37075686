import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { isDenied } from '../../redis/errors.ts'
import { type Argument, type Key, printKey, toArgument, toKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { tagForSlot } from '../../redis/tags.ts'
import { type Layout, Names } from '../buckets/layout.ts'
import { GRACE_MS } from '../buckets/lua.ts'
import { keysOfSplit, Marker } from '../buckets/marker.ts'
import { forEach, type Sender } from '../buckets/sender.ts'
import { deleteSplit } from '../buckets/upkeep.ts'
import { invalid } from '../shared/checks.ts'
import { RECORD_START } from '../shared/layout.ts'
import { ExportFile } from './export-file.ts'
import { piecesOf, scanPages } from './rebuild.ts'
import { ENDS, type Ordered, shrink } from './shrink.ts'
import { type Steering, type Survey, survey, unlessDenied } from './survey.ts'

type Split = Awaited<ReturnType<typeof keysOfSplit>>

/** One Redis key that holds data. An export renames it to `aside` first, so that no write can slip past. */
interface Source extends Survey {
  key: Argument
  aside: Argument
  /** An earlier run was killed after renaming it. */
  isAside: boolean
}

export interface RemovePlan extends Survey {
  sources: Source[]
  /** A split key's `:state` hashes, which an export sets aside too. A bucket without one takes no write. */
  guards: Source[]
  split: Split
}

export function splitOf(sender: Sender, key: Key): Promise<Split> {
  // Without scripts, nothing can have been split.
  return unlessDenied(keysOfSplit(sender, key)) as Promise<Split>
}

async function sourceOf(sender: Sender, key: Key): Promise<Source> {
  const aside = `heatsink:removing:{${tagForSlot(slotOf(key))}}:${key}`
  const isAside = Number(await unlessDenied(sender.call('exists', toArgument(aside)))) === 1
  return {
    ...(await survey(sender, isAside ? aside : key)),
    key: toArgument(key),
    aside: toArgument(aside),
    isAside,
  }
}

async function sourcesOf(sender: Sender, keys: Key[]): Promise<Source[]> {
  return (await forEach(keys, (key) => sourceOf(sender, key))).filter(({ type }) => type !== 'none')
}

const statesOf = (key: Key, { current }: Layout): Key[] =>
  new Names(key).buckets(current).map(({ state }) => toKey(state))

/** Deleting the record would free nothing, and leave buckets that nothing names. */
async function refuseRecord(sender: Sender, key: Key): Promise<void> {
  const start = String(await unlessDenied(sender.call('getrange', toArgument(key), '0', '99')))
  if (!RECORD_START.test(start)) return
  throw invalid(
    `${printKey(key)} only says where the buckets of a counter, stock or leaderboard are; call delete() on that instead.`,
  )
}

/** Undefined if there is no such key. */
export async function planRemove(sender: Sender, key: Key): Promise<RemovePlan | undefined> {
  const split = await splitOf(sender, key)
  const sources = await sourcesOf(sender, split?.data.map(toKey) ?? [key])
  if (!split && sources[0]?.type === 'string' && !sources[0].isAside) await refuseRecord(sender, key)
  const guards = split ? await sourcesOf(sender, statesOf(key, split.layout)) : []
  const type = split?.layout.type ?? sources[0]?.type
  if (!type) return undefined
  const sum = (field: 'elements' | 'bytes') => sources.reduce((total, it) => total + (it[field] ?? 0), 0)
  const bytes = sources.some((it) => it.bytes === null) ? null : sum('bytes')
  return { type, elements: sum('elements'), bytes, sources, guards, split }
}

export async function remove(
  sender: Sender,
  key: Key,
  plan: RemovePlan,
  exportTo: string | undefined,
  steering: Steering,
): Promise<void> {
  if (exportTo !== undefined) await exportAside(sender, key, plan, exportTo, steering)
  for (const source of [...plan.sources, ...plan.guards]) {
    if (source.isAside) await deleteKey(sender, source.aside, source.type, steering)
    else if (!plan.split) await deleteKey(sender, source.key, source.type, steering)
  }
  if (plan.split) await deleteSplit(new Marker(sender, key), plan.split.layout.id)
}

async function exportAside(
  sender: Sender,
  key: Key,
  plan: RemovePlan,
  path: string,
  { signal, step }: Steering,
): Promise<void> {
  if (plan.split?.layout.move) {
    throw new HeatsinkError(
      'BUSY',
      `${printKey(key)} is being moved; let heatsink split finish before exporting it.`,
    )
  }
  const file = await ExportFile.create(path)
  const name = toArgument(key)
  try {
    for (const guard of plan.guards) await setAside(sender, guard)
    // A bucket may have been filled or emptied since the plan.
    if (plan.split) plan.sources = await sourcesOf(sender, plan.split.data.map(toKey))
    for (const source of plan.sources) await setAside(sender, source)
    let left = -1
    for (const { aside, type } of plan.sources) {
      for await (const { commands, elements } of piecesOf(sender, aside, type, name)) {
        signal.throwIfAborted()
        await file.append(commands)
        await step(elements)
      }
      left = Number(await sender.call('pttl', aside))
      if (left === -2)
        throw new HeatsinkError('BUCKET_LOST', `${printKey(key)} expired or was evicted during the export.`)
    }
    // Buckets outlive their collection.
    if (plan.split && left >= 0) left = Math.max(0, left - GRACE_MS)
    if (left >= 0) await file.append([['PEXPIRE', name, String(left + 1)]])
    await file.sync()
  } catch (error) {
    for (const { aside, key, isAside } of [...plan.sources, ...plan.guards])
      if (isAside) await sender.call('renamenx', aside, key).catch(noop)
    await file.discard()
    throw error
  }
  await file.close()
}

async function setAside(sender: Sender, source: Source): Promise<void> {
  if (source.isAside) return
  const renamed = await sender.call('renamenx', source.key, source.aside).catch((error) => {
    if (!isDenied(error)) throw error
    const needs = 'An export needs RENAMENX and the keys heatsink:removing:*, which this user is denied.'
    throw new HeatsinkError('DENIED', `${needs} Nothing was deleted.`)
  })
  if (Number(renamed) !== 1) throw new HeatsinkError('BUSY', 'Another run is removing this key.')
  source.isAside = true
}

async function deleteKey(sender: Sender, key: Argument, type: string, steering: Steering): Promise<void> {
  if ((await unlessDenied(sender.call('unlink', key))) !== undefined) return
  if (type === 'hash' || type === 'set') {
    for await (const page of scanPages(sender, key, type)) {
      steering.signal.throwIfAborted()
      const members = type === 'set' ? page : page.filter((_, at) => at % 2 === 0)
      await sender.call(type === 'set' ? 'srem' : 'hdel', key, ...members)
      await steering.step(members.length)
    }
  } else if (Object.hasOwn(ENDS, type)) {
    await shrink(sender, key, { ...steering, type: type as Ordered, end: ENDS[type as Ordered][0], keep: 1 })
  }
  await sender.call('del', key)
}
