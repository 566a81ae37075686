import { once } from 'node:events'
import { describe, expect, it } from 'vitest'
import { CACHE_ALL, connect, SHARE_ALL, serverForFile } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startRedis } from '../support/servers.ts'
import { until } from '../support/until.ts'
import {
  forTest,
  interleaved,
  isApplication,
  isSide,
  isSubscriber,
  isTracked,
  MAX_STALE_MS,
  repeated,
  sceneOf,
  untilMerged,
  wiredScene,
} from './scene.ts'

const server = await serverForFile()

describe.each(clients)('$name', ({ Redis }) => {
  /** A client that has `k` in memory as `old`. */
  async function caching(on = server) {
    await on.call('set', 'k', 'old')
    const scene = await wiredScene(Redis, on, CACHE_ALL)
    await scene.cached(() => scene.redis.get('k'))
    return scene
  }

  it.each([
    ['tracked', isTracked],
    ['subscriber', isSubscriber],
  ])('recovers from a killed %s connection, and reports it once', async (_, which) => {
    const { redis, wire, cached, sees, tracking, tickUntil, warned } = await caching()
    for (const value of ['first', 'second']) {
      wire.cut(which)
      await server.call('set', 'k', `${value} unheard`)
      await sees('k', `${value} unheard`)
      expect(tracking()).toBe('lost')

      await cached(() => redis.get('k'))
      await server.call('set', 'k', `${value} untracked`)
      await tickUntil('active')
      expect(await cached(() => redis.get('k'))).toBe(`${value} untracked`)

      await server.call('set', 'k', value)
      await sees('k', value)
      await cached(() => redis.get('k'))
    }
    expect(warned()).toEqual(['tracking-lost'])
    await expect.poll(() => wire.connections.filter(isSide).length).toBe(2)
  })

  it("drops the cache when the application's connection is killed", async () => {
    const { redis, wire, cached, sees } = await caching()
    wire.holdReplies(isSubscriber)
    await server.call('set', 'k', 'new')
    wire.cut(isApplication)
    await once(redis, 'ready')
    expect(await redis.get('k')).toBe('new')
    await cached(() => redis.get('k'))
    await server.call('set', 'k', 'newer')
    await sees('k', 'newer')
  })

  it.each([
    ['mget', 'get', '2'],
    ['exec', 'strlen', 1],
  ])('answers a snapshot by %s that a killed connection cut off', async (command, second, answer) => {
    await server.call('mset', 'a', '1', 'b', '2')
    const { redis, wire } = await wiredScene(Redis, server, SHARE_ALL)
    const burst = () =>
      interleaved(
        () => redis.get('a'),
        () => redis[second]('b'),
      )
    await untilMerged(server, command, burst)
    wire.holdRequests(isApplication)
    const answers = burst()
    const write = redis.set('a', 'later')
    await until(() => wire.connections.find(isApplication).requests.text.includes('later'))
    wire.cut()
    expect(await answers).toEqual(repeated('1', answer))
    expect(await write).toBe('OK')
  })

  it('reads its own write that is sent again after a reconnect', async () => {
    const { redis, wire, cached } = await caching()
    wire.holdRequests(isApplication)
    const write = redis.set('k', 'mine')
    wire.cut(isApplication)
    expect(await redis.get('k')).toBe('mine')
    expect(await cached(() => redis.get('k'))).toBe('mine')
    expect(await write).toBe('OK')
  })

  it('keeps the bound on a silent network, and says that tracking is lost', async () => {
    const { redis, wire, clock, tickUntil, warned } = await caching()
    wire.silence()
    await server.call('set', 'k', 'new')
    expect(await redis.get('k')).toBe('old')
    clock.jump(MAX_STALE_MS)
    const late = redis.get('k')
    await tickUntil('lost')
    wire.release()
    expect(await late).toBe('new')
    await tickUntil('active')
    expect(warned()).toEqual(['tracking-lost'])
  })

  it('counts the age of a slow reply from when its read was sent', async () => {
    const { redis, wire, clock, sink } = await caching()
    wire.holdReplies()
    clock.jump(MAX_STALE_MS * 0.9)
    wire.releaseReplies(isTracked)
    await server.call('config', 'resetstat')
    await redis.get('k')
    await until(async () => (await server.commandCalls()).pttl === 3)
    await server.call('set', 'k', 'new')
    clock.jump(MAX_STALE_MS)
    wire.releaseReplies(isApplication)
    await redis.ping()
    await redis.ping()
    expect(sink.stats().cache).toMatchObject({ fills: 2, invalidations: 0 })
    expect(await redis.get('k')).toBe('new')
  })

  it('discards a fill whose invalidation arrives before its reply', async () => {
    const { redis, wire, sink, cached } = await caching()
    await server.call('set', 'raced', 'old')
    await server.call('config', 'resetstat')
    wire.holdReplies(isApplication)
    const first = redis.get('raced')
    // One PTTL arms tracking, and two surround the read.
    await until(async () => (await server.commandCalls()).pttl === 3)
    await server.call('set', 'raced', 'new')
    await until(() => sink.stats().cache.invalidations === 1)
    wire.releaseReplies()
    expect(await first).toBe('old')
    expect(await cached(() => redis.get('raced'))).toBe('new')
  })

  it('keeps the bound and the TTL while the event loop is blocked', async () => {
    await server.call('set', 'brief', 'old', 'px', MAX_STALE_MS / 2)
    const { redis, wire, clock, cached, sink } = await caching()
    await cached(() => redis.get('brief'))
    wire.holdReplies(isSubscriber)
    await server.call('mset', 'k', 'new', 'brief', 'new')
    // No timer fires and no socket is read from here to the last call.
    const before = [redis.get('brief'), redis.get('k')]
    clock.jump(MAX_STALE_MS / 2)
    const pastTtl = [redis.get('brief'), redis.get('k')]
    clock.jump(MAX_STALE_MS / 2)
    const pastBound = redis.get('k')
    expect(await Promise.all([...before, ...pastTtl, pastBound])).toEqual(['old', 'old', 'new', 'old', 'new'])
    expect(sink.stats().warnings).toEqual([])
  })

  it('forgets what a restarted server has lost, and tracks it again', async () => {
    const own = await forTest(startRedis())
    await own.call('set', 'k', 'old')
    const { redis, cached, sees, tickUntil } = sceneOf(await connect(Redis, own), CACHE_ALL)
    await cached(() => redis.get('k'))
    await own.kill()
    await until(() => redis.status !== 'ready')
    const whileDown = redis.get('k')
    await own.restart()
    expect(await whileDown).toBeNull()
    expect(await cached(() => redis.get('k'))).toBeNull()
    await tickUntil('active')
    await own.call('set', 'k', 'new')
    await sees('k', 'new')
  })

  it("keeps tracking alive past the server's idle timeout", async () => {
    const own = await forTest(startRedis({ args: ['--timeout', '1', '--hz', '100'] }))
    const { redis, clock, sink, sees, warned } = await caching(own)
    const idle = await connect(Redis, own, { retryStrategy: null })
    const start = performance.now()
    let passed = 0
    await until(async () => {
      const due = performance.now() - start - passed
      clock.advance(due)
      passed += due
      await Promise.all([redis.ping(), own.call('ping')])
      return idle.status === 'end'
    })
    expect(sink.stats()).toMatchObject({ tracking: { state: 'active' }, cache: { entries: 1 } })
    await own.call('set', 'k', 'new')
    await sees('k', 'new')
    expect(warned()).toEqual([])
  })
})
