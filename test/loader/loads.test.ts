import { Redis } from 'ioredis'
import { describe, expect, it } from 'vitest'
import { attachForTest, CACHE_ALL, connect, serverForFile, times } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { fleetOn, gated, never, sleep, TTL } from './scene.ts'

const server = await serverForFile()
const open = fleetOn(server)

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
