import { promisify } from 'node:util'
import * as redis6 from 'redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { attach } from '../../../src/index.ts'
import { slotOf } from '../../../src/redis/slots.ts'
import { attachForTest, CACHE_ALL, forSuite, SHARE_ALL, times } from '../../support/attached.ts'
import { nodeRedises, opened } from '../../support/node-redis.ts'
import { startCluster, startRedis, startSentinel } from '../../support/servers.ts'
import { NO_TRACKING } from '../../support/version.ts'
import { outcome, scenesForFile } from './scene.ts'

const scenes = await scenesForFile()
const usual = nodeRedises.filter(({ major, RESP }) => (major === 6) === (RESP === 3))
const sideConnections = async (server) =>
  (await server.call('client', 'list')).match(/name=heatsink/g)?.length ?? 0

describe.each(scenes)('$name', ({ kind, major, create, open, direct, serverOf }) => {
  test('closing the client answers the waiting reads, and closes the sink', async () => {
    await direct('set', 'k', 'v')
    const { redis, sink, cached } = await open({
      rules: [{ match: 'c', pin: true, maxStale: '10s' }, ...SHARE_ALL.rules],
    })
    await cached(() => redis.get('c'))
    const reads = times(5, () => redis.get('k'))
    await redis.close()
    expect(await reads).toEqual(Array(5).fill('v'))
    expect(() => sink.setPolicy({})).toThrow(/closed/)
    await expect.poll(async () => sideConnections(await serverOf('c'))).toBe(0)
  })

  test("closing the sink restores the client, and keeps the application's listeners", async () => {
    const redis = await opened(create())
    const prototype = Object.getPrototypeOf(redis._self)
    const sink = attach(redis, CACHE_ALL)
    expect(() => attach(redis.withTypeMapping({}))).toThrow(/already attached/)
    await redis.set('k', 'v')
    await sink.close()
    expect(Object.getPrototypeOf(redis._self)).toBe(prototype)
    expect(redis._self.listenerCount('error')).toBe(1)
    expect(await redis.get('k')).toBe('v')
  })

  test('a lost connection empties the cache, which then fills again', async () => {
    const server = await serverOf('k')
    await server.call('acl', 'setuser', 'default', ...NO_TRACKING)
    onTestFinished(() => server.call('acl', 'setuser', 'default', '+@all'))
    const { redis, cached } = await open(CACHE_ALL, {}, { maximum: 1 })
    await cached(() => redis.get('k'))
    await direct('set', 'k', 'new')
    expect(await redis.get('k')).toBe(null)
    await server.call('client', 'kill', 'type', 'normal')
    await expect.poll(() => outcome(redis.get('k')), { timeout: 10_000 }).toBe('new')
    expect(await cached(() => redis.get('k'))).toBe('new')
  })

  if (kind !== 'client') return

  test('legacy(), SELECT, reset() and duplicate() see what they would on the bare client', async () => {
    await direct('set', 'k', 'zero')
    const { redis, cached } = await open(CACHE_ALL)
    const legacy = redis.legacy()
    expect(await cached(() => promisify(legacy.get).call(legacy, 'k'))).toBe('zero')
    await redis.select(1)
    legacy.set('k', 'one')
    expect(await redis.get('k')).toBe('one')
    await cached(() => redis.get('k'))
    expect(await (await opened(redis.duplicate())).get('k')).toBe('zero')
    await redis.reset()
    // node-redis 5 selects its last db again.
    expect(await redis.get('k')).toBe(major > 5 ? 'zero' : 'one')
  })

  test('a subscriber reads only if the bare client could', async () => {
    const [{ redis, cached }, bare] = [await open(CACHE_ALL), await opened(create())]
    await cached(() => redis.get('k'))
    await Promise.all([redis, bare].map((client) => client.subscribe('news', () => {})))
    expect(await outcome(redis.get('k'))).toBe(await outcome(bare.get('k')))
  })

  test('a full queue never leaves the connection inside MULTI', async () => {
    const { redis } = await open(SHARE_ALL, { commandsQueueMaxLength: 8 })
    for (let round = 0; round < 10; round++) await times(40, (n) => outcome(redis.hGet(`h${n % 7}`, 'f')))
    expect(await redis.ping()).toBe('PONG')
  })
})

test('what cannot be attached is refused with advice', () => {
  const socket = { path: '/nowhere' }
  const client = redis6.createClient({ socket })
  const several = redis6.createMultiDbClient({ databases: [{ options: { socket } }] })
  const cases = [
    [Promise.resolve(client), /await it first/],
    [client.legacy(), /attach the client itself/],
    [client.multi(), /heatsink proxy/],
    [several.client, /heatsink proxy/],
  ]
  for (const [given, message] of cases) {
    expect(() => attach(given)).toThrow(expect.objectContaining({ code: 'UNSUPPORTED_CLIENT' }))
    expect(() => attach(given)).toThrow(message)
  }
})

describe('TLS, a URL, a db and a credentials provider', () => {
  const suite = forSuite(() => startRedis({ tls: true, args: ['--requirepass', 'admin'] }))

  test.each(usual)('$name', async ({ createClient, RESP, major }) => {
    const server = suite.current
    const needed = [
      '+select',
      '+client|id',
      '+client|tracking',
      '+subscribe',
      'resetchannels',
      '&__redis__:invalidate',
    ]
    await server.call('acl', 'setuser', 'shop', 'reset', 'on', '>pw', '~*', '+@read', '+set', ...needed)
    const options = () => ({
      RESP,
      url: `rediss://${server.host}:${server.port}/3`,
      socket: { ...server.tls },
      credentialsProvider: {
        type: 'async-credentials-provider',
        credentials: async () => ({ username: 'shop', password: 'pw' }),
      },
    })
    const key = `k${major}`
    const { redis, cached, events } = attachForTest(await opened(createClient(options())), CACHE_ALL)
    await cached(() => redis.get(key))
    await (await opened(createClient(options()))).set(key, 'v')
    await expect.poll(() => redis.get(key)).toBe('v')
    expect(events.warning).toEqual([])
  })
})

test.each(usual)('$name follows a Sentinel failover', async ({ createSentinel, RESP }) => {
  const group = await startSentinel()
  onTestFinished(() => group.stop())
  const client = createSentinel({
    RESP,
    name: group.name,
    sentinelRootNodes: group.sentinels,
    scanInterval: 200,
  })
  const { redis, sink, cached } = attachForTest(await opened(client), CACHE_ALL)
  await cached(() => redis.get('k'))
  const primary = await group.failover()
  await primary.call('set', 'k', 'new')
  await expect.poll(() => redis.get('k'), { timeout: 15_000 }).toBe('new')
  await cached(() => redis.get('k'))
  await primary.call('set', 'k', 'newer')
  await expect.poll(() => redis.get('k')).toBe('newer')
  expect(sink.stats().tracking.nodes).toEqual([{ node: `${primary.host}:${primary.port}`, state: 'active' }])
})

describe('a cluster with replicas', () => {
  const suite = forSuite(() => startCluster({ primaries: 2, replicas: 1 }))

  test.each(usual)('$name follows a slot that moves', async ({ createCluster, RESP, major }) => {
    const cluster = suite.current
    const key = `moving${major}`
    const rootNodes = cluster.seeds.map((socket) => ({ socket }))
    const client = createCluster({ RESP, rootNodes, useReplicas: true, minimizeConnections: true })
    const { redis, sink, cached } = attachForTest(await opened(client), CACHE_ALL)
    await redis.set(key, 'old')
    await expect.poll(() => cached(() => redis.get(key))).toBe('old')
    const from = await cluster.primaryOf(key)
    const target = (await Promise.all(['a', 'b'].map((name) => cluster.primaryOf(name)))).find(
      (node) => node !== from,
    )
    await cluster.moveSlot(slotOf(key), target)
    await redis.set(key, 'new')
    expect(await cached(() => redis.get(key))).toBe('new')
    await target.call('set', key, 'newer')
    await expect.poll(() => redis.get(key)).toBe('newer')
    expect(sink.stats().tracking.nodes).toContainEqual({
      node: `${target.host}:${target.port}`,
      state: 'active',
    })
  })
})
