import { describe, expect, test } from 'vitest'
import { attach } from '../../src/index.ts'
import { attachForTest, CACHE_ALL, connect, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { outcome, setupsForFile } from './setups.ts'

const [setups, own] = await Promise.all([setupsForFile(), serverForFile()])
const K = 'sale:{t}'
const FREE = 'free:{t}'
const RULES = [{ match: 'sale:*', livesOn: 'sale' }]

describe.each(setups)('$name', ({ open, create, direct, Redis, clustered, autopipelined }) => {
  async function routed(rules = RULES, options = {}) {
    const sale = await connect(Redis, own)
    return { ...(await open({ rules, dedicated: { sale } }, options)), sale }
  }

  test('every way of sending a command reaches the dedicated Redis, in order', async () => {
    const { redis, sink } = await routed([{ match: 'app:sale:*', livesOn: 'sale' }], { keyPrefix: 'app:' })
    redis.defineCommand('bump', { numberOfKeys: 1, lua: `return redis.call('INCR', KEYS[1])` })
    const results = await Promise.all([
      redis.incr(K),
      redis.get(K),
      new Promise((resolve) => redis.incr(K, (_, value) => resolve(value))),
      redis.pipeline().incr(K).set(FREE, 'v').mget(K).exec(),
      redis.multi().incr(K).exec(),
      redis.bump(K),
    ])
    expect(results).toEqual([
      1,
      '1',
      2,
      [
        [null, 3],
        [null, 'OK'],
        [null, ['3']],
      ],
      [[null, 4]],
      5,
    ])
    sink.bypass()
    expect(await redis.incr(K)).toBe(6)
    expect(await own.call('keys', '*')).toEqual([`app:${K}`])
    expect(await direct('mget', `app:${K}`, `app:${FREE}`)).toEqual([null, 'v'])
  })

  test('commands that inspect a key follow it', async () => {
    const { redis } = await routed()
    await redis.set(K, 1)
    expect(await redis.object('ENCODING', K)).toBe('int')
  })

  test('a command or transaction that spans both is refused, and runs nowhere', async () => {
    const { redis, cached } = await routed([...RULES, ...CACHE_ALL.rules])
    await cached(() => redis.get(FREE))
    await expect(redis.mget(FREE, K)).rejects.toThrow(/cannot span two servers: "sale:\{t\}" lives on/)
    expect(await outcome(redis.mset(K, 1, FREE, 1))).toBe('ROUTE_REFUSED')
    expect(await outcome(redis.multi().incr(FREE).incr(K).exec())).toBe('ROUTE_REFUSED')
    if (!clustered && !autopipelined) {
      await redis.watch(K)
      const calls = [redis.multi({ pipeline: false }), redis.incr(FREE), redis.incr(K), redis.exec()]
      expect(await Promise.all(calls.map(outcome))).toEqual([
        'OK',
        'QUEUED',
        'ROUTE_REFUSED',
        'ROUTE_REFUSED',
      ])
    }
    expect([await own.call('dbsize'), await direct('exists', K, FREE)]).toEqual([0, 0])
  })

  test('WATCH works on a routed key', async () => {
    const { redis } = await routed()
    await redis.watch(K)
    await own.call('set', K, '5')
    expect(await redis.multi().incr(K).exec()).toBe(null)
    await redis.watch(K)
    expect(await outcome(redis.multi().incr(FREE).exec())).toBe('ROUTE_REFUSED')
    await redis.watch(K)
    expect(await redis.multi().incr(K).exec()).toEqual([[null, 6]])
  })

  test('a script that the client loads can be run on a routed key', async () => {
    const { redis } = await routed()
    await own.call('script', 'flush')
    const sha = await redis.script('LOAD', `return redis.call('INCR', KEYS[1])`)
    expect(await redis.evalsha(sha, 1, K)).toBe(1)
    expect(await own.call('get', K)).toBe('1')
  })

  test('SORT is routed by its keys and patterns, and nosort is neither', async () => {
    const { redis } = await routed()
    await redis.rpush(K, 2, 1)
    expect(await redis.sort(K, 'BY', 'nosort')).toEqual(['2', '1'])
    expect(await outcome(redis.sort(K, 'BY', `${FREE}*`))).toBe('ROUTE_REFUSED')
    expect(await outcome(redis.sort(K, 'BY', FREE, 'STORE', FREE))).toBe('ROUTE_REFUSED')
  })

  test.skipIf(clustered)('RESET ends a WATCH on a routed key', async () => {
    const { redis } = await routed()
    await redis.watch(K)
    await redis.reset()
    await own.call('set', K, '5')
    expect(await redis.multi().incr(FREE).exec()).toEqual([[null, 1]])
    expect(await redis.multi().incr(K).exec()).toEqual([[null, 6]])
  })

  test('a route that would hide keys is refused, and other keys go on working', async () => {
    await direct('set', 'sale[1]:old', 'v')
    const { redis, sink, events } = await routed([{ match: 'sale\\[1\\]:*', livesOn: 'sale' }])
    expect(await outcome(redis.set('sale[1]:new', 'v'))).toBe('ROUTE_REFUSED')
    await expect(sink.ready()).rejects.toThrow(/would hide "sale\[1\]:old"/)
    expect(events.warning).toMatchObject([{ code: 'route-refused' }])
    expect(await redis.set(FREE, 'v')).toBe('OK')
    expect(await own.call('dbsize')).toBe(0)
  })

  test('routes work before the client has connected, and cannot change', async () => {
    const dedicated = { sale: await connect(Redis, own) }
    const { redis, sink } = attachForTest(create(), { rules: RULES, dedicated })
    expect(await Promise.all([redis.incr(K), sink.ready()])).toEqual([1, undefined])
    expect(await own.call('get', K)).toBe('1')
    expect(() => sink.setPolicy({})).toThrow(/livesOn cannot change while running/)
  })

  test('a sink on the dedicated client protects the routed keys', async () => {
    const { redis, sale } = await routed()
    const { cached } = attachForTest(sale, CACHE_ALL)
    await redis.set(K, 'old')
    expect(await cached(() => redis.get(K))).toBe('old')
    expect(await times(2, (n) => (n ? redis.get(K) : redis.set(K, 'new')))).toEqual(['OK', 'new'])
  })

  test('a routed key is fetched through the sink of the dedicated client', async () => {
    const { redis, sink: shared, sale } = await routed()
    await expect(shared.fetch(K, () => 0, { ttl: '1m' })).rejects.toThrow(/attach\(\) the dedicated client/)
    const { sink } = attachForTest(sale)
    let loads = 0
    const fetch = () => sink.fetch(K, () => ++loads, { ttl: '1m' })
    expect([await fetch(), await fetch(), await own.call('get', K)]).toEqual([1, 1, '1'])
    await redis.del(K)
    expect(await fetch()).toBe(2)
    expect(await direct('exists', K)).toBe(0)
  })

  test('a dedicated Redis may be a Cluster', async () => {
    const { redis } = attachForTest(await connect(Redis, own), {
      rules: RULES,
      dedicated: { sale: create() },
    })
    expect(await redis.multi().incr(K).exec()).toEqual([[null, 1]])
    expect(await Promise.all([redis.incr(K), redis.get(K)])).toEqual([2, '2'])
    expect(await direct('get', K)).toBe('2')
    const sha = await redis.script('LOAD', `return 'loaded ${Math.random()}'`)
    for (const tag of 'abc') expect(await redis.evalsha(sha, 1, `sale:{${tag}}`)).toMatch(/^loaded/)
  })
})

test('mistakes in the set-up are named', async () => {
  const [redis, same, older] = await Promise.all([0, 0, 1].map((n) => connect(clients[n].Redis, own)))
  expect(() => attach(redis, { rules: RULES })).toThrow(/livesOn names an unknown Redis/)
  expect(() => attach(redis, { dedicated: same })).toThrow(/give each client a name/)
  for (const sale of [redis, older, 'redis://sale']) {
    expect(() => attach(redis, { dedicated: { sale } })).toThrow(/must be another client/)
  }
})
