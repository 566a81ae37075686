import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { sideKey } from '../../src/loader/side-keys.ts'
import { Stored } from '../../src/loader/stored.ts'
import { toKey } from '../../src/redis/key.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { tagForSlot } from '../../src/redis/tags.ts'
import { CACHE_ALL, serverForFile, times } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { fleetOn, never, sleep, TTL } from './scene.ts'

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
