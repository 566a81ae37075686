import { describe, expect, onTestFinished, test } from 'vitest'
import {
  attachForTest,
  CACHE_ALL,
  connect,
  forSuite,
  ready,
  SHARE_ALL,
  sentDuring,
  times,
} from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startCluster, startRedis, startSentinel } from '../support/servers.ts'
import { startWire } from '../support/wire.ts'

let keys = 0

/** The whole job on one client: find the key, share it, cache it, and see another client's write. */
async function expectProtected(client, primaryOf) {
  const policy = { rules: [{ match: 'item:*', maxStale: '10s' }] }
  const { redis, sink, cached, events } = attachForTest(await ready(client), policy)
  const key = `item:${keys++}`
  const primary = await primaryOf(key)
  await primary.call('set', key, 'old')
  await expect.poll(() => redis.get(key)).toBe('old')
  expect(new Set(await times(200, () => redis.get(key)))).toEqual(new Set(['old']))
  expect(sink.stats().sharedReads).toBeGreaterThan(100)
  expect(await cached(() => redis.get(key))).toBe('old')
  expect(await sentDuring(primary, () => times(50, () => redis.get(key)))).toEqual({})
  expect(sink.stats().tracking.state).toBe('active')
  // The clock stands still, so only tracking can show this.
  await primary.call('set', key, 'new')
  await expect.poll(() => redis.get(key)).toBe('new')
  expect(events.warning).toEqual([])
  return { sink, primary }
}

describe('standalone with TLS and an ACL user', () => {
  const suite = forSuite(() => startRedis({ tls: true, args: ['--requirepass', 'admin'] }))

  test.each(clients)('$name', async ({ Redis }) => {
    const server = suite.current
    const needed = ['+client|id', '+client|tracking', '+subscribe', 'resetchannels', '&__redis__:invalidate']
    await server.call('acl', 'setuser', 'shop', 'reset', 'on', '>pw', '~item:*', '+@read', '+info', ...needed)
    await expectProtected(await connect(Redis, server, { username: 'shop', password: 'pw' }), () => server)
    expect(await server.call('client', 'list')).toMatch(/user=shop/)
  })
})

describe('Sentinel', () => {
  const suite = forSuite(() => startSentinel({ args: ['--requirepass', 'pw'] }))

  test.each(clients)('$name', async ({ Redis }) => {
    const { name, sentinels, primary } = suite.current
    const { sink } = await expectProtected(new Redis({ name, sentinels, password: 'pw' }), () => primary)
    const node = `sentinel:${name}`
    expect([sink.hotKeys()[0].node, sink.stats().tracking.nodes[0].node]).toEqual([node, node])
  })
})

describe('Cluster with TLS and a password', () => {
  const suite = forSuite(() => startCluster({ primaries: 2, tls: true, args: ['--requirepass', 'pw'] }))

  test.each(clients)('$name', async ({ Cluster }) => {
    const { seeds, nodes } = suite.current
    const redis = new Cluster(seeds, { redisOptions: { tls: nodes[0].tls, password: 'pw' } })
    await expectProtected(redis, (key) => suite.current.primaryOf(key))
  })
})

describe('Cluster', () => {
  const suite = forSuite(() => startCluster({ primaries: 2, replicas: 1 }))
  const primaryOf = (key) => suite.current.primaryOf(key)

  describe.each(clients)('$name', ({ Cluster }) => {
    const create = (options = {}) => new Cluster(suite.current.seeds, options)
    const open = async (options = {}) => attachForTest(await ready(create(options)), CACHE_ALL)

    test.each([{}, { enableAutoPipelining: true }, { scaleReads: 'slave' }, { scaleReads: 'all' }])(
      'with %o',
      async (options) => {
        const { sink, primary } = await expectProtected(create(options), primaryOf)
        expect(sink.hotKeys()[0].node).toBe(`${primary.host}:${primary.port}`)
      },
    )

    test('scaleReads keeps shared reads on the replicas', async () => {
      const { redis, sink } = await open({ scaleReads: 'slave' })
      sink.setPolicy(SHARE_ALL)
      await Promise.all(redis.nodes().map((node) => node.ping()))
      const sent = await sentDuring(await primaryOf('{r}'), async () => {
        for (let round = 0; round < 5; round++) await times(40, (n) => redis.get(`{r}${n % 2}`))
      })
      expect(sent).toEqual({})
    })

    test('natMap applies to the tracking connections', async () => {
      const wires = await Promise.all(suite.current.nodes.map(({ port }) => startWire(port)))
      onTestFinished(() => Promise.all(wires.map((wire) => wire.stop())))
      const natMap = Object.fromEntries(
        suite.current.seeds.map(({ host, port }, n) => [`${host}:${port}`, { host, port: wires[n].port }]),
      )
      await expectProtected(new Cluster(Object.values(natMap), { natMap }), primaryOf)
      const requests = wires.flatMap(({ connections }) => connections.map((c) => c.requests.text))
      expect(requests.join()).toContain('__redis__:invalidate')
    })

    test.each([
      { keyPrefix: 'app:' },
      { keyPrefix: 'app:', enableAutoPipelining: true },
      { redisOptions: { keyPrefix: 'app:' } },
    ])('%o gives the answers of the bare client', async (options) => {
      const { redis, cached } = await open(options)
      for (const key of ['a', 'b', 'c', 'd']) {
        await redis.set(key, key)
        const replies = await times(5, (n) => (n === 2 ? redis.append(key, '!') : redis.get(key)))
        expect(replies).toEqual([key, key, 2, `${key}!`, `${key}!`])
        expect(await cached(() => redis.get(key))).toBe(`${key}!`)
      }
    })

    test('lazyConnect, with warm as the first use', async () => {
      const { redis, sink } = attachForTest(create({ lazyConnect: true }), CACHE_ALL)
      expect(redis.status).toBe('wait')
      expect(await sink.warm(['w1', 'w2', 'w3', 'w4'])).toEqual({ loaded: 4, skipped: [] })
    })

    test('a write sent on nodes() evicts at once', async () => {
      const { redis, cached } = await open()
      await redis.set('k', 'v')
      await cached(() => redis.get('k'))
      const flushed = redis.nodes('master').map((node) => node.flushall())
      expect(await redis.get('k')).toBeNull()
      await Promise.all(flushed)
    })

    test('MGET and pipelines are served within a slot, and refused across nodes as on the bare client', async () => {
      const { redis, cached } = await open()
      await redis.mset('{a}1', 1, '{a}2', 2)
      expect(await cached(() => redis.mget('{a}1', '{a}2'), 2)).toEqual(['1', '2'])
      const results = await cached(() => redis.pipeline().get('{a}1').echo('x').exec())
      expect(results.map(([, value]) => value)).toEqual(['1', 'x'])
      await cached(() => redis.get('{b}'))
      await expect(redis.mget('{a}1', '{b}')).rejects.toThrow(/CROSSSLOT/)
      await expect(redis.pipeline().get('{a}1').get('{b}').exec()).rejects.toThrow(/same slots/)
      await expect(redis.pipeline().mget('{a}1', '{b}').exec()).rejects.toThrow(/same slot/)
    })

    test("a pipeline's command without a key goes to the node of its cached key", async () => {
      const { redis, cached } = await open()
      const nodeOfPipeline = async () => (await redis.pipeline().get('k').cluster('myid').exec())[1][1]
      const owner = await nodeOfPipeline()
      await cached(() => redis.get('k'))
      expect(await times(20, nodeOfPipeline)).toEqual(Array(20).fill(owner))
    })

    test('close() restores the nodes too', async () => {
      const { redis, sink } = await open()
      await sink.close()
      expect(redis.nodes().filter((node) => Object.hasOwn(node, 'sendCommand'))).toEqual([])
      expect(Object.getPrototypeOf(redis)).toBe(Cluster.prototype)
    })
  })
})
