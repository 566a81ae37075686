import { describe, expect, test } from 'vitest'
import { opener, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()
const near = (value) => expect.toSatisfy((seen) => Math.abs(seen - value) <= value / 10, `near ${value}`)
/** Leaves rate as the only way to be hot. */
const BY_RATE = { hot: { share: '100%' } }

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('a key is reported with its rates, size, latency, node and share', async () => {
    const { redis, sink, clock, drive, events } = await open()
    const value = 'x'.repeat(100)
    await redis.set('item:1', value)
    await drive(500, 3, (n) => {
      if (n % 10 < 4) return redis.get('item:1')
      return n % 10 === 4 ? redis.set('item:1', value) : redis.get(`other:${n}`)
    })
    expect(sink.hotKeys()).toHaveLength(100)
    expect(sink.hotKeys()[0]).toMatchObject({
      key: 'item:1',
      hot: true,
      kind: 'read-hot',
      reason: 'rate',
      template: 'item:{id}',
      readsPerSec: near(200),
      writesPerSec: near(50),
      bytesPerSec: near(25_000),
      node: `${server.host}:${server.port}`,
      nodeShare: near(0.5),
      valueBytes: near(100),
    })
    expect(events.hot).toMatchObject([{ key: 'item:1' }])
    expect(sink.templates().find((row) => row.template === 'other:{id}').readsPerSec).toEqual(near(250))

    clock.advance(40_000)
    const slow = redis.get('slow')
    clock.jump(7)
    await slow
    expect(sink.hotKeys()).toMatchObject([{ key: 'slow', latencyMs: 7 }])
  })

  test('a key below the rate is hot by its share of the node, unless that share is small', async () => {
    const { redis, drive, report } = await open({ hot: { perSecond: 10_000 } })
    await drive(1000, 2, (n) => redis.get(n % 5 === 0 ? 'large' : n % 15 === 1 ? 'small' : `other:${n}`))
    expect(report('large')).toMatchObject({ hot: true, reason: 'share' })
    expect(report('small')).toMatchObject({ hot: false, kind: 'normal', readsPerSec: near(67) })
  })

  test('read-hot, write-hot, big, and big-and-hot by bandwidth are told apart', async () => {
    const { redis, sink, drive, events } = await open({
      hot: { bytesPerSecond: '1MB' },
      big: { elements: 50 },
    })
    await server.call('mset', 'blob', 'x'.repeat(200_000), 'busy-blob', 'x'.repeat(200_000))
    await server.call('rpush', 'long', ...Array(60).keys())
    await Promise.all([redis.get('blob'), redis.lrange('long', 0, -1)])
    await drive(200, 2, (n) =>
      Promise.all([redis.get('page'), redis.incr('counter'), n % 20 === 0 && redis.get('busy-blob')]),
    )
    expect(Object.fromEntries(sink.hotKeys().map(({ key, kind }) => [key, kind]))).toEqual({
      page: 'read-hot',
      counter: 'write-hot',
      'busy-blob': 'big-and-hot',
      blob: 'big',
      long: 'big',
    })
    expect(events.hot.find(({ key }) => key === 'busy-blob').reason).toBe('bandwidth')
    expect(events.big.map(({ key }) => key)).toEqual(['blob', 'long', 'busy-blob'])
    expect(sink.bigKeys()).toMatchObject([{ valueBytes: 200_000 }, { valueBytes: 200_000 }, { elements: 60 }])
  })

  test('a key turns hot at the threshold, and cools only after coolAfter under half of it', async () => {
    const { redis, drive, events } = await open(BY_RATE)
    const run = async (perSecond, seconds) => {
      await drive(perSecond, seconds, () => Promise.all([redis.get('k'), redis.get(`other:${perSecond}`)]))
      return [events.hot, events.cool].map((list) => list.filter(({ key }) => key === 'k').length)
    }
    expect(await run(70, 3)).toEqual([0, 0])
    expect(await run(150, 1)).toEqual([1, 0])
    expect(await run(70, 7)).toEqual([1, 0])
    expect(await run(10, 3)).toEqual([1, 0])
    expect(await run(10, 4)).toEqual([1, 1])
  })

  test('the hottest members are named on request, and nowhere else', async () => {
    const { redis, sink, events } = await open()
    await times(2000, (n) => redis.hget('h', n % 2 ? 'favourite' : `field${n}`))
    await times(2000, (n) => redis.zincrby('z', 1, n % 2 ? 'favourite' : `player${n}`))
    for (const key of ['h', 'z']) {
      expect(sink.hotMembers(key)[0]).toEqual({ member: 'favourite', share: expect.closeTo(0.5, 0.8) })
    }
    expect(sink.hotMembers('unknown')).toEqual([])
    expect(JSON.stringify([sink.hotKeys(), sink.templates(), sink.stats(), events])).not.toContain(
      'favourite',
    )
  })

  test('commands are counted once, however they are sent', async () => {
    const { redis, sink } = await open()
    await redis.pipeline().get('a').set('a', 1).exec()
    await redis.multi().get('a').incr('a').exec()
    await Promise.all([redis.mget('a', 'b'), redis.eval('return 1', 1, 'a'), redis.ping()])
    expect(sink.stats()).toMatchObject({ reads: 4, writes: 3, redisReads: 4 })
  })

  test('a declared template wins over the inferred one', async () => {
    const { redis, sink } = await open({ templates: ['user:{who}:cart'] })
    for (const key of ['user:ann:cart', 'user:bob:cart', 'user:7:profile']) await redis.get(key)
    expect(sink.templates().map(({ template }) => template)).toEqual(['user:{who}:cart', 'user:{id}:profile'])
  })
})
