import { expect, test } from 'vitest'
import { startCluster, startRedis, startSentinel } from '../../support/servers.ts'
import { until } from '../../support/until.ts'
import { isRedis6 } from '../../support/version.ts'
import { onEachDatabase, serverTime } from '../support.ts'
import { addressOf, forThisTest, watching } from './scene.ts'

const primariesIn = (nodes) =>
  nodes.filter(({ up, role }) => up && role === 'primary').map(({ node }) => node)

test('polls on one kept connection with PING and INFO only, and unknown is not zero', async () => {
  const redis = await forThisTest(startRedis({ args: ['--maxmemory', '64mb'] }))
  const server = await watching()
  await server.register({ url: redis.url })
  const [first] = await server.parts.watch.nodes('shop')
  expect(first).toMatchObject({ up: true, commandsPerSec: null, maxMemoryBytes: 64 * 2 ** 20 })

  await redis.call('config', 'resetstat')
  await server.pass(2000)
  await redis.call('eval', "for i = 1, 5000 do redis.call('get', 'absent') end", 0)
  await server.pass(2000)
  const [load] = await server.parts.watch.nodes('shop')
  expect(load.hitRate).toBe(0)
  expect(load.commandsPerSec).toBeGreaterThan(500)
  await server.pass(16_000)
  expect(await redis.commandCalls()).toEqual({
    [isRedis6 ? 'config' : 'config|resetstat']: 1,
    eval: 1,
    get: 5000,
    ping: 10,
    info: 10,
  })
  expect((await redis.info('stats')).total_connections_received).toBe('0')
  const { nodes } = await server.get('/api/overview')
  expect(Math.max(...nodes[0].sparkline)).toBe(load.commandsPerSec)

  await redis.call('acl', 'setuser', 'default', '-info')
  await server.pass(2000)
  expect(await server.parts.watch.nodes('shop')).toMatchObject([
    { up: true, cpu: null, clients: null, fault: expect.stringContaining('+info') },
  ])
})

test('a frozen node holds up no other, and a cluster outlives the node in its URL', async () => {
  const cluster = await forThisTest(startCluster({ replicas: 1 }))
  const [seed, frozen] = cluster.nodes
  const server = await watching()
  const nodes = () => server.parts.watch.nodes('shop')
  await server.register({ url: seed.url })
  expect(primariesIn(await nodes())).toHaveLength(3)

  frozen.pause()
  server.time.clock.advance(2000)
  const now = server.time.clock.now()
  const fresh = await until(async () => {
    const all = await nodes()
    return all.filter(({ at }) => at === now).length === all.length - 1 && all
  })
  expect(fresh.find(({ at }) => at < now)).toMatchObject({ node: addressOf(frozen), up: true })
  await server.core.jobs.idle()
  frozen.resume()
  expect((await server.get('/api/doctor')).findings).toMatchObject([
    { kind: 'node-down', node: addressOf(frozen) },
  ])
  await server.pass(2000)
  expect((await server.get('/api/doctor')).findings).toEqual([])

  await seed.kill()
  const promoted = await cluster.failover(seed)
  await server.pass(6000)
  expect(primariesIn(await nodes())).toContain(addressOf(promoted))
  expect((await server.get('/api/doctor')).findings).toEqual([])
  expect((await server.scan()).state).toBe('done')
  expect(await server.parts.deployments.resolve({ nodes: [addressOf(promoted)] })).toBe('shop')
})

test('follows a Sentinel failover', async () => {
  const group = await forThisTest(startSentinel())
  const server = await watching()
  await server.register({ url: `redis+sentinel://${addressOf(group.sentinel)}/${group.name}` })
  expect(await server.parts.deployments.resolve({ nodes: ['sentinel:shop'] })).toBe('shop')
  expect(primariesIn(await server.parts.watch.nodes('shop'))).toEqual([addressOf(group.primary)])
  const promoted = await group.failover()
  await group.replica.kill()
  await server.pass(6000)
  expect(primariesIn(await server.parts.watch.nodes('shop'))).toEqual([addressOf(promoted)])
  expect(await server.parts.watch.findings('shop')).toEqual([])
})

onEachDatabase((storage) => {
  test('one of two servers polls and reports metrics, both answer, and the other takes over', async () => {
    const redis = await forThisTest(startRedis())
    const [options, time] = [{ storage: await storage() }, serverTime()]
    const servers = [await watching(options, time), await watching(options, time)]
    await time.pass(2000, servers)
    await servers[0].register({ url: redis.url })
    await time.pass(6000, servers)
    const pollers = async () => (await redis.call<string>('client', 'list')).match(/name=heatsink/g)
    expect(await pollers()).toHaveLength(1)
    for (const server of servers)
      expect((await server.get('/api/overview')).nodes).toMatchObject([{ up: true }])
    const scraped = await Promise.all(servers.map((server) => server.get('/metrics')))
    expect(scraped.join('\n').match(/^heatsink_node_up\{.*\} 1$/gm)).toHaveLength(1)

    const [owner, heir] = servers[0].core.peers.owns('shop') ? servers : servers.toReversed()
    const { id } = await heir.scan()
    expect((await owner.get(`/api/scans/${id}`)).state).toBe('done')
    await owner.stop()
    // One heartbeat, which falls between two polls.
    await heir.pass(1000)
    expect(await pollers()).toHaveLength(1)
    expect(await heir.get('/metrics')).toMatch(/^heatsink_node_up\{.*\} 1$/m)
  })
})
