import { describe, expect, it } from 'vitest'
import { slotOf } from '../../src/redis/slots.ts'
import { CACHE_ALL, forSuite, ready, SHARE_ALL } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startCluster, startSentinel } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { startWire } from '../support/wire.ts'
import { forTest, interleaved, MAX_STALE_MS, repeated, sceneOf, untilMerged } from './scene.ts'

const SNAPSHOTS = [
  ['mget', 'get', '2'],
  ['exec', 'strlen', 1],
]

/** A failover takes seconds, so both clients go through the same one. */
async function failOver(open, primary, promote) {
  await primary.call('set', 'k', 'old')
  await primary.call('wait', 1, 5000)
  const scenes = await Promise.all(
    clients.map(async (library) => sceneOf(await ready(open(library)), CACHE_ALL)),
  )
  for (const { redis, cached } of scenes) expect(await cached(() => redis.get('k'))).toBe('old')

  const promoted = await promote()
  await promoted.call('set', 'k', 'new')
  for (const { redis, clock, sees, cached, tickUntil } of scenes) {
    await sees('k', 'new')
    // A fill that met the dead primary is tried again after a second.
    clock.jump(1000)
    await cached(() => redis.get('k'))
    await tickUntil('active')
    expect(await cached(() => redis.get('k'))).toBe('new')
  }
  await promoted.call('set', 'k', 'newer')
  for (const { sees } of scenes) await sees('k', 'newer')
}

it('follows a Sentinel failover while the old primary still answers', async () => {
  const group = await forTest(startSentinel())
  const { name, sentinels } = group
  const open = ({ Redis }) => new Redis({ name, sentinels, failoverDetector: true })
  await failOver(open, group.primary, group.failover)
})

it('follows a Cluster failover after the primary has crashed', async () => {
  const cluster = await forTest(startCluster({ primaries: 2, replicas: 1 }))
  const primary = await cluster.primaryOf('k')
  await failOver(
    ({ Cluster }) => new Cluster(cluster.seeds),
    primary,
    () => primary.kill().then(() => cluster.failover(primary)),
  )
})

describe('on a Cluster', () => {
  const suite = forSuite(() => startCluster({ primaries: 2 }))
  let slots = 0

  describe.each(clients)('$name', ({ Cluster }) => {
    /** Two keys in a slot that no other test has moved. */
    async function inOwnSlot(policy, options = {}) {
      const cluster = suite.current
      const [a, b] = ['a', 'b'].map((name) => `{${slots}}${name}`)
      slots++
      const from = await cluster.primaryOf(a)
      const to = cluster.nodes.find((node) => node !== from)
      const redis = new Cluster(cluster.seeds, { retryDelayOnFailover: 5, ...options })
      const scene = sceneOf(await ready(redis), policy)
      const burst = (second) => () =>
        interleaved(
          () => redis.get(a),
          () => redis[second](b),
        )
      return { ...scene, a, b, from, to, burst, beginMove: () => cluster.beginMove(slotOf(a), to) }
    }

    it('follows a cached key whose slot moves', async () => {
      const { redis, a, from, to, beginMove, cached, sees, clock } = await inOwnSlot(CACHE_ALL)
      await from.call('set', a, 'old')
      await cached(() => redis.get(a))
      await (await beginMove()).finish()
      await to.call('set', a, 'new')
      await sees(a, 'new')
      await cached(() => {
        clock.advance(50)
        return redis.get(a)
      })
      await to.call('set', a, 'newer')
      await sees(a, 'newer')
    })

    it.each(['the bound runs out', 'the client learns of it'])(
      'drops a cached nil whose slot has moved when %s',
      async (when) => {
        const { redis, a, b, to, beginMove, cached, sees, clock } = await inOwnSlot(CACHE_ALL)
        expect(await cached(() => redis.get(a))).toBeNull()
        await (await beginMove()).finish()
        await to.call('set', a, 'new')
        if (when === 'the bound runs out') clock.jump(MAX_STALE_MS)
        else await redis.set(b, 'redirected').then(() => sees(a, 'new'))
        expect(await redis.get(a)).toBe('new')
      },
    )

    it('reads its own writes to a key that has left a migrating slot', async () => {
      const { redis, a, from, beginMove, cached, clock } = await inOwnSlot(CACHE_ALL)
      await from.call('set', a, '0')
      await cached(() => redis.get(a))
      const move = await beginMove()
      await move.moveKeys()
      for (let value = 1; value <= 5; value++) {
        await redis.incr(a)
        expect(await redis.get(a)).toBe(`${value}`)
        clock.advance(1000)
      }
      await move.finish()
    })

    it.each(SNAPSHOTS)(
      'answers snapshots by %s at each stage of a migration',
      async (command, second, answer) => {
        const { a, b, from, to, beginMove, burst, clock, warned } = await inOwnSlot(SHARE_ALL)
        await from.call('mset', a, '1', b, '2')
        await untilMerged(from, command, burst(second))
        const move = await beginMove()
        for (const stage of [() => move.moveKeys([b]), () => move.moveKeys([a]), move.finish]) {
          await stage()
          expect(await burst(second)()).toEqual(repeated('1', answer))
          clock.advance(2000)
        }
        expect(await from.info('errorstats')).toHaveProperty('errorstat_ASK')
        await untilMerged(to, command, burst(second))
        expect(warned()).toEqual([])
      },
    )

    it.each(SNAPSHOTS)('retries a snapshot by %s when its node hangs up', async (command, second, answer) => {
      const { nodes } = suite.current
      const wires = await Promise.all(nodes.map(({ port }) => forTest(startWire(port))))
      const natMap = Object.fromEntries(
        nodes.map(({ host, port }, index) => [`${host}:${port}`, { host, port: wires[index].port }]),
      )
      const { a, b, from, burst } = await inOwnSlot(SHARE_ALL, { natMap })
      await from.call('mset', a, '1', b, '2')
      await untilMerged(from, command, burst(second))
      const wire = wires[nodes.indexOf(from)]
      wire.holdRequests(() => true)
      const answers = burst(second)()
      await until(() => wire.connections.some(({ requests }) => requests.heldBytes > 0))
      wire.cut()
      expect(await answers).toEqual(repeated('1', answer))
    })
  })
})
