import type { Cluster, Redis } from 'ioredis'
import { connectIoredis, type Endpoint, type Sink } from '../load/contenders.ts'
import { Driver, type Workload } from '../load/drivers.ts'

export interface TalliesOptions {
  endpoint: Endpoint
  structure: 'counter' | 'stock' | 'leaderboard'
  /** `plain` is one ordinary key, with no sink attached. */
  form: 'plain' | 'heatsink' | 'ranges'
  autopipelined?: boolean
  /** On a leaderboard. */
  members?: number
}

interface Tally extends Workload {
  /** How many calls Redis has counted, where it counts them. */
  counted?(): Promise<number>
}

export type Task = 'increment' | 'take' | 'soldOut' | 'top' | 'rank' | 'page'
type Tallies = Partial<Record<Task, Tally>>
type Client = Redis | Cluster
type Board = ReturnType<Sink['leaderboard']>

const UNITS = 1e9
const RANGES = [250_000, 500_000, 750_000]
// The same idempotency as `take`: an order that won is told so again, and takes nothing more.
const TAKE = `
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return 1 end
if tonumber(redis.call('HGET', KEYS[1], 'left')) < tonumber(ARGV[2]) then return 0 end
redis.call('HINCRBY', KEYS[1], 'left', -ARGV[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 1`

function counter(redis: Client, sink: Sink | undefined, key: string): Tally {
  const handle = sink?.counter(key)
  return {
    call: handle ? () => handle.increment() : () => redis.incr(key),
    isRight: () => true,
    counted: async () => Number(await (handle ? handle.get() : redis.get(key))),
  }
}

async function stock(redis: Client, sink: Sink | undefined, key: string, units: number): Promise<Tally> {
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

/** The reads expect member n at rank n, so `increment` runs last. */
async function leaderboard(
  redis: Client,
  board: Board | undefined,
  key: string,
  members: number,
): Promise<Tallies> {
  const scoreOf = (n: number) => ((members - n) * 1e6) / members
  for (let first = 0; first < members; first += 5000) {
    const some = Array.from({ length: Math.min(5000, members - first) }, (_, n) => first + n)
    if (board) await Promise.all(some.map((n) => board.set(`m${n}`, scoreOf(n))))
    else await redis.zadd(key, ...some.flatMap((n) => [scoreOf(n), `m${n}`]))
  }
  const pick = (index: number) => (index * 7919) % members
  const page = (offset: number): Tally => ({
    call: () => (board ? board.page(offset, 10) : redis.zrevrange(key, offset, offset + 9, 'WITHSCORES')),
    isRight: (reply) => JSON.stringify(reply).includes(`"m${offset + 9}"`),
  })
  return {
    top: page(0),
    page: page(members / 2),
    rank: {
      call: (index) => (board ? board.rank(`m${pick(index)}`) : redis.zrevrank(key, `m${pick(index)}`)),
      isRight: (reply, index) => reply === pick(index),
    },
    increment: {
      call: (index) =>
        board ? board.increment(`m${pick(index)}`) : redis.zincrby(key, 1, `m${pick(index)}`),
      isRight: (reply, index) => Number(reply) > scoreOf(pick(index)),
    },
  }
}

async function prepare({
  endpoint,
  structure,
  form,
  autopipelined,
  members = 0,
}: TalliesOptions): Promise<Tallies> {
  const redis = await connectIoredis(endpoint, autopipelined)
  const sink = form === 'plain' ? undefined : (await import('redis-heatsink')).attach(redis)
  const key = `tallies:${process.pid}`
  if (structure === 'counter') return { increment: counter(redis, sink, key) }
  if (structure === 'stock')
    return {
      take: await stock(redis, sink, key, UNITS),
      soldOut: await stock(redis, sink, `${key}:empty`, 0),
    }
  return leaderboard(redis, sink?.leaderboard(key, form === 'ranges' ? { ranges: RANGES } : {}), key, members)
}

export async function start(options: TalliesOptions) {
  const tallies = Object.entries(await prepare(options))
  const runs = new Map(tallies.map(([task, tally]) => [task, { tally, driver: new Driver(tally), calls: 0 }]))
  return {
    /** Throws unless Redis afterwards holds exactly what all calls so far should have left. */
    async saturate(task: Task, ms: number, callers: number) {
      const run = runs.get(task)
      if (!run) throw new Error(`A ${options.structure} has no task ${task}`)
      const outcome = await run.driver.saturate(ms, callers)
      run.calls += outcome.calls
      const counted = (await run.tally.counted?.()) ?? run.calls
      if (counted !== run.calls) throw new Error(`Redis counted ${counted} of ${run.calls} calls`)
      return outcome
    },
  }
}
