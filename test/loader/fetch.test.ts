import { context } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import fc from 'fast-check'
import { Redis } from 'ioredis'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { sideKey } from '../../src/loader/side-keys.ts'
import { Stored } from '../../src/loader/stored.ts'
import { toKey } from '../../src/redis/key.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { tagForSlot } from '../../src/redis/tags.ts'
import { attachForTest, CACHE_ALL, connect, sentDuring, serverForFile, times } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { fleetOn, gated, never, sleep, TTL } from './scene.ts'

const server = await serverForFile()
const open = fleetOn(server)
const bytes = { encode: (value) => value, decode: (value) => value }

describe('values', () => {
  it('stores plain JSON under the prefix, and gives every caller the same frozen shape', async () => {
    const { sink } = await open({}, { keyPrefix: 'app:', stringNumbers: true })
    const row = { at: new Date(0), tags: ['é'] }
    const value = await sink.fetch('k', () => row, TTL)
    expect(value).toEqual({ at: '1970-01-01T00:00:00.000Z', tags: ['é'] })
    expect([Object.isFrozen(value.tags), Object.isFrozen(row)]).toEqual([true, false])
    expect(await server.call('get', 'app:k')).toBe(JSON.stringify(row))
    expect(await sink.fetch('k', never, TTL)).toEqual(value)
    for (const key of await server.call('keys', '*'))
      expect(await server.call('pttl', key)).toBeGreaterThan(0)
  })

  it('serves one object from memory until anyone writes the key', async () => {
    const { sink, redis, cached } = await open(CACHE_ALL)
    const read = () => sink.fetch('k', () => ({ n: 1 }), { ttl: '10m' })
    const first = await cached(read)
    await sleep(2)
    expect(await read()).toBe(first)
    await until(() => new Set([read(), read(), read()]).size < 3)
    await expect(sink.fetch('k', never, { ttl: '10m', tll: 1 })).rejects.toThrow(/unknown field/)
    void sink.put('k', { n: 2 }, TTL)
    expect(await read()).toEqual({ n: 2 })
    await cached(read)
    void redis.del('k')
    expect(await read()).toEqual({ n: 1 })
    await cached(read)
    await server.call('set', 'k', '3')
    await expect.poll(read).toBe(3)
  })

  it('follows writes of a key that has copies', async () => {
    const { sink, redis } = await open({ rules: [{ match: '*', pin: true, maxStale: '10s', copies: 2 }] })
    for (const n of [1, 2, 3]) {
      expect(await times(20, () => sink.fetch('k', () => n, TTL))).toEqual(Array(20).fill(n))
      await redis.del('k')
    }
  })

  it('keeps falsy values, and remembers a missing row briefly', async () => {
    const { sink } = await open()
    for (const value of [0, false, '', null]) {
      expect(await sink.fetch(`k${value}`, () => value ?? undefined, TTL)).toBe(value)
      expect(await sink.fetch(`k${value}`, never, TTL)).toBe(value)
    }
    expect(await server.call('pttl', 'knull')).toBeLessThanOrEqual(30_000)
    await sink.fetch('forgotten', () => null, { ...TTL, missingTtl: '0s' })
    expect(await server.call('exists', 'forgotten')).toBe(0)
  })

  it('only ever shortens a TTL', async () => {
    const { sink } = await open()
    const keys = Array.from({ length: 50 }, (_, n) => `k${n}`)
    await sink.fetchMany(keys, (asked) => asked, { ttl: '1h', jitter: '50%' })
    const ttls = await Promise.all(keys.map((key) => server.call('ttl', key)))
    expect(Math.max(...ttls)).toBeLessThanOrEqual(3600)
    expect(Math.min(...ttls)).toBeGreaterThan(1700)
    expect(Math.max(...ttls) - Math.min(...ttls)).toBeGreaterThan(900)
  })

  it('compresses above a size, and gives each caller its own Buffer', async () => {
    const { sink, cached } = await open(CACHE_ALL)
    const text = 'x'.repeat(50_000)
    await sink.put('big', text, { ...TTL, compressAbove: '1KB' })
    expect(await server.call('strlen', 'big')).toBeLessThan(500)
    expect(await cached(() => sink.fetch('big', never, TTL))).toBe(text)
    const read = () => sink.fetch(Buffer.from([255]), () => Buffer.from([0, 255]), { ...TTL, codec: bytes })
    ;(await cached(read)).fill(9)
    expect([...(await read())]).toEqual([0, 255])
  })

  it('reads back any bytes, and puts side keys in the slot of any name', () => {
    const text = (...parts) =>
      fc.array(fc.constantFrom(...parts)).map((all) => Buffer.from(all.join(''), 'latin1'))
    const readsBack = (value, above) => Stored.of(value, bytes, above).value(bytes).equals(value)
    fc.assert(fc.property(text('\0hs1', 'z', 'n', '\xff', 'a'.repeat(30)), fc.nat(99), readsBack), {
      seed: 1,
    })
    const sameSlot = (name) => slotOf(toKey(sideKey('lease', toKey(name)))) === slotOf(toKey(name))
    fc.assert(fc.property(text('{', '}', 'a', '\xff', '\xc3'), sameSlot), { seed: 1, numRuns: 1000 })
  })

  it('has a tag for every slot, and keeps hidden names out of reports', async () => {
    const slots = Array.from({ length: 16384 }, (_, slot) => slot)
    expect(slots.map((slot) => slotOf(sideKey('lease', tagForSlot(slot))))).toEqual(slots)
    const { sink, clock } = await open({ rules: [{ match: 'session:*', hide: true }] })
    await times(300, (n) => sink.put('session:secret', n, TTL))
    clock.skip(1000)
    clock.tick()
    expect(sink.hotKeys()).not.toEqual([])
    expect(JSON.stringify([sink.hotKeys(), sink.templates()])).not.toContain('secret')
  })

  it('refuses bad input, and quotes no value', async () => {
    const { sink } = await open()
    const calls = [
      () => sink.fetch('k', never),
      () => sink.fetch('k', never, { ttl: 60 }),
      () => sink.fetch('k', 1, TTL),
      () => sink.fetch(undefined, never, TTL),
      () => sink.fetchMany('k', never, TTL),
      () => sink.put('k', undefined, TTL),
      () => sink.put('k', 1, { ...TTL, version: 1.5 }),
      () => sink.invalidateGroup(''),
      () => sink.preload(['k'], never, { ...TTL, batchSize: 0 }),
    ]
    for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
    await expect(sink.fetch('k', () => 1n, TTL)).rejects.toMatchObject({ code: 'BAD_VALUE' })
    await server.call('set', 'k', 'secret')
    const error = await sink.fetch('k', never, TTL).catch((thrown) => thrown)
    expect([error.code, /secret/.test(error.stack), error.cause]).toEqual(['BAD_VALUE', false, undefined])
  })
})

describe('one load', () => {
  it('serves the whole fleet, and wakes it by a message', async () => {
    const holder = await open()
    // On manual clocks these never poll.
    const others = await times(3, async () => attachForTest(await connect(Redis, server)))
    const { loader, started, finish } = gated()
    const first = times(100, () => holder.sink.fetch('k', loader, TTL))
    await started
    const rest = others.map(({ sink }) => times(100, () => sink.fetch('k', loader, TTL)))
    await until(async () => (await server.call('pubsub', 'numsub', 'heatsink:lease:1'))[1] === 3)
    finish(7)
    expect(new Set((await Promise.all([first, ...rest])).flat())).toEqual(new Set([7]))
    expect(loader).toHaveBeenCalledTimes(1)
  })

  it('renews a lease, and replaces a dead holder', async () => {
    const [a, b] = [await open(), await open()]
    const { loader, started } = gated()
    const held = a.sink.fetch('k', loader, { ...TTL, lease: '900ms' }).catch((error) => error.code)
    const { signal } = await started
    await expect(b.sink.fetch('k', never, { ...TTL, waitTimeout: '1.2s' })).rejects.toMatchObject({
      code: 'WAIT_TIMEOUT',
    })
    a.redis.disconnect()
    expect(await b.sink.fetch('k', () => 2, TTL)).toBe(2)
    expect([await held, signal.aborted]).toEqual(['CLOSED', true])
  })

  it('gives up at the load timeout, and caches no error', async () => {
    const { sink } = await open()
    const { loader, started } = gated()
    await expect(sink.fetch('k', loader, { ...TTL, loadTimeout: '30ms' })).rejects.toMatchObject({
      code: 'LOAD_TIMEOUT',
    })
    expect((await started).signal.aborted).toBe(true)
    await expect(sink.fetch('k', never, TTL)).rejects.toThrow('must not be called')
    expect(await server.call('keys', '*')).toEqual([])
    expect(await sink.fetch('k', () => 1, TTL)).toBe(1)
  })

  it('lets one caller abort while the others go on', async () => {
    const { sink } = await open()
    const { loader, started, finish } = gated()
    const controller = new AbortController()
    const leaving = sink.fetch('k', loader, { ...TTL, signal: controller.signal })
    const staying = sink.fetch('k', loader, TTL)
    await started
    controller.abort(new Error('gone'))
    await expect(leaving).rejects.toThrow('gone')
    finish(1)
    expect(await staying).toBe(1)
  })

  it('caps loads, without stopping loaders that fetch', async () => {
    const { sink } = await open()
    const options = { ...TTL, maxLoads: 3 }
    let [running, most] = [0, 0]
    const outer = async () => {
      most = Math.max(most, ++running)
      await sleep(20)
      const shared = await sink.fetch('shared', () => 1, options)
      running--
      return shared
    }
    const all = times(12, (n) => sink.fetch(`k${n}`, outer, options))
    expect(await Promise.all([all, sink.fetch('shared', () => 1, options)])).toEqual([Array(12).fill(1), 1])
    expect(most).toBe(3)
  })
})

describe('logical expiry', () => {
  it('serves the old value while one caller refreshes', async () => {
    const [a, b] = [await open(CACHE_ALL), await open()]
    const options = { ttl: '50ms', staleWhileRevalidate: '1m' }
    await a.sink.fetch('k', () => 'old', options)
    await sleep(60)
    const { loader, started, finish } = gated()
    const read = (n) => [a, b][n % 2].sink.fetch('k', loader, { ...options, ttl: '1m' })
    expect(await times(20, read)).toEqual(Array(20).fill('old'))
    await started
    finish('new')
    await expect.poll(() => times(2, read)).toEqual(['new', 'new'])
    expect(loader).toHaveBeenCalledTimes(1)
  })

  it('refreshes early', async () => {
    const { sink } = await open()
    const options = { ttl: '3s', refreshAhead: '90%' }
    await sink.fetch('k', () => 1, options)
    await sleep(310)
    expect(await sink.fetch('k', () => 2, options)).toBe(1)
    await expect.poll(() => server.call('get', 'k')).toBe('2')
  })

  it('serves the old value on an error for the stated time, but not after an invalidation', async () => {
    const { sink, clock } = await open()
    const options = { ttl: '20ms', staleIfError: '1m' }
    await sink.fetch('k', () => 1, options)
    await sleep(30)
    expect(await sink.fetch('k', () => 2, options)).toBe(2)
    await sleep(30)
    expect(await sink.fetch('k', never, options)).toBe(2)
    await expect(sink.exact(() => sink.fetch('k', never, options))).rejects.toThrow()
    clock.skip(61_000)
    await expect(sink.fetch('k', never, options)).rejects.toThrow()
    await sink.invalidate('k')
    await expect(sink.fetch('k', never, options)).rejects.toThrow()
  })
})

describe('many keys', () => {
  it('asks once for what is missing, in any of three shapes', async () => {
    const { sink } = await open()
    await sink.put('b', 'kept', TTL)
    const loader = vi.fn(() => new Map([['c', 3]]))
    expect(await sink.fetchMany(['a', 'b', 'c', 'c'], loader, TTL)).toEqual([null, 'kept', 3, 3])
    expect(loader.mock.calls.map(([keys]) => keys)).toEqual([['a', 'c']])
    expect(await sink.fetchMany(['d', 'constructor'], () => ({ d: 4 }), TTL)).toEqual([4, null])
    for (const wrong of [[1], new Map([[1, 1]]), undefined]) {
      await expect(sink.fetchMany(['x', 'y'], () => wrong, TTL)).rejects.toMatchObject({ code: 'BAD_VALUE' })
    }
  })

  it('reads cold keys with one command, and leaves a key of another type alone', async () => {
    const { sink } = await open()
    const read = (...keys) => sink.fetchMany(keys, (asked) => asked, TTL)
    await read('a', 'b')
    expect(await sentDuring(server, () => read('a', 'b'))).toEqual({ mget: 1 })
    await server.call('hset', 'hash', 'field', 1)
    await expect(read('a', 'hash')).rejects.toThrow(/WRONGTYPE/)
  })

  it('preloads in batches', async () => {
    const { sink } = await open()
    await sink.put('a', 1, TTL)
    const loader = vi.fn((keys) => keys.map((key) => (key === 'e' ? null : key)))
    const result = await sink.preload([...'abcde'], loader, { ...TTL, batchSize: 3 })
    expect(result).toEqual({ keys: 5, loaded: 4, missing: 1 })
    expect(loader).toHaveBeenCalledTimes(2)
  })
})

describe('a Bloom filter', () => {
  const ids = Array.from({ length: 1000 }, (_, n) => n)

  it('turns away unknown ids, and passes all while it is absent', async () => {
    const { sink } = await open()
    const bloom = sink.bloom('ids', { capacity: 1000, idOf: (key) => key.slice(2) })
    expect(await sink.fetch('p:5000', () => 1, { ...TTL, bloom })).toBe(1)
    expect(await bloom.rebuild(() => ids)).toBe(1000)
    const other = sink.bloom('ids', { capacity: 5 })
    expect(await times(1000, (n) => other.mightContain(n))).not.toContain(false)
    expect((await times(1000, (n) => bloom.mightContain(-n - 1))).filter(Boolean).length).toBeLessThan(30)
    expect(await sink.fetch('p:7000', never, { ...TTL, bloom })).toBe(null)
    await bloom.add(7000)
    expect(await sink.fetch('p:7000', () => 1, { ...TTL, bloom })).toBe(1)
    await server.call('flushall')
    await bloom.add(1)
    expect([await bloom.isBuilt(), await bloom.mightContain(2)]).toEqual([false, true])
  })

  it('keeps an id that is added during a rebuild, and drops a rebuild that was evicted', async () => {
    const bloom = (await open()).sink.bloom('ids', { capacity: 1000 })
    await bloom.rebuild(() => bloom.add('late').then(() => ids))
    expect(await bloom.mightContain('late')).toBe(true)
    const evicted = () => server.call('del', sideKey('bloom-next', 'ids')).then(() => [1])
    await expect(bloom.rebuild(evicted)).rejects.toMatchObject({ code: 'BUSY' })
    expect(await bloom.mightContain(999)).toBe(true)
  })
})

describe('under overload', () => {
  it('degrades to the loader, and then to a fallback', async () => {
    const { sink } = await open()
    sink.degrade('*')
    const loader = vi.fn(() => 1)
    expect(await times(20, () => sink.fetch('k', loader, TTL))).toEqual(Array(20).fill(1))
    expect(loader).toHaveBeenCalledTimes(1)
    sink.fallback('*', ({ method }) => method)
    expect(await sink.fetch('k', never, TTL)).toBe('fetch')
    expect(await server.call('keys', '*')).toEqual([])
  })

  it('keeps a degraded key from Redis when its last read was a miss', async () => {
    const { sink } = await open({ rules: [{ match: '*', staleIfError: '1m' }] })
    await expect(sink.fetch('k', never, TTL)).rejects.toThrow()
    sink.degrade('k')
    expect(await sink.fetch('k', () => 1, TTL)).toBe(1)
    expect(await server.call('exists', 'k')).toBe(0)
  })

  it('stores a load whose lease had to wait at a limit', async () => {
    const limit = { perSecond: 10, burst: 1, over: 'wait', maxWait: '5s' }
    const { sink, redis } = await open({ rules: [{ match: '*', staleIfError: '1m', limit }] })
    await Promise.all([sink.fetch('k', () => 1, TTL), times(6, () => redis.strlen('k'))])
    expect(await redis.get('k')).toBe('1')
  })

  it('answers while Redis is frozen', async () => {
    const { sink } = await open({ rules: [{ match: '*', staleIfError: '1m', breaker: { slow: '200ms' } }] })
    await sink.put('warm', 1, TTL)
    await until(async () => (await sink.fetch('warm', () => 0, TTL)) === 1)
    server.pause()
    onTestFinished(() => server.resume())
    expect(await Promise.all([sink.fetch('warm', never, TTL), sink.fetch('cold', () => 2, TTL)])).toEqual([
      1, 2,
    ])
  })

  it('separates the queue, Redis and the loader in spans and timings', async () => {
    const { sink } = await open()
    const exporter = new InMemorySpanExporter()
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
    onTestFinished(() => context.disable())
    sink.trace(
      new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test'),
    )
    await times(2, (n) => sink.fetch(`k${n}`, () => sleep(100, 1), { ...TTL, maxLoads: 1 }))
    const spans = exporter.getFinishedSpans()
    const roots = spans
      .filter(({ name }) => name === 'heatsink.fetch')
      .map((span) => span.spanContext().spanId)
    const inside = spans.filter((span) => roots.includes(span.parentSpanContext?.spanId))
    expect(new Set(inside.map(({ name }) => name.slice(9)))).toEqual(new Set(['redis', 'queue', 'loader']))
    expect(sink.stats().timings.loader.count).toBe(2)
  })
})
