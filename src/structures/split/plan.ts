import { type Key, toKey } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import { slotOf } from '../../redis/slots.ts'
import type { Kind } from '../buckets/layout.ts'
import { COMMANDS } from '../buckets/lua.ts'
import { Marker } from '../buckets/marker.ts'
import { forEach, type Sender, total } from '../buckets/sender.ts'
import { MAX_BUCKETS } from '../shared/checks.ts'
import { assertReversible, kindOf } from './splitter.ts'

/** Half of what makes a key big by default, which leaves room to grow. */
const PER_BUCKET = { members: 2500, bytes: 50 * 1024 }
const FEWEST_BUCKETS = 16

/** The size, counted by ARGV[1], and the memory, which is -1 where MEMORY is denied. */
const MEASURE = defineScript(`
if redis.call('TYPE', KEYS[1]).ok == 'string' then return {0, 0} end
local bytes = redis.pcall('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', 64)
return {redis.call(ARGV[1], KEYS[1]), type(bytes) == 'table' and -1 or bytes or 0}`)

/** What the plan needs to know about a primary. */
export interface Host {
  address: string
  slots: readonly (readonly [first: number, last: number])[]
  /** The fields of INFO memory, unless that is denied. */
  memory: Record<string, string> | undefined
}

export interface Headroom {
  node: string
  /** What the new buckets add while the old ones still exist. */
  neededBytes: number | null
  /** Below `maxmemory`, or without one, below the machine's memory. */
  freeBytes: number | null
  enough: boolean | null
}

export interface Plan {
  type: Kind
  members: number
  /** An estimate, from samples. */
  bytes: number | null
  ttlMs: number | null
  /** Numbers of buckets, where null is a plain key. */
  from: number | null
  to: number | null
  suggested: number
  /** An earlier run towards this layout was interrupted, or is still running. */
  resumes: boolean
  /** Empty if nothing has to be copied. */
  headroom: Headroom[]
}

/** Changes nothing. Without `wanted`, it goes on with an unfinished move, or else takes the suggestion. */
export async function planSplit(
  sender: Sender,
  key: Key,
  wanted: number | null | undefined,
  hosts: Host[],
): Promise<Plan> {
  const marker = new Marker(sender, key)
  const { names } = marker
  for (;;) {
    const root = await marker.read()
    const { layout } = root
    const type = kindOf(marker, root)
    if (wanted === null) assertReversible(marker, layout)
    const parts = layout ? names.buckets(layout.current).map(({ data }) => [data]) : [marker.keys]
    const measured = (await forEach(parts, (keys) =>
      sender.eval(MEASURE, keys, [COMMANDS[type].size], true),
    )) as number[][]
    const usage = measured.map(([, bytes]) => bytes)
    const ttl = Number(await sender.call('pttl', names.marker))
    // Another splitter has changed the layout meanwhile.
    if ((await marker.read()).layout?.current.id !== layout?.current.id) continue

    const members = total(measured.map(([size]) => size))
    const bytes = usage.includes(-1) ? null : total(usage)
    const from = layout?.current.buckets ?? null
    const suggested = suggest(members, bytes ?? 0)
    const to = wanted === undefined ? (layout?.move?.to.buckets ?? Math.max(suggested, from ?? 0)) : wanted
    const buckets = to ?? 1
    const copies = buckets !== (from ?? 1)
    const slots = names.buckets({ id: '', buckets }).map(({ data }) => slotOf(toKey(data)))
    return {
      type,
      members,
      bytes,
      ttlMs: ttl < 0 ? null : ttl,
      from,
      to,
      suggested,
      resumes: layout?.move?.to.buckets === buckets,
      headroom: copies ? hosts.map((host) => headroomOf(host, slots, bytes)) : [],
    }
  }
}

export const serves = (slots: Host['slots'], slot: number): boolean =>
  slots.some(([first, last]) => first <= slot && slot <= last)

function suggest(members: number, bytes: number): number {
  const needed = Math.max(
    FEWEST_BUCKETS,
    members / PER_BUCKET.members,
    Math.min(members, bytes / PER_BUCKET.bytes),
  )
  return Math.min(MAX_BUCKETS, 2 ** Math.ceil(Math.log2(needed)))
}

function headroomOf({ address, slots, memory }: Host, bucketSlots: number[], bytes: number | null): Headroom {
  const here = bucketSlots.filter((slot) => serves(slots, slot))
  const neededBytes = bytes === null ? null : Math.ceil((bytes * here.length) / bucketSlots.length)
  const limit = Number(memory?.maxmemory) || Number(memory?.total_system_memory)
  const freeBytes = limit && memory?.used_memory ? Math.max(0, limit - Number(memory.used_memory)) : null
  const enough = neededBytes === null || freeBytes === null ? null : neededBytes <= freeBytes
  return { node: address, neededBytes, freeBytes, enough }
}
