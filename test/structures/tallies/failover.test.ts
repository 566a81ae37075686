import { Cluster, Redis } from 'ioredis'
import { expect, it, onTestFinished } from 'vitest'
import { attachForTest, opener, ready, serverForFile, times } from '../../support/attached.ts'
import { startCluster } from '../../support/servers.ts'
import { until } from '../../support/until.ts'
import { collect } from './stage.ts'

const server = await serverForFile()
const open = opener(Redis, server)

/** Gives a function that takes these keys back to now, as promoting a replica that lags would. */
async function snapshot(redis, pattern: string) {
  const keys: string[] = await redis.keys(pattern)
  expect(keys).not.toEqual([])
  const dumps = await Promise.all(keys.map((key) => redis.dumpBuffer(key)))
  return () => Promise.all(keys.map((key, at) => redis.restore(key, 0, dumps[at], 'REPLACE')))
}

const winners = async (stock, from: number) =>
  (await times(200, (n) => stock.take(from + n))).filter(Boolean).length

it.each([0, 1, 2, 3])('sells a repeated delivery once after bucket %i went back in time', async (bucket) => {
  const { sink, redis } = await open()
  const stock = sink.stock('sale', { buckets: 4 })
  await stock.add(0)
  const goBack = await snapshot(redis, `*}:stock:sale:${bucket}`)
  await stock.add(40, { id: 'opening' })
  await goBack()
  await stock.add(40, { id: 'opening' })
  expect(await winners(stock, 0)).toBe(40)
  expect(await stock.totals()).toEqual({ added: 40, sold: 40, remaining: 0 })
})

it('lifts a ceiling that a failover brought back', async () => {
  const { sink, redis } = await open()
  const stock = sink.stock('sale', { buckets: 2 })
  await stock.add(1)
  expect(await winners(stock, 0)).toBe(1)
  await stock.add(1)
  for (const key of await redis.keys('*}:stock:sale:*')) await redis.hset(key, 'ceiling', 0)
  expect(await stock.remaining()).toBe(1)
  expect(await redis.hget((await redis.keys('*}:stock:sale:0'))[0], 'ceiling')).toBeNull()
  expect(await winners(stock, 1000)).toBe(1)
})

it('ranks what is written after a home bucket lost journal entries', async () => {
  const { sink, redis } = await open()
  const board = sink.leaderboard('board', { ranges: [10] })
  await board.set('ann', 1)
  const goBack = await snapshot(redis, '*}:leaderboard:board:0')
  for (const score of [20, 21, 22]) await times(8, (n) => board.set(n, score))
  await goBack()
  // A failover takes longer than a tick of the clock.
  const then = Date.now()
  await until(() => Date.now() > then + 1)
  await times(8, (n) => board.set(n, 50))
  expect((await board.top(8)).map(({ score }) => score)).toEqual(Array(8).fill(50))
})

it('carries every structure through the death of a primary', async () => {
  const cluster = await startCluster({ replicas: 1 })
  onTestFinished(() => cluster.stop())
  const client = new Cluster(cluster.seeds, { maxRedirections: 500 })
  client.on('error', () => {})
  const { sink } = attachForTest(await ready(client))
  const [counter, stock, list] = [sink.counter('c'), sink.stock('s'), sink.list('l', { keep: 5 })]
  const [hash, set] = [sink.hash('h', { buckets: 6 }), sink.set('e', { buckets: 6 })]
  const boards = [sink.leaderboard('m'), sink.leaderboard('r', { ranges: [10, 20] })]
  const document = sink.document('d', { parts: { n: {} } })
  const write = (n: number) =>
    Promise.all([
      counter.increment(),
      stock.take(n),
      list.push(`${n}`),
      hash.increment('f'),
      set.add(n),
      document.set({ n }),
      ...boards.map((board) => board.increment('ann', 8)),
    ])
  await stock.add(2)
  await write(1)
  const primary = await cluster.primaryOf('m')
  const written = Number((await primary.info('replication')).master_repl_offset)
  const replica = (await cluster.serversOf(await primary.call<number>('cluster', 'keyslot', 'm')))[1]
  await until(async () => {
    const { master_link_status, master_repl_offset } = await replica.info('replication')
    return master_link_status === 'up' && Number(master_repl_offset) >= written
  })
  await primary.kill()
  await Promise.all([write(2), cluster.failover(primary)])
  await write(3)
  expect([await counter.get(), await hash.get('f'), await set.size()]).toEqual([3, '3', 3])
  expect([await collect(list.items()), await document.read()]).toEqual([['3', '2', '1'], { n: 3 }])
  expect(await stock.totals()).toEqual({ added: 2, sold: 2, remaining: 0 })
  for (const board of boards) expect(await board.top(2)).toEqual([{ member: 'ann', score: 24, rank: 0 }])
})
