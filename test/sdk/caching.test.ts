import { setImmediate as nextTurn } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { attach } from '../../src/index.ts'
import { CACHE_ALL, connect, opener, sentDuring, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()
await server.call('acl', 'setuser', 'untracked', 'on', '>pw', '~*', '+@all', '-client')
const UNTRACKED = { username: 'untracked', password: 'pw' }

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('only hot keys under a rule are cached', async () => {
    const { redis, sink, cached, report } = await open({ rules: [{ match: 'item:*', maxStale: '1s' }] })
    for (const key of ['item:hot', 'other:hot']) await times(100, () => redis.get(key))
    await cached(() => redis.get('item:hot'))
    const sent = await sentDuring(server, async () => {
      for (let n = 0; n < 15; n++) await redis.get(['item:hot', 'item:cold', 'other:hot'][n % 3])
    })
    expect(sent).toEqual({ get: 10 })
    expect(sink.stats().cache.entries).toBe(1)
    expect(report('other:hot')).toMatchObject({ hot: true, cache: 'off', rule: null })
  })

  test('a missing key is cached until another client creates it', async () => {
    const { redis, sink, cached, events } = await open(CACHE_ALL)
    expect(await cached(() => redis.get('k'))).toBeNull()
    await server.call('set', 'k', 'v')
    await expect.poll(() => redis.get('k')).toBe('v')
    expect(sink.stats().cache.invalidations).toBe(1)
    expect(events.tracking).toEqual([{ node: `${server.host}:${server.port}`, state: 'active' }])
  })

  test('a crowd of misses starts one fill', async () => {
    const { redis, sink, cached } = await open(CACHE_ALL)
    await times(500, () => redis.get('k'))
    await cached(() => redis.get('k'))
    expect(sink.stats().cache.fills).toBe(1)
  })

  test('without tracking, maxStale still holds when no timer fires, and the status says so', async () => {
    const { redis, sink, clock, cached, events } = await open(CACHE_ALL, UNTRACKED)
    await cached(() => redis.get('k'))
    await server.call('set', 'k', 'new')
    clock.jump(6000)
    expect(await redis.get('k')).toBeNull()
    clock.jump(4000)
    expect(await redis.get('k')).toBe('new')
    expect(sink.stats().tracking.state).toBe('denied')
    expect(events.warning).toMatchObject([
      { code: 'tracking-denied', remedy: expect.stringContaining('+client') },
    ])
  })

  test('a cached read does not outlive the TTL of its key', async () => {
    const { redis, clock, cached } = await open(CACHE_ALL, UNTRACKED)
    await server.call('set', 'k', 'v', 'px', 5000)
    await cached(() => redis.get('k'))
    await server.call('del', 'k')
    clock.jump(5000)
    expect(await redis.get('k')).toBeNull()
  })

  test('a key in demand is refreshed ahead, so no caller misses; an idle one is dropped', async () => {
    const { redis, sink, clock, cached } = await open(CACHE_ALL, UNTRACKED)
    await cached(() => redis.get('k'))
    const before = sink.stats()
    for (let round = 1; round <= 5; round++) {
      await server.call('set', 'k', round)
      await times(10, () => redis.get('k'))
      clock.jump(8000)
      await expect.poll(() => redis.get('k')).toBe(String(round))
    }
    const after = sink.stats()
    expect(after.cachedReads - before.cachedReads).toBe(after.reads - before.reads)
    clock.advance(12_000)
    expect(sink.stats().cache).toMatchObject({ entries: 0, bytes: 0, fills: 6 })
  })

  test.each([{ maxEntries: 3 }, { maxBytes: '4KB' }])('the cache stays within %o', async (cache) => {
    const { redis, sink, events } = await open({ ...CACHE_ALL, cache })
    const value = (n) => String(n).repeat(1000)
    await times(8, (n) => server.call('set', `k${n}`, value(n)))
    const readAll = () => times(8, async (n) => expect(await redis.get(`k${n}`)).toBe(value(n)))
    const states = () =>
      readAll().then(() =>
        sink
          .hotKeys()
          .map((row) => row.cache)
          .sort(),
      )
    await expect.poll(states).toEqual([...Array(3).fill('cached'), ...Array(5).fill('full')])
    expect(sink.stats().cache.entries).toBe(3)
    expect(sink.stats().cache.bytes).toBeLessThanOrEqual(4096)
    expect(events.warning).toMatchObject([{ code: 'cache-full' }])
  })

  test('a key that is rewritten too often falls back to shared reads, and is cached again once it rests', async () => {
    const { redis, sink, clock, cached, report } = await open(CACHE_ALL)
    await cached(() => redis.get('k'))
    for (let n = 1; n <= 100; n++) {
      await redis.set('k', n)
      expect(await redis.get('k')).toBe(String(n))
      await redis.ping()
      clock.advance(1)
    }
    await redis.set('k', 'last')
    expect(sink.stats().cache.fills).toBeLessThan(12)
    expect(report('k').cache).toBe('rewritten')
    clock.advance(1000)
    await redis.get('k')
    clock.advance(1000)
    expect(await cached(() => redis.get('k'))).toBe('last')
  })

  describe('with one cached key and one that is not', () => {
    async function openMixed() {
      const opened = await open({ rules: [{ match: 'hot', pin: true, maxStale: '10s' }] }, UNTRACKED)
      await server.call('mset', 'hot', 'cached', 'cold', 'c')
      await opened.cached(() => opened.redis.get('hot'))
      // From here on, an answer shows where it came from.
      await server.call('set', 'hot', 'redis')
      return opened
    }
    const values = async (pipeline) => (await pipeline.exec()).map(([error, value]) => error?.name ?? value)

    test('MGET takes its hits from memory', async () => {
      const { redis } = await openMixed()
      expect(await redis.mget('cold', 'hot', 'none', 'hot')).toEqual(['c', 'cached', null, 'cached'])
      expect(await sentDuring(server, () => redis.mget(['hot', 'hot']))).toEqual({})
    })

    test('a pipeline takes its hits from memory, up to its own write', async () => {
      const { redis } = await openMixed()
      expect(await sentDuring(server, () => redis.pipeline([['get', 'hot']]).exec())).toEqual({})
      const heard = []
      const pipeline = redis.pipeline().get('cold').hlen('cold')
      pipeline
        .get('hot', (_, value) => heard.push(value))
        .set('hot', 'own')
        .get('hot')
      expect(await values(pipeline)).toEqual(['c', 'ReplyError', 'cached', 'OK', 'own'])
      expect(heard).toEqual(['cached'])
    })

    test("the callbacks of a pipeline's commands are called in order", async () => {
      const { redis } = await openMixed()
      const heard = []
      const pipeline = redis.pipeline()
      for (const key of ['hot', 'cold', 'hot', 'hot', 'none', 'hot'])
        pipeline.get(key, (_, value) => heard.push(value))
      await pipeline.exec()
      expect(heard).toEqual(['cached', 'c', 'cached', 'cached', null, 'cached'])
    })

    test.each([true, false])(
      'a wrapped exec sees the whole pipeline (enumerable: %s)',
      async (enumerable) => {
        class Unwrapping extends Redis {
          pipeline() {
            const pipeline = super.pipeline()
            const { exec } = pipeline
            const value = async () => (await exec.call(pipeline)).map(([, reply]) => reply)
            return Object.defineProperty(pipeline, 'exec', { value, enumerable, writable: true })
          }
        }
        const { redis, cached } = await opener(Unwrapping, server)(CACHE_ALL)
        await server.call('mset', 'hot', 'h', 'cold', 'c')
        await cached(() => redis.get('hot'))
        expect(await redis.pipeline().get('hot').get('cold').exec()).toEqual(['h', 'c'])
      },
    )

    test('MULTI and WATCH always ask Redis', async () => {
      const { redis } = await openMixed()
      expect(await values(redis.multi().get('hot'))).toEqual(['redis'])
      await redis.watch('cold')
      expect(await redis.get('hot')).toBe('redis')
      await redis.unwatch()
      expect(await redis.get('hot')).toBe('cached')
    })

    test('exact() asks Redis, also after an await, and other callers still hit', async () => {
      const { redis, sink } = await openMixed()
      const exact = sink.exact(async () => {
        const first = await redis.get('hot')
        await nextTurn()
        return [
          first,
          await redis.get('hot'),
          await redis.mget('hot'),
          await values(redis.pipeline().get('hot')),
        ]
      })
      expect(await redis.get('hot')).toBe('cached')
      expect((await exact).flat()).toEqual(Array(4).fill('redis'))
      await expect(sink.exact(() => redis.hlen('hot'))).rejects.toThrow(/WRONGTYPE/)
      await expect(sink.exact(redis.get('hot'))).rejects.toThrow(/takes a function/)
    })
  })

  test.each([
    ['GET', (redis) => redis.get('flag')],
    ['MGET', async (redis) => (await redis.mget('flag'))[0]],
    ['a pipeline', async (redis) => (await redis.pipeline().get('flag').exec())[0][1]],
  ])('a loop of cached reads by %s lets timers and invalidations through', async (_, read) => {
    const redis = await connect(Redis, server)
    const sink = attach(redis, { rules: [{ match: 'flag', maxStale: '1h' }] })
    onTestFinished(() => sink.close())
    await sink.warm(['flag'])
    setTimeout(() => server.call('set', 'flag', 'up'), 5)
    let value = null
    for (let n = 0; n < 20e6 && value === null; n++) value = await read(redis)
    expect(value).toBe('up')
    expect(sink.stats().cachedReads).toBeGreaterThan(0)
  })
})
