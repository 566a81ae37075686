import { describe, expect, it } from 'vitest'
import { slotOf } from '../../src/redis/slots.ts'
import { attachForTest, forSuite, ready } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startCluster } from '../support/servers.ts'
import { skippingClock } from '../support/skipping-clock.ts'
import { gated, TTL } from './scene.ts'

const cluster = forSuite(startCluster)

describe.each(clients)('while a slot migrates, $name', ({ name, Cluster }) => {
  async function open(key) {
    const servers = cluster.current
    const client = new Cluster(servers.seeds, { retryDelayOnTryAgain: 1 })
    const { sink, redis } = attachForTest(await ready(client), {}, skippingClock())
    const from = await servers.primaryOf(key)
    const to = servers.nodes.find((node) => node !== from)
    return { sink, redis, begin: () => servers.beginMove(slotOf(key), to) }
  }

  it.each([false, true])('invalidates a value and keeps its version (moved: %s)', async (moved) => {
    const key = `${name}:value:${moved}`
    const { sink, redis, begin } = await open(key)
    await sink.put(key, 'old', { ...TTL, version: 5 })
    const move = await begin()
    if (moved) await move.moveKeys([key])
    expect(await sink.invalidate(key)).toBe(1)
    expect(await redis.get(key)).toBeNull()
    await move.finish()
    expect(await sink.put(key, 'older', { ...TTL, version: 4 })).toBe(false)
  })

  it('stops an earlier load', async () => {
    const key = `${name}:load`
    const { sink, redis, begin } = await open(key)
    const { loader, started, finish } = gated()
    const early = sink.fetch(key, loader, TTL)
    await started
    const move = await begin()
    expect(await sink.invalidate(key)).toBe(0)
    await move.finish()
    finish('stale')
    await early
    expect(await redis.get(key)).toBeNull()
  })

  it('drops the old value when a put cannot store', async () => {
    const key = `${name}:put`
    const { sink, redis, begin } = await open(key)
    await sink.put(key, 'old', { ...TTL, version: 5 })
    const move = await begin()
    await expect(sink.put(key, 'new', { ...TTL, version: 6 })).rejects.toMatchObject({ code: 'BUSY' })
    expect(await redis.get(key)).toBeNull()
    await move.finish()
    expect(await sink.put(key, 'older', { ...TTL, version: 4 })).toBe(false)
    expect(await sink.put(key, 'new', { ...TTL, version: 6 })).toBe(true)
  })
})
