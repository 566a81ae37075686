import { connectIoredis, type Endpoint, type Sink } from '../load/contenders.ts'
import { Driver } from '../load/drivers.ts'
import { type Client, counter, stock, type Tally } from '../load/tallies.ts'

export interface TalliesOptions {
  endpoint: Endpoint
  structure: 'counter' | 'stock' | 'leaderboard'
  /** `plain` is one ordinary key, with no sink attached. */
  form: 'plain' | 'heatsink' | 'ranges'
  autopipelined?: boolean
  /** On a leaderboard. */
  members?: number
}

export type Task = 'increment' | 'take' | 'soldOut' | 'top' | 'rank' | 'page'
type Tallies = Partial<Record<Task, Tally>>
type Board = ReturnType<Sink['leaderboard']>

const UNITS = 1e9
const RANGES = [250_000, 500_000, 750_000]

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
