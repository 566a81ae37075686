import { expect, test } from 'vitest'
import { ownRedis } from '../../scan/support.ts'
import { agentOf, applied, applyPolicy, SOON } from '../policy/scene.ts'
import { onEachDatabase, serve, serverTime } from '../support.ts'

const HOUR = 3_600_000
const sale = (startsAt: number, more = {}) => ({
  name: 'Midnight',
  keys: 'item:1\nitem:2\nstock:1',
  peakPerSec: 50_000,
  startsAt,
  endsAt: startsAt + HOUR,
  maxStale: '2s',
  ...more,
})

onEachDatabase((storage) => {
  test('a campaign is in force from its warm-up to its end, also after a restart', async () => {
    const { clock, pass } = serverTime()
    const options = { storage: await storage(), clock }
    const first = await serve(options)
    await first.parts.deployments.resolve({ name: 'main', nodes: ['a:1', 'b:1', 'c:1'] })
    await applyPolicy(first, 'rules: [{ match: "stock:*", exact: true }]')
    const { id, plan } = await first.ok(
      'POST',
      '/api/campaigns',
      sale(clock.now() + HOUR, { startsAt: '2027-01-01T09:00+08:00' }),
    )
    expect(plan).toMatchObject({
      copies: 3,
      limitPerSec: 75_000,
      alertOverPerSec: 50_000,
      exactKeys: ['stock:1'],
    })
    expect(plan.warnings.join(' ')).toMatch(/needs 4 places.*Under exact.*stock:1/)
    await first.stop()

    const server = await serve(options)
    const after = async (minutes: number) => {
      clock.jump(minutes * 60_000 - 1000)
      await pass(1000, [server], 100)
      const { overlays } = server.parts.governance.directiveFor({
        id: '1',
        service: 'shop',
        deployment: 'main',
      })
      return [(await server.get(`/api/campaigns/${id}`)).state, overlays.flatMap(({ warm }) => warm)]
    }
    expect(await after(49)).toEqual(['scheduled', []])
    expect(await after(1)).toEqual(['warming', ['item:1', 'item:2']])
    expect(await after(10)).toEqual(['live', ['item:1', 'item:2']])
    expect(await after(60)).toEqual(['ended', []])
    expect(await server.get('/api/campaigns?deployment=main')).toMatchObject([{ id }])
  })
})

test('a request that leaves something to guess is refused', async () => {
  const server = await serve()
  await server.parts.deployments.resolve({ name: 'main', nodes: [] })
  const refusal = async (more: object) =>
    (await server.call('POST', '/api/campaigns', sale(Date.now(), more))).body.message
  expect(await refusal({ maxStale: undefined })).toMatch(/^maxStale/)
  expect(await refusal({ startsAt: '2030-01-01T00:00:00' })).toMatch(/with its zone/)
  expect(await refusal({ startsAt: 1_900_000_000, endsAt: 1_900_003_600 })).toMatch(
    /milliseconds, not seconds/,
  )
  expect(await refusal({ endsAt: 0 })).toMatch(/after startsAt/)
  const { rule, copies } = await server.ok(
    'POST',
    '/api/campaigns/plan',
    sale(Date.now(), { maxStale: null }),
  )
  expect([rule.maxStale, copies, await server.get('/api/campaigns')]).toEqual([undefined, 1, []])
})

test('agents warm the keys, readiness finds what is missing or expiring, and cancelling undoes it', async () => {
  const [server, redisServer] = [await serve(), await ownRedis()]
  const { redis, sink } = await agentOf(server, redisServer, 'shop', {
    rules: [{ match: 'stock:*', exact: true }],
  })
  await redisServer.call('mset', 'item:1', 'shoes', 'stock:1', '5')
  const { id, plan } = await server.ok('POST', '/api/campaigns', sale(Date.now() + 60_000))
  expect(plan).toMatchObject({ copies: 1, exactKeys: ['stock:1'] })
  const readiness = () => server.get(`/api/campaigns/${id}/readiness`)
  await expect.poll(readiness, SOON).toMatchObject({ state: 'not-ready', source: 'agents' })
  await redisServer.call('set', 'item:2', 'hat', 'ex', 600)
  await expect.poll(readiness, SOON).toMatchObject({ state: 'unknown', source: 'agents' })

  await server.ok('POST', '/api/deployments', { connection: { url: redisServer.url } })
  await redisServer.call('del', 'stock:1')
  const keys = [{ state: 'ok' }, { state: 'expires' }, { state: 'missing', exact: true }]
  expect(await readiness()).toMatchObject({ state: 'not-ready', source: 'redis', keys })
  await redisServer.call('set', 'stock:1', '5')
  await redisServer.call('expire', 'item:2', 7200)
  await expect.poll(readiness, SOON).toMatchObject({ state: 'ready' })
  await expect.poll(() => redis.get('item:1').then(() => sink.stats().cachedReads), SOON).toBeGreaterThan(0)

  expect(await server.ok('DELETE', `/api/campaigns/${id}`)).toMatchObject({
    state: 'cancelled',
    cancelledBy: 'admin',
  })
  await applied(server)
  expect(sink.stats().cache.entries).toBe(0)
  await redisServer.stop()
  expect(await readiness()).toMatchObject({
    state: 'not-ready',
    keys: keys.map(() => ({ state: 'unknown' })),
  })
})
