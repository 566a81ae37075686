import { describe, expect, it, vi } from 'vitest'
import { sideKey } from '../../src/loader/side-keys.ts'
import { sentDuring, serverForFile, times } from '../support/attached.ts'
import { fleetOn, never, TTL } from './scene.ts'

const server = await serverForFile()
const open = fleetOn(server)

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
