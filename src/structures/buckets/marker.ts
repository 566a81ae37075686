import { HeatsinkError } from '../../base/errors.ts'
import { isWrongType } from '../../redis/errors.ts'
import { type Argument, type Key, printKey, toKey } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import { splitOwnerOf } from '../../redis/split-owner.ts'
import { generationsOf, type Layout, MARKER_START, Names, parseLayout } from './layout.ts'
import { NOW } from './lua.ts'
import type { Sender } from './sender.ts'

/** Far more than a marker takes. A string of the user's under the same name may be huge. */
const LAST_BYTE = '4095'

export const MARKER_LUA = `
local name, record = KEYS[1], KEYS[2]
local kind = redis.call('TYPE', name).ok
local marker = kind == 'string' and redis.call('GETRANGE', name, 0, ${LAST_BYTE}) or ''
if marker:sub(1, ${MARKER_START.length}) ~= '${MARKER_START}' then marker = '' end
local stored = redis.call('GET', record) or marker
local function store(key, text, expiresAt)
  if text == '' then return redis.call('DEL', key) end
  redis.call('SET', key, text)
  if expiresAt ~= '0' then redis.call('PEXPIREAT', key, expiresAt) end
end
`

const READ = defineScript(`${MARKER_LUA}${NOW}
return {kind, marker, stored, redis.call('EXISTS', record), now()}`)

// The name is written only while it holds the marker, so that a DEL is not undone and a new key not overwritten.
const SWAP = defineScript(`${MARKER_LUA}
local before, after, expiresAt, restore = unpack(ARGV)
if stored ~= before then return stored == after and 1 or 0 end
if before == '' and kind ~= 'none' then return 0 end
-- A full server lets a script go on once it has deleted something, and freeing memory starts here.
if before ~= '' then redis.call('DEL', record) end
store(record, after, expiresAt)
if marker ~= '' or (kind == 'none' and (before == '' or restore == '1')) then store(name, after, expiresAt) end
return 1`)

/** What a collection's name holds at one moment. */
export interface Root {
  /** As TYPE gives it. */
  holds: string
  /** Absent for a plain or missing key. */
  layout: Layout | undefined
  /** The layout as stored, or empty. */
  text: string
  /** The collection is split, but its marker was deleted, evicted or overwritten. */
  markerLost: boolean
  recordLost: boolean
  /** By the clock of the marker's node, in Unix milliseconds. */
  now: number
}

/** Reads and changes the layout, always by compare-and-set. */
export class Marker {
  readonly sender: Sender
  readonly names: Names

  constructor(sender: Sender, key: Key) {
    this.sender = sender
    this.names = new Names(key)
  }

  get keys(): Argument[] {
    return [this.names.marker, this.names.record]
  }

  get label(): string {
    return printKey(this.names.key)
  }

  async read(): Promise<Root> {
    const reply = (await this.sender.eval(READ, this.keys, [], true)) as unknown[]
    const [holds = '', marker, text = '', recorded, now] = reply.map(String)
    const layout = text ? parseLayout(this.names.key, text) : undefined
    const recordLost = !!layout && recorded === '0'
    return { holds, layout, text, markerLost: marker !== text, recordLost, now: Number(now) }
  }

  /** The cheapest way to learn that the marker is there and unchanged. */
  async isStill(text: string): Promise<boolean> {
    try {
      return String(await this.sender.call('getrange', this.names.marker, '0', LAST_BYTE)) === text
    } catch (error) {
      if (isWrongType(error)) return false
      throw error
    }
  }

  /** False if the layout is no longer `before`. Without `after`, the marker is deleted. */
  async swap(before: string, after: Layout | undefined, restore = false): Promise<boolean> {
    const args = [
      before,
      after ? JSON.stringify(after) : '',
      String(after?.expiresAt ?? 0),
      restore ? '1' : '0',
    ]
    return Number(await this.sender.eval(SWAP, [...this.keys, this.names.absent], args)) === 1
  }

  /** Applies `change` to the latest layout until that holds. It returns nothing to leave the layout alone. */
  async update(change: (layout: Layout) => Layout | undefined): Promise<Layout | undefined> {
    for (;;) {
      const { layout, text } = await this.read()
      const after = layout && change(layout)
      if (!after) return layout
      if (await this.swap(text, after)) return after
    }
  }

  bucketLost(): HeatsinkError {
    return new HeatsinkError(
      'BUCKET_LOST',
      `A bucket of ${this.label} was evicted or deleted. Call clear() and rebuild it, and keep Redis from evicting it (maxmemory-policy)`,
    )
  }

  /** DEL cannot be told from eviction, so neither is taken to mean that the data should go. */
  lost({ holds }: Root): HeatsinkError {
    const restore = holds === 'none' ? '' : `move the ${holds} that now has its name away, then `
    return new HeatsinkError(
      'BUCKET_LOST',
      `The marker of the split key ${this.label} was deleted, evicted or overwritten, and its buckets remain. ` +
        `To keep the data, ${restore}run heatsink split with --restore; to drop it, call clear() or run heatsink remove`,
    )
  }
}

/**
 * Every Redis key that a split collection may have, or nothing if `key` is not one. Some need not exist. The
 * marker and its record come last, since whoever deletes the keys in this order can then start again.
 */
export async function keysOfSplit(
  sender: Sender,
  key: Key,
): Promise<{ layout: Layout; data: Argument[]; all: Argument[] } | undefined> {
  const marker = new Marker(sender, key)
  const { layout, markerLost } = await marker.read()
  if (!layout) return undefined
  const { names } = marker
  const buckets = generationsOf(layout).flatMap((generation) => names.buckets(generation))
  return {
    layout,
    data: names.buckets(layout.current).map(({ data }) => data),
    all: [
      ...buckets.flatMap(({ state, data, changes }) => [state, data, changes]),
      ...(markerLost ? [names.record] : marker.keys),
    ],
  }
}

/** Changing one bucket by its own name would damage the collection. One that no marker names any more is free. */
export async function refuseBucket(sender: Sender, key: Key): Promise<void> {
  const owner = splitOwnerOf(key)
  const split = owner === undefined ? undefined : await keysOfSplit(sender, owner)
  if (owner === undefined || !split?.all.some((name) => toKey(name) === key)) return
  const message = `${printKey(key)} is part of the split key ${printKey(owner)}; name that key instead.`
  throw new HeatsinkError('INVALID_ARGUMENT', message)
}
