import { describe, expect, test } from 'vitest'
import { attach } from '../../../src/index.ts'
import { attachCopies, copiesRule } from '../../copies/scene.ts'
import { toolOf } from '../../structures/buckets/stage.ts'
import { CACHE_ALL, sentDuring, serverForFile, times } from '../../support/attached.ts'
import { nodeRedises, opened } from '../../support/node-redis.ts'
import { outcome, scenesForFile } from './scene.ts'

const [scenes, other] = await Promise.all([scenesForFile(), serverForFile()])
const ruled = (rule) => ({ rules: [{ match: 'r:*', ...rule }] })
const K = 'r:{t}'
const FREE = 'free:{t}'

describe.each(scenes)('$name', (scene) => {
  const { kind, major, RESP, RESP_TYPES, create, open, direct, send, serverOf, borrow, where } = scene
  const dedicated = () => opened(scene.createClient({ RESP, socket: { host: other.host, port: other.port } }))

  test('warm, fetch and the structures work, also when attached before connecting', async () => {
    const redis = create(major > 5 ? { keyPrefix: 'app:' } : {})
    const prefix = major > 5 ? 'app:' : ''
    const sink = attach(redis, CACHE_ALL)
    await opened(redis)
    await direct('hset', `${prefix}h`, 'f', 'v')
    expect(await sink.warm(['h', ['hGet', 'h', 'f']])).toEqual({ loaded: 2, skipped: [] })
    expect([await redis.hGetAll('h'), await redis.hGet('h', 'f')]).toEqual([{ f: 'v' }, 'v'])
    expect(sink.stats().cachedReads).toBe(2)

    let loads = 0
    const fetch = () => sink.fetch('page', async () => ({ loads: ++loads }), { ttl: '1m' })
    expect(await times(20, fetch)).toEqual(Array(20).fill({ loads: 1 }))
    expect(await direct('get', `${prefix}page`)).toBe('{"loads":1}')
    await redis.del('page')
    expect(await fetch()).toEqual({ loads: 2 })

    const stock = sink.stock('stock', { buckets: 4 })
    await stock.add(5)
    expect((await times(8, (n) => stock.take(`order${n}`, 1))).filter(Boolean)).toHaveLength(5)
    const counter = sink.counter('views')
    await times(10, () => counter.increment(2))
    expect(await counter.get()).toBe(20)
    const hash = sink.hash('big', { buckets: 4 })
    await times(6, (n) => hash.set(`f${n}`, `v${n}`))
    expect(await hash.get('f3')).toBe('v3')
    const entries = []
    for await (const entry of hash.entries()) entries.push(entry)
    expect(entries).toHaveLength(6)
    const board = sink.leaderboard('board')
    await Promise.all([board.set('a', 1.5), board.set('b', 7)])
    expect(await board.top(2)).toMatchObject([
      { member: 'b', score: 7 },
      { member: 'a', score: 1.5 },
    ])
    await sink.close()
  })

  test('a limit refuses commands, pipelines and whole transactions', async () => {
    const { redis, clock } = await open(ruled({ limit: { perSecond: 2, burst: 2 } }))
    expect((await times(3, () => outcome(redis.incr(K)))).sort()).toEqual([1, 2, 'RATE_LIMITED'])
    expect(await outcome(redis.get(K))).toBe('RATE_LIMITED')
    expect(await outcome(redis.multi().incr(FREE).incr(K).exec())).toBe('RATE_LIMITED')
    expect(await outcome(borrow(redis, K, (connection) => connection.incr(K)))).toBe('RATE_LIMITED')
    expect(await direct('get', FREE)).toBe(null)
    expect(await outcome(redis.multi().incr(FREE).incr(K).execAsPipeline())).toBe('RATE_LIMITED')
    await expect.poll(() => direct('get', FREE)).toBe('1')
    clock.advance(1000)
    expect(await redis.multi().incr(FREE).incr(K).exec()).toEqual([2, 3])
  })

  test('a guard refuses a heavy read, also on the only connection, and unlinks', async () => {
    await direct('hset', K, 'a', 1, 'b', 2, 'c', 3)
    const { redis } = await open(ruled({ guard: { maxElements: 2, unlink: true } }), {}, { maximum: 1 })
    expect(await outcome(borrow(redis, K, (connection) => connection.hVals(K)))).toBe('GUARDED')
    expect(await outcome(redis.hGetAll(K))).toBe('GUARDED')
    expect(await redis.hGet(K, 'a')).toBe('1')
    const sent = await sentDuring(await serverOf(K), async () => {
      expect([await redis.del(K), await redis.multi().del(K).exec()]).toEqual([1, [0]])
    })
    expect([sent.unlink, sent.del]).toEqual([2, undefined])
  })

  test('errors open a breaker, and a degraded key gets its last value', async () => {
    const { redis, sink } = await open(ruled({ breaker: { minCalls: 3 }, staleIfError: '1m' }))
    await direct('set', 'r:known', 'v')
    await direct('rpush', K, 'x')
    expect(await redis.get('r:known')).toBe('v')
    await times(3, () => outcome(redis.incr(K)))
    expect(await outcome(redis.set(K, 'v'))).toBe('BREAKER_OPEN')
    sink.degrade('r:known')
    await direct('set', 'r:known', 'newer')
    expect(await redis.get('r:known')).toBe('v')
  })

  test('routed keys go to the dedicated client, by every way of sending', async () => {
    const { redis } = await open({ ...ruled({ livesOn: 'sale' }), dedicated: { sale: await dedicated() } })
    expect(await redis.incr(K)).toBe(1)
    expect(await send(redis, 'incr', K)).toBe(2)
    expect(await redis.multi().incr(K).get(K).exec()).toEqual([3, '3'])
    expect(await redis.multi().incr(K).set(FREE, 'v').execAsPipeline()).toEqual([4, 'OK'])
    expect(await borrow(redis, K, (connection) => connection.get(K))).toBe('4')
    expect(await outcome(redis.multi().incr(K).incr(FREE).exec())).toBe('ROUTE_REFUSED')
    expect(await outcome(borrow(redis, K, (connection) => connection.watch(K)))).toBe('ROUTE_REFUSED')
    expect([await other.call('keys', '*'), await direct('mget', K, FREE)]).toEqual([[K], [null, 'v']])
  })

  test('copies answer as the bare client does', async () => {
    await direct('zadd', 'z', 2.5, 'a')
    await direct('hset', 'h', 'f', 'v')
    const policy =
      kind === 'cluster'
        ? { rules: [copiesRule({ copies: 2 })] }
        : { rules: [copiesRule({ copies: 2, copiesOn: 'spare' })], dedicated: { spare: await dedicated() } }
    const { redis, copied } = attachCopies(await opened(create()), policy)
    expect(await copied(() => redis.zRangeWithScores('z', 0, -1))).toEqual([{ value: 'a', score: 2.5 }])
    expect(await copied(() => redis.hGetAll('h'))).toEqual({ f: 'v' })
    await redis.hSet('h', 'f', 'w')
    expect(await redis.hGetAll('h')).toEqual({ f: 'w' })
  })

  test('commands on a split key answer as they do on a plain one', async () => {
    const redis = await opened(create({}, { maximum: 1 }))
    const sink = attach(redis, ruled({ split: true }))
    const bytes = redis.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.DOUBLE]: String })
    const play = async (key) => [
      await redis.zAdd(key, { score: 0.1, value: 'b' }),
      await redis.zIncrBy(key, 2, 'a'),
      await redis.zmScore(key, ['a', 'none']),
      await bytes.zScore(key, 'b'),
      await bytes.type(key),
      await send(redis, 'ZSCORE', key, 'a'),
      await redis.multi().zScore(key, 'a').zCard(key).execAsPipeline(),
      await borrow(redis, key, (connection) => connection.zScore(key, 'b')),
    ]
    for (const key of [K, FREE]) await direct('zadd', key, 1, 'a')
    await (await toolOf(where)).split(K, 4)
    expect(await direct('type', K)).toBe('string')
    expect(await play(K)).toEqual(await play(FREE))
    expect(await outcome(redis.zRange(K, 0, -1))).toBe('LAYOUT_CONFLICT')
    await sink.close()
  })
})

test('a dedicated client must speak as the attached one does', async () => {
  const [resp3, resp2, older] = nodeRedises.map(({ createClient, RESP }) =>
    createClient({ RESP, url: other.url }),
  )
  for (const sale of [resp2, older, resp3.withTypeMapping({})])
    expect(() => attach(resp3, { dedicated: { sale } })).toThrow(/another client of the same major version/)
})
