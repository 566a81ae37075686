import { describe, expect, onTestFinished, test } from 'vitest'
import {
  attachForTest,
  CACHE_ALL,
  connect,
  opener,
  SHARE_ALL,
  sentDuring,
  serverForFile,
  times,
} from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()
const viaCallback = (call) => new Promise((resolve) => call((...outcome) => resolve(outcome)))

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  describe.each([{ enableAutoPipelining: false }, { enableAutoPipelining: true }])('%o', (options) => {
    test('keyPrefix: rules and reports use the stored name, and it is applied once', async () => {
      const policy = { rules: [{ match: 'app:item:*', maxStale: '10s' }] }
      const { redis, sink, cached } = await open(policy, { ...options, keyPrefix: 'app:' })
      await server.call('mset', 'app:item:1', 'right', 'item:1', 'bare', 'app:app:item:1', 'twice')
      expect(new Set(await times(100, () => redis.get('item:1')))).toEqual(new Set(['right']))
      expect(await cached(() => redis.get('item:1'))).toBe('right')
      expect(sink.hotKeys()[0]).toMatchObject({ key: 'app:item:1', cache: 'cached' })
      expect(await redis.get('app:item:1')).toBe('twice')
      expect(await cached(() => redis.mget('item:1', 'app:item:1'))).toEqual(['right', 'twice'])
      await server.call('set', 'app:item:1', 'outside')
      await expect.poll(() => redis.get('item:1')).toBe('outside')
    })

    test('a client reads its own writes without awaiting them', async () => {
      const { redis, cached } = await open(CACHE_ALL, options)
      await cached(() => redis.get('k'))
      const replies = await times(7, (n) => (n % 2 ? redis.incr('k') : redis.get('k')))
      expect(replies).toEqual([null, 1, '1', 2, '2', 3, '3'])
    })

    test('callbacks get shared reads, cached reads and errors', async () => {
      const { redis, sink, cached } = await open(CACHE_ALL, options)
      await redis.set('k', 'v')
      const get = () => viaCallback((done) => redis.get('k', done))
      expect(await times(10, get)).toEqual(Array(10).fill([null, 'v']))
      expect(sink.stats().sharedReads).toBeGreaterThan(0)
      expect(await cached(get)).toEqual([null, 'v'])
      const [error] = await viaCallback((done) => redis.hgetall('k', done))
      expect(error.message).toMatch(/^WRONGTYPE/)
    })

    test('a custom command is never shared, and evicts its keys', async () => {
      const { redis, cached } = await open(CACHE_ALL, { ...options, keyPrefix: 'app:' })
      redis.defineCommand('bump', { numberOfKeys: 1, lua: `return redis.call('incr', KEYS[1])` })
      await cached(() => redis.get('n'))
      const replies = await times(4, (n) => (n < 3 ? redis.bump('n') : redis.get('n')))
      expect(replies).toEqual([1, 2, 3, '3'])
    })

    test('binary keys that decode to the same text stay apart', async () => {
      const { redis, sink, cached } = await open(CACHE_ALL, options)
      const keys = [Buffer.from([0x6b, 0xff]), Buffer.from([0x6b, 0xfe]), 'k\ufffd']
      for (const [n, key] of keys.entries()) await server.call('set', key, Buffer.from([0x80 + n]))
      for (const [n, key] of keys.entries()) {
        expect(await cached(() => redis.getBuffer(key))).toEqual(Buffer.from([0x80 + n]))
      }
      expect(
        sink
          .hotKeys()
          .map(({ key }) => key)
          .sort(),
      ).toEqual(['"k\\xfe"', '"k\\xff"', 'k\ufffd'])
      await server.call('set', keys[0], 'outside')
      await expect.poll(() => redis.get(keys[0])).toBe('outside')
    })
  })

  test('each db keeps its own value, by option and after SELECT', async () => {
    const [zero, three] = [await open(CACHE_ALL), await open(CACHE_ALL, { db: 3 })]
    await zero.redis.set('k', 'zero')
    await three.redis.set('k', 'three')
    expect(await zero.cached(() => zero.redis.get('k'))).toBe('zero')
    expect(await three.cached(() => three.redis.get('k'))).toBe('three')
    await (await connect(Redis, server, { db: 3 })).set('k', 'outside')
    await expect.poll(() => three.redis.get('k')).toBe('outside')
    await zero.cached(() => zero.redis.get('k'))
    expect(await Promise.all([zero.redis.select(3), zero.redis.get('k')])).toEqual(['OK', 'outside'])
    expect(await zero.cached(() => zero.redis.get('k'))).toBe('outside')
  })

  test('lazyConnect: nothing connects until the first command', async () => {
    const lazy = new Redis({ host: server.host, port: server.port, lazyConnect: true })
    const { redis, sink, clock, cached } = attachForTest(lazy, CACHE_ALL)
    clock.advance(5000)
    await server.call('set', 'k', 'v')
    expect([redis.status, sink.stats().tracking.state]).toEqual(['wait', 'idle'])
    expect(await times(3, () => redis.get('k'))).toEqual(['v', 'v', 'v'])
    expect(sink.stats().reads).toBe(3)
    expect(await cached(() => redis.get('k'))).toBe('v')
  })

  test('a reply transformer shapes shared and cached replies, afresh for each caller', async () => {
    const { redis, cached } = await open(CACHE_ALL)
    const { Command } = Redis
    Command.setReplyTransformer('get', (text) => new Map([['parsed', JSON.parse(text)]]))
    onTestFinished(() => void delete Command._transformer.reply.get)
    await redis.set('k', '[1]')
    const replies = await times(4, () => redis.get('k'))
    replies.push(await cached(() => redis.get('k')), await redis.get('k'))
    expect(replies).toEqual(Array(6).fill(new Map([['parsed', [1]]])))
    expect(new Set(replies).size).toBe(6)
    expect(await redis.mget('k')).toEqual(['[1]'])
  })

  test('a subclass keeps its overrides, and its reads are cached', async () => {
    class JsonRedis extends Redis {
      async get(key) {
        return JSON.parse(await super.get(`json:${key}`))
      }
    }
    const { redis, cached } = attachForTest(await connect(JsonRedis, server), CACHE_ALL)
    await server.call('mset', 'json:k', '{"a":1}', 'k', 'plain')
    expect(await cached(() => redis.get('k'))).toEqual({ a: 1 })
    expect(redis).toBeInstanceOf(JsonRedis)
  })

  test('a method that was bound before attach is shared too', async () => {
    const redis = await connect(Redis, server)
    const get = redis.get.bind(redis)
    attachForTest(redis, SHARE_ALL)
    await redis.get('k')
    expect((await sentDuring(server, () => times(50, () => get('k')))).get).toBeLessThanOrEqual(2)
  })
})
