/** Work on every bucket that the marker announces first, so that anyone can finish it after a crash. */
import type { Argument } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import { type BucketKeys, type Generation, generationsOf, type Kind, type Layout } from './layout.ts'
import { BUCKET, COMMANDS } from './lua.ts'
import type { Marker, Root } from './marker.ts'
import { forEach, type Sender } from './sender.ts'

/** A deleted bucket leaves a note for this long, so that a delayed `CREATE` cannot bring it back. */
const TOMBSTONE_MS = 3_600_000

export const TOMBSTONE = `
redis.call('DEL', state)
redis.call('HSET', state, 'retired', 1)
redis.call('PEXPIRE', state, ${TOMBSTONE_MS})
`

const CREATE = defineScript(`${BUCKET}
if redis.call('EXISTS', state) == 1 then return end
redis.call('HSET', state, 'sealed', 0, 'filled', 0, 'expiresAt', ARGV[1], 'ttlChanges', ARGV[2])
keepUntil(ARGV[1], state)`)

const SET_TTL = defineScript(`${BUCKET}
local applied = redis.call('HGET', state, 'ttlChanges')
if not applied or tonumber(applied) >= tonumber(ARGV[2]) then return end
redis.call('HSET', state, 'expiresAt', ARGV[1], 'ttlChanges', ARGV[2])
keepUntil(ARGV[1], data, state, changes)`)

const RETIRE = defineScript(`${BUCKET}${TOMBSTONE}
return type(redis.pcall('UNLINK', data, changes)) == 'number' and 1 or 0`)

const SHRINK = defineScript(`
local page = redis.call(ARGV[1], KEYS[1], ARGV[4], 'COUNT', 500)
for at = 1, #page[2], tonumber(ARGV[3]) do redis.call(ARGV[2], KEYS[1], page[2][at]) end
return page[1]`)

export const keysOf = ({ data, state, changes, absent }: BucketKeys): Argument[] => [
  data,
  state,
  changes,
  absent,
]

const ttlOf = (layout: Layout): string[] => [String(layout.expiresAt), String(layout.ttlChanges)]

export async function createBuckets(marker: Marker, layout: Layout, generation: Generation): Promise<void> {
  await forEach(marker.names.buckets(generation), (it) =>
    marker.sender.eval(CREATE, keysOf(it), ttlOf(layout)),
  )
}

export async function applyTtl(marker: Marker, layout: Layout): Promise<void> {
  const buckets = generationsOf(layout).flatMap((generation) => marker.names.buckets(generation))
  await forEach(buckets, (it) => marker.sender.eval(SET_TTL, keysOf(it), ttlOf(layout)))
}

/** Brings a change of TTL to every bucket, and notes that in the marker. */
export async function finishTtl(marker: Marker, layout: Layout): Promise<void> {
  await applyTtl(marker, layout)
  const { id, ttlChanges } = layout
  await marker.update((it) =>
    it.id === id && it.ttlApplied < ttlChanges ? { ...it, ttlApplied: ttlChanges } : undefined,
  )
}

export async function retire(marker: Marker, kind: Kind, generations: Generation[]): Promise<void> {
  const { sender, names } = marker
  await forEach(
    generations.flatMap((generation) => names.buckets(generation)),
    async (bucket) => {
      if (Number(await sender.eval(RETIRE, keysOf(bucket), [])) === 1) return
      await deleteInBatches(sender, kind, bucket.data)
      await deleteInBatches(sender, 'zset', bucket.changes)
    },
  )
}

/** For servers that deny UNLINK. */
export async function deleteInBatches(sender: Sender, kind: Kind, key: Argument): Promise<void> {
  const { scan, remove, stride } = COMMANDS[kind]
  let cursor = '0'
  do cursor = String(await sender.eval(SHRINK, [key], [scan, remove, String(stride), cursor]))
  while (cursor !== '0')
}

/** Reads the marker, having finished whatever it says was begun. */
export async function settle(marker: Marker): Promise<Root> {
  for (;;) {
    const root = await marker.read()
    const { layout, text } = root
    if (!layout) return root
    if (layout.phase === 'deleting') {
      await retire(marker, layout.type, generationsOf(layout))
      await marker.swap(text, undefined)
    } else if (layout.phase === 'creating') {
      await createBuckets(marker, layout, layout.current)
      await marker.swap(text, { ...layout, phase: 'ready' })
    } else if (layout.ttlApplied < layout.ttlChanges) {
      await finishTtl(marker, layout)
      // Returning here keeps a stream of renewals by others from holding this caller for ever.
      return root
    } else if (root.recordLost) {
      await marker.swap(text, layout)
    } else {
      return root
    }
  }
}

/** Deletes the split collection with this id, buckets first. */
export async function deleteSplit(marker: Marker, id: string): Promise<void> {
  await marker.update((it) =>
    it.id === id && it.phase !== 'deleting' ? { ...it, phase: 'deleting' } : undefined,
  )
  await settle(marker)
}
