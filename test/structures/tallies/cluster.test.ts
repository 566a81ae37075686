import { expect, it } from 'vitest'
import { slotOf } from '../../../src/redis/slots.ts'
import { clientSender } from '../../../src/structures/split/client-sender.ts'
import { split } from '../../../src/structures/split/splitter.ts'
import { times } from '../../support/attached.ts'
import { seededRandom } from '../../support/clock.ts'
import { until } from '../../support/until.ts'
import { clusterForFile, collect, standingsOf } from './stage.ts'

const { cluster, keys, open, everyNode, underFaults } = await clusterForFile()
const WORKERS = 12

/** Three processes, the last with automatic pipelines. */
const openApps = () => times(3, (n) => open(n, { enableAutoPipelining: n === 2 }))

it('puts the buckets on distinct primaries, whatever braces the name has', async () => {
  const { sink } = await open(0, { keyPrefix: 'app:' })
  await sink.counter('{views}').increment()
  await sink.stock('sale}{', { buckets: 6 }).add(6)
  const perNode = async (pattern: string) => (await everyNode('keys', pattern)).map((keys) => keys.length)
  expect(await perNode('app:heatsink:{*:counter:*')).toEqual([1, 1, 1])
  expect(await perNode('app:heatsink:{*:stock:*')).toEqual([2, 2, 2])
})

it('counts as INCRBY does, under faults', async () => {
  const apps = await openApps()
  const random = seededRandom(1)
  const amounts: number[] = []
  await underFaults(random, WORKERS, async (worker) => {
    const by = Math.floor(random() * 100) - 30
    await apps[worker % 3].sink.counter('views').increment(by)
    amounts.push(by)
  })
  // The model is filled afterwards, since a plain key would count its resends twice.
  const model = await cluster.primaryOf('model')
  await Promise.all(amounts.map((by) => model.call('incrby', 'model', by)))
  expect(await apps[0].sink.counter('views').get()).toBe(Number(await model.call('get', 'model')))
})

it('sells as one number would, under faults', async () => {
  const stocks = (await openApps()).map(({ sink }) => sink.stock('sale', { buckets: 6 }))
  const random = seededRandom(2)
  const held = new Map<string, number>()
  // A call counts towards one bound when it starts, and towards the other when it ends.
  const supplied = { started: 0, ended: 0 }
  const taken = { started: 0, ended: 0 }
  const supply = async (units: number, call: () => Promise<unknown>) => {
    supplied.started += units
    await call()
    supplied.ended += units
  }
  let orders = 0
  let refusals = 0
  await supply(20, () => stocks[0].add(20))
  await underFaults(random, WORKERS, async (worker) => {
    const [stock, other] = [stocks[worker % 3], stocks[(worker + 1) % 3]]
    const units = 1 + Math.floor(random() * 4)
    if (random() < 0.15) return supply(2 * units, () => stock.add(2 * units))
    const id = `order${orders++}`
    const surely = supplied.ended
    taken.started += units
    if (!(await stock.take(id, units))) {
      taken.started -= units
      refusals++
      return expect(surely - taken.started).toBeLessThan(units)
    }
    taken.ended += units
    expect(taken.ended).toBeLessThanOrEqual(supplied.started)
    expect(await other.take(id, units)).toBe(true)
    if (random() < 0.8) return held.set(id, units)
    await supply(units, async () => expect(await other.release(id)).toBe(units))
  })
  const ledger = (await collect(stocks[0].ledger())).filter(({ state }) => state === 'taken')
  expect(new Map(ledger.map(({ id, units }) => [id, units]))).toEqual(held)
  expect(refusals).toBeGreaterThan(0)
  const left = supplied.ended - taken.ended
  expect(await stocks[1].remaining()).toBe(left)
  expect(await stocks[1].take('too many', left + 1)).toBe(false)
  expect(await stocks[2].add(1).then(() => stocks[1].take('the rest', left + 1))).toBe(true)
})

it.each([{ buckets: 6 }, { ranges: [-10, 0, 10] }])(
  'ranks as a sorted set does with %j, under faults',
  async (form) => {
    const apps = await openApps()
    const boards = apps.map(({ sink }) => sink.leaderboard('board', form))
    const random = seededRandom(3)
    const stars = ['ann', 'bob', 'cy', 'di']
    const log: [string, ...(string | number)[]][] = stars.map((star) => ['zadd', 'model', 0, star])
    await Promise.all(stars.map((star) => boards[0].set(star, 0)))
    await underFaults(random, WORKERS, async (worker) => {
      const board = boards[worker % 3]
      const [choice, value] = [random(), Math.floor(random() * 41) - 20]
      // Only increments commute, so the other writes go to members that one worker owns.
      const [star, own] = [stars[Math.floor(random() * 4)], `${worker}:${Math.floor(random() * 3)}`]
      if (choice < 0.5)
        await board.increment(star, value).then(() => log.push(['zincrby', 'model', value, star]))
      else if (choice < 0.7) await board.set(own, value).then(() => log.push(['zadd', 'model', value, own]))
      else if (choice < 0.8) await board.remove(own).then(() => log.push(['zrem', 'model', own]))
      else {
        const members = (await board.top(100)).map(({ member }) => member)
        expect(members.filter((member) => stars.includes(member)).sort()).toEqual(stars)
        expect(new Set(members).size).toBe(members.length)
      }
    })
    const node = await cluster.primaryOf('model')
    await Promise.all(log.map((command) => node.call(...command)))
    const model = await standingsOf(apps[0].redis, 'model')
    expect(await boards[1].top(100)).toEqual(model)
    expect(await Promise.all(model.map(({ member }) => boards[2].standing(member)))).toEqual(model)
  },
)

it('serves a sorted set before, while and after it is split, and after that is reversed', async () => {
  const [{ sink, redis }, tool] = await openApps()
  const scored = Array.from({ length: 2000 }, (_, n) => [n % 50, `m${n}`]).flat()
  await Promise.all(['board', 'model'].map((key) => redis.zadd(key, ...scored)))
  const board = sink.leaderboard('board')
  const random = seededRandom(4)
  for (const buckets of [4, 7, null]) {
    let moving = true
    const moved = split(clientSender(tool.redis), 'board', { buckets }).finally(() => {
      moving = false
    })
    do {
      const [member, gone] = [random(), random()].map((share) => `m${Math.floor(share * 2000)}`)
      await Promise.all([board.remove(gone), redis.zrem('model', gone)])
      expect(await board.increment(member, 7)).toBe(Number(await redis.zincrby('model', 7, member)))
      expect(await board.rank(member)).toBe(await redis.zrevrank('model', member))
    } while (moving)
    await moved
    expect(await redis.type('board')).toBe(buckets ? 'string' : 'zset')
    expect(await board.top(2000)).toEqual(await standingsOf(redis, 'model'))
  }
})

it('moves the last member out of a range while its slot migrates', async () => {
  const board = (await open()).sink.leaderboard('board', { ranges: [10] })
  // Its home is the other bucket, so the write gets as far as the sorted set.
  await board.set('a', 5)
  const [scores] = await keys('*:0:scores')
  const owner = await cluster.primaryOf(scores)
  const move = await cluster.beginMove(
    slotOf(scores),
    cluster.nodes.find((node) => node !== owner),
  )
  await owner.call('config', 'resetstat')
  const crossed = board.set('a', 15)
  await until(async () => Object.keys(await owner.info('errorstats')).length > 0)
  await Promise.all([move.finish(), crossed])
  expect(await board.top(5)).toEqual([{ member: 'a', score: 15, rank: 0 }])
})

it('never caps an existing sorted set, and keeps a cap through a split', async () => {
  const { sink, redis } = await open()
  await redis.zadd('plain', 1, 'a', 2, 'b')
  await expect(sink.leaderboard('plain', { cap: 1 }).set('c', 3)).rejects.toThrow(/cap: none/)
  expect(await redis.zcard('plain')).toBe(2)

  const board = sink.leaderboard('capped', { cap: 2 })
  await times(9, (n) => board.set(n, n))
  await split(clientSender(redis), 'capped', { buckets: 3 })
  await expect(split(clientSender(redis), 'capped', { buckets: null })).rejects.toThrow(/with a cap/)
  expect((await board.top(9)).map(({ score }) => score)).toEqual([8, 7])
})
