import type { Redis } from 'ioredis'
import { toKey } from '../../redis/key.ts'
import type { Heat } from './heat.ts'
import { commandMeter, pause, type Round, type Sampler, SourceUnavailable } from './sampler.ts'

/*
 * Two commands share the name, and the reply to HOTKEYS GET tells them apart.
 * - Redis 8.6 tracks CPU time and network bytes in a session that a client starts. GET gives nil without one,
 *   and otherwise one map, inside an array.
 * - Valkey tracks all the time if `hotkeys-top-k` is above 0. GET gives one map of key, db and qps for each key
 *   of its last window, and an empty array both when it is off and when it saw nothing.
 */

/** The most that Redis accepts. */
const COUNT = 64

type Fields = Map<string, unknown>

function pairsOf(reply: unknown): [name: Buffer, value: unknown][] {
  const flat: unknown[] = Array.isArray(reply) ? reply : []
  return flat.flatMap((name, index) =>
    index % 2 === 0 && Buffer.isBuffer(name) ? [[name, flat[index + 1]] as [Buffer, unknown]] : [],
  )
}

async function get(redis: Redis): Promise<Fields[] | null> {
  const reply = await redis.callBuffer('hotkeys', 'get')
  if (!Array.isArray(reply)) return null
  // Redis documents its map without the array around it.
  const maps: unknown[] = Buffer.isBuffer(reply[0]) ? [reply] : reply
  return maps.map((map) => new Map(pairsOf(map).map(([name, value]) => [String(name), value])))
}

const numberIn = (fields: Fields | undefined, name: string) => Number(String(fields?.get(name))) || 0

export const hotkeysSampler: Sampler = async (round) => {
  const redis = await round.node.connection()
  const found = await get(redis)
  if (!found) return ownSession(round, redis)
  const [first] = found
  if (!first) throw new SourceUnavailable('it lists nothing: hotkeys-top-k is 0, or the node is idle')
  if (first.has('qps')) {
    await pause(round.ms, round.signal)
    return valkeyHeat(round, (await get(redis)) ?? [])
  }
  if (!first.has('tracking-active')) throw new SourceUnavailable('its reply is in an unknown form')
  if (!numberIn(first, 'tracking-active')) {
    throw new SourceUnavailable("it holds an earlier session's results, which HOTKEYS RESET would discard")
  }
  // Someone else's session is read as it stands, and left running.
  return readSession(round, redis)
}

async function ownSession(round: Round, redis: Redis): Promise<Heat> {
  // With a duration, tracking ends even if this process is killed.
  const seconds = Math.ceil(round.ms / 1000) + 1
  await redis.call('hotkeys', 'start', 'metrics', 2, 'cpu', 'net', 'count', COUNT, 'duration', seconds)
  try {
    return await readSession(round, redis)
  } finally {
    await redis.call('hotkeys', 'stop')
    await redis.call('hotkeys', 'reset')
  }
}

async function readSession({ node, ms, tally, signal }: Round, redis: Redis): Promise<Heat> {
  const commandRate = await commandMeter(node)
  await pause(ms, signal)
  const [session] = (await get(redis)) ?? []
  const seconds = Math.max(numberIn(session, 'collection-duration-ms'), 1) / 1000
  tally.accesses = (await commandRate()) ?? 1
  const byCpu = pairsOf(session?.get('by-cpu-time-us'))
  const byBytes = pairsOf(session?.get('by-net-bytes'))
  const total = numberIn(
    session,
    byCpu.length ? 'all-commands-all-slots-us' : 'net-bytes-all-commands-all-slots',
  )
  for (const [name, amount] of byCpu.length ? byCpu : byBytes) {
    tally.entry(toKey(name), undefined).accesses = Math.min(Number(amount) / total || 0, 1) * tally.accesses
  }
  for (const [name, bytes] of byBytes) tally.entry(toKey(name), undefined).bytes = Number(bytes) / seconds
  return tally.finish('redis-hotkeys', ms, 1)
}

async function valkeyHeat({ node, ms, tally }: Round, entries: Fields[]): Promise<Heat> {
  for (const entry of entries) {
    const name = entry.get('key')
    if (!Buffer.isBuffer(name)) continue
    tally.entry(toKey(name), numberIn(entry, 'db')).accesses = numberIn(entry, 'qps')
    tally.accesses += numberIn(entry, 'qps')
  }
  const commands = Number((await node.info('stats'))?.instantaneous_ops_per_sec)
  if (commands > tally.accesses) tally.accesses = commands
  return tally.finish('valkey-hotkeys', ms, 1)
}
