import type { Cluster, Redis } from 'ioredis'
import type { Sink } from './contenders.ts'
import type { Workload } from './drivers.ts'

export type Client = Redis | Cluster

export interface Tally extends Workload {
  /** How many calls Redis has counted, where it counts them. */
  counted?(): Promise<number>
}

// The same idempotency as `take`: an order that won is told so again, and takes nothing more.
const TAKE = `
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return 1 end
if tonumber(redis.call('HGET', KEYS[1], 'left')) < tonumber(ARGV[2]) then return 0 end
redis.call('HINCRBY', KEYS[1], 'left', -ARGV[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 1`

export function counter(redis: Client, sink: Sink | undefined, key: string): Tally {
  const handle = sink?.counter(key)
  return {
    call: handle ? () => handle.increment() : () => redis.incr(key),
    isRight: () => true,
    counted: async () => Number(await (handle ? handle.get() : redis.get(key))),
  }
}

export async function stock(
  redis: Client,
  sink: Sink | undefined,
  key: string,
  units: number,
): Promise<Tally> {
  const handle = sink?.stock(key, { buckets: 16 })
  await (handle ? handle.add(units) : redis.hset(key, 'left', units))
  redis.defineCommand('take', { numberOfKeys: 1, lua: TAKE })
  const plain = redis as Client & { take(key: string, order: string, units: number): Promise<number> }
  const remaining = async () => Number(await (handle ? handle.remaining() : redis.hget(key, 'left')))
  return {
    call: handle
      ? (index) => handle.take(`order:${index}`, 1)
      : (index) => plain.take(key, `order:${index}`, 1),
    isRight: (reply) => Boolean(reply) === units > 0,
    ...(units > 0 && { counted: async () => units - (await remaining()) }),
  }
}
