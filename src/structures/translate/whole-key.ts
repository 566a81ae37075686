import type { Answer } from '../../engine/overload/call.ts'
import type { Argument } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import type { Collection } from '../buckets/collection.ts'
import type { Kind } from '../buckets/layout.ts'
import { MARKER_LUA, type Marker } from '../buckets/marker.ts'
import { hasCode } from '../shared/script-errors.ts'

/** Further off, a deadline would not be exact as a number in Lua or here. */
const MAX_MS = 1e15

/** Gives the reply in a list of one, or nothing if the key is split. */
const IF_PLAIN = defineScript(`${MARKER_LUA}
if stored ~= '' then return {} end
local reply = redis.pcall(ARGV[1], name, unpack(ARGV, 2))
if type(reply) == 'table' and reply.err then return reply end
return {reply}`)

/** Takes the arguments after the key. Undefined for a form that cannot be translated exactly. */
type OnSplit = (collection: Collection, args: readonly Argument[]) => Promise<number | string | undefined>

/** Redis has no empty collections, so a split one without members counts as missing. */
async function exists(collection: Collection): Promise<boolean> {
  return (await collection.page(undefined, 1)).items.length > 0 || (await collection.size()) > 0
}

/** A plain key loses its time to live with its last member. Left on, it would take later members with it. */
export async function forgetTtlIfEmpty(collection: Collection): Promise<void> {
  const { layout } = await collection.parts.refresh()
  if (layout?.expiresAt && !(await exists(collection))) await collection.expire(() => 0)
}

const remove: OnSplit = async (collection) => {
  // A collection that has lost a part can still be deleted, and that is how it is repaired.
  const existed = await exists(collection).catch((error) => {
    if (hasCode(error, 'BUCKET_LOST')) return true
    throw error
  })
  await collection.clear()
  return Number(existed)
}

const ttl =
  (unit: number): OnSplit =>
  async (collection) => {
    const ms = await collection.ttl()
    if (!(await exists(collection))) return -2
    return ms === null ? -1 : Math.round(ms / unit)
  }

const expire =
  (unit: number, from: 'now' | 'epoch'): OnSplit =>
  async (collection, args) => {
    const ms = Number(String(args[0])) * unit
    if (args.length > 1 || !/^(0|-?[1-9]\d*)$/.test(String(args[0])) || Math.abs(ms) > MAX_MS)
      return undefined
    // To `Collection`, 0 is never.
    const deadline = (now: number): number => Math.max(1, from === 'now' ? now + ms : ms)
    return Number((await exists(collection)) && (await collection.expire(deadline)))
  }

const persist: OnSplit = async (collection) =>
  Number(
    (await collection.ttl()) !== null && (await exists(collection)) && (await collection.expire(() => 0)),
  )

/** `takes` is what follows the key: nothing, more keys, or a time. */
export interface KeyCommand {
  takes: 'nothing' | 'keys' | 'time'
  onSplit: OnSplit
}

export const KEY_COMMANDS: ReadonlyMap<string, KeyCommand> = new Map<string, KeyCommand>([
  ['del', { takes: 'keys', onSplit: remove }],
  ['unlink', { takes: 'keys', onSplit: remove }],
  ['exists', { takes: 'keys', onSplit: async (it) => Number(await exists(it)) }],
  ['type', { takes: 'nothing', onSplit: async (it) => ((await exists(it)) ? it.parts.kind : 'none') }],
  ['ttl', { takes: 'nothing', onSplit: ttl(1000) }],
  ['pttl', { takes: 'nothing', onSplit: ttl(1) }],
  ['persist', { takes: 'nothing', onSplit: persist }],
  ['expire', { takes: 'time', onSplit: expire(1000, 'now') }],
  ['pexpire', { takes: 'time', onSplit: expire(1, 'now') }],
  ['expireat', { takes: 'time', onSplit: expire(1000, 'epoch') }],
  ['pexpireat', { takes: 'time', onSplit: expire(1, 'epoch') }],
])

/** Runs one of `KEY_COMMANDS` on a key of any type. Undefined if it is split, and this form is not translated. */
export async function onWholeKey(
  marker: Marker,
  open: (kind: Kind) => Collection,
  name: string,
  args: readonly Argument[],
): Promise<Answer | undefined> {
  let reply: unknown
  while (reply === undefined) {
    ;[reply] = (await marker.sender.eval(IF_PLAIN, marker.keys, [name, ...args])) as unknown[]
    const layout = reply === undefined && (await marker.read()).layout
    if (!layout) continue
    reply = await KEY_COMMANDS.get(name)?.onSplit(open(layout.type), args)
    if (reply === undefined) return undefined
  }
  return name === 'type' ? { raw: Buffer.from(String(reply)), strings: 'status' } : { raw: Number(reply) }
}
