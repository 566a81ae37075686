import { describe, expect, it, onTestFinished } from 'vitest'
import { CACHE_ALL, connect, SHARE_ALL, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startInterleaver } from '../support/interleaver.ts'
import { startRedis } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { refusesQueuedReads } from '../support/version.ts'
import { forTest, interleaved, MAX_STALE_MS, repeated, sceneOf, untilMerged } from './scene.ts'

const server = await serverForFile()

/** Each gives a server without the command, and the options with which to connect. */
const WITHOUT = {
  async denied(command) {
    const rule = command === 'channel' ? 'resetchannels' : `-${command}`
    await server.call('acl', 'setuser', 'app', 'reset', 'on', '>secret', '~*', '&*', '+@all', rule)
    return [server, { username: 'app', password: 'secret' }]
  },
  renamed: async (command) => [await forTest(startRedis({ config: [`rename-command ${command} ""`] })), {}],
}
const bothWays = (...commands) =>
  commands.flatMap((command) => ['denied', 'renamed'].map((how) => [command, how]))

describe.each(clients)('$name', ({ Redis }) => {
  async function without(command, how, policy) {
    const [host, options] = await WITHOUT[how](command)
    await host.call('mset', 'a', '1', 'b', '2')
    const scene = sceneOf(await connect(Redis, host, options), policy)
    function expectOneWarning(code) {
      expect(scene.warned()).toEqual([code])
      expect(scene.sink.stats().warnings).toEqual([
        { code, message: expect.any(String), remedy: expect.stringContaining('Allow +') },
      ])
    }
    return { ...scene, host, expectOneWarning }
  }

  it.each([...bothWays('client', 'subscribe'), ['channel', 'denied']])(
    'caches within the bound when %s is %s',
    async (command, how) => {
      const { redis, host, clock, cached, tracking, expectOneWarning } = await without(
        command,
        how,
        CACHE_ALL,
      )
      await cached(() => redis.get('a'))
      await host.call('set', 'a', 'new')
      expect(await redis.get('a')).toBe('1')
      clock.jump(MAX_STALE_MS)
      expect(await redis.get('a')).toBe('new')
      await cached(() => redis.get('a'))

      // Tracking is tried again every half minute, without another warning.
      const refusals = async () => Number((await host.info('stats')).total_error_replies)
      const before = await refusals()
      clock.advance(30_000)
      await until(async () => (await refusals()) > before)
      await cached(() => redis.get('a'))
      void redis.set('a', 'mine')
      expect(await redis.get('a')).toBe('mine')
      expect(tracking()).toBe('denied')
      expectOneWarning('tracking-denied')
    },
  )

  it.each(bothWays('pttl'))('shares but never caches when %s is %s', async (command, how) => {
    const { redis, sink, clock, report, expectOneWarning } = await without(command, how, CACHE_ALL)
    for (const fills of [1, 2]) {
      clock.advance(2000)
      await until(async () => (await redis.get('a')) && sink.stats().cache.fills >= fills)
      expect(await times(10, () => redis.get('a'))).toEqual(Array(10).fill('1'))
    }
    expect(sink.stats().cachedReads).toBe(0)
    expect(sink.stats().sharedReads).toBeGreaterThan(0)
    expect(report('a').cache).toBe('refused')
    expectOneWarning('ttl-denied')
  })

  it.each(bothWays('mget', 'multi', 'exec'))(
    'answers interleaved reads when %s is %s',
    async (command, how) => {
      const { redis, warned, expectOneWarning } = await without(command, how, SHARE_ALL)
      const [second, answer] = command === 'mget' ? ['get', '2'] : ['strlen', 1]
      for (let after = 0, rounds = 0; after < 3 && rounds < 1000; after += warned().length, rounds++) {
        const answers = await interleaved(
          () => redis.get('a'),
          () => redis[second]('b'),
        )
        expect(answers).toEqual(repeated('1', answer))
      }
      expectOneWarning('snapshot-denied')
    },
  )

  describe.runIf(refusesQueuedReads)('when memory fills up under MULTI snapshots', () => {
    async function merging() {
      await server.call('mset', 'a', '1', 'b', '1')
      const relay = await forTest(startInterleaver(server.port))
      const scene = sceneOf(await connect(Redis, relay), SHARE_ALL)
      const burst = () =>
        interleaved(
          () => scene.redis.get('a'),
          () => scene.redis.getrange('b', 0, -1),
        )
      await untilMerged(server, 'exec', burst)
      onTestFinished(() => server.call('config', 'set', 'maxmemory', 0))
      await server.call('config', 'set', 'maxmemory', 1)
      return { ...scene, relay, burst }
    }

    it('answers every read ahead of a later write, and merges again afterwards', async () => {
      const { redis, clock, burst, warned } = await merging()
      const answers = burst()
      await redis.del('a')
      expect(await answers).toEqual(repeated('1', '1'))
      expect(await server.info('errorstats')).toHaveProperty('errorstat_OOM')
      await server.call('config', 'set', 'maxmemory', 0)
      clock.advance(2000)
      await untilMerged(server, 'exec', burst)
      expect(warned()).toEqual([])
    })

    it('keeps the reads of a refused snapshot in the order of their calls', async () => {
      const { relay, burst } = await merging()
      let value = 1
      relay.between = async (command) => {
        if (/\bexec\b/.test(command)) {
          await until(async () => (await server.info('errorstats')).errorstat_EXECABORT)
          await server.call('config', 'set', 'maxmemory', 0)
          value++
        } else if (value > 1) await server.call('mset', 'a', ++value, 'b', value)
      }
      const seen = (await burst()).map(Number)
      relay.between = undefined
      expect(new Set(seen).size).toBeGreaterThan(1)
      expect(seen).toEqual(seen.toSorted((a, b) => a - b))
    })
  })

  it.each([
    ['blpop', 'queue', 0],
    ['xread', 'block', 0, 'streams', 'queue', '$'],
    ['wait', 1, 0],
  ])('does not leave the reads of a snapshot waiting behind a later %s', async (name, ...args) => {
    await server.call('mset', 'a', '1', 'b', '2')
    const { redis } = sceneOf(await connect(Redis, server), SHARE_ALL)
    const burst = () =>
      interleaved(
        () => redis.get('a'),
        () => redis.get('b'),
      )
    await untilMerged(server, 'mget', burst)
    // MGET gives nil for a key of the wrong type too, so a new nil has to be asked about again.
    await server.call('del', 'b')
    let answers: unknown
    void burst().then(
      (values) => {
        answers = values
      },
      () => {},
    )
    redis.call(name, ...args).catch(() => {})
    await expect.poll(() => answers, { timeout: 3000 }).toEqual(repeated('1', null))
  })
})
