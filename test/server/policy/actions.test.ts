import { expect, test } from 'vitest'
import { serverForFile } from '../../support/attached.ts'
import { onEachDatabase, serve, serverTime } from '../support.ts'
import { agentOf, applied, applyPolicy, rule, SOON } from './scene.ts'

const redisServer = await serverForFile()
const OWN = {
  rules: [
    { match: 'balance:*', exact: true },
    { match: 'session:*', hide: true },
    { match: 'product:*', maxStale: '9s', pin: true },
  ],
}

onEachDatabase((storage) => {
  test('an action survives a restart, and ends by the clock', async () => {
    const { clock, pass } = serverTime()
    const options = { storage: await storage(), clock }
    const first = await serve(options)
    await first.parts.deployments.resolve({ name: 'main', nodes: [] })
    const taken = await first.ok('POST', '/api/actions', {
      kind: 'copy',
      key: '"a\\xff*"',
      maxStale: '1s',
      for: '2s',
    })
    await first.stop()

    const second = await serve(options)
    const overlays = () =>
      second.parts.governance.directiveFor({ id: '1', service: 'shop', deployment: 'main' }).overlays
    expect(overlays()).toMatchObject([{ id: taken.id, rules: [{ match: 'a\udcff\\*', copies: 'auto' }] }])
    expect(await second.get(`/api/actions?state=active&key=${encodeURIComponent(taken.key)}`)).toEqual([
      taken,
    ])
    let changes = 0
    second.parts.governance.on('change', () => changes++)
    await pass(2000, [second], 100)
    expect([overlays(), changes]).toEqual([[], 1])
    expect(await second.ok('DELETE', `/api/actions/${taken.id}`)).toMatchObject({
      state: 'expired',
      undoneBy: null,
    })
  })
})

test('cache, limit and degrade each take effect in an agent, and are undone', async () => {
  const server = await serve()
  const { redis, sink } = await agentOf(server, redisServer, 'shop')
  await redis.set('menu', 'soup')
  const during = async (action: object, check: () => Promise<unknown>) => {
    const { id } = await server.ok('POST', '/api/actions', { key: 'menu', ...action })
    await applied(server)
    await check()
    expect(await server.ok('DELETE', `/api/actions/${id}`)).toMatchObject({
      state: 'undone',
      undoneBy: 'admin',
    })
    await applied(server)
    const { cachedReads } = sink.stats()
    for (let n = 0; n < 5; n++) expect(await redis.get('menu')).toBe('soup')
    expect(sink.stats().cachedReads).toBe(cachedReads)
  }
  await during({ kind: 'cache', maxStale: '5s' }, () =>
    expect.poll(() => redis.get('menu').then(() => sink.stats().cachedReads), SOON).toBeGreaterThan(0),
  )
  await during({ kind: 'limit', perSecond: 1, scope: 'process' }, () =>
    expect(Promise.all([1, 2, 3].map(() => redis.get('menu')))).rejects.toMatchObject({
      code: 'RATE_LIMITED',
    }),
  )
  await during({ kind: 'degrade', fallback: 'closed' }, () =>
    expect(redis.get('menu')).resolves.toBe('closed'),
  )
  expect((await server.get('/api/audit?limit=1'))[0]).toMatchObject({ action: 'action.undo', key: 'menu' })
})

test('an action cannot get round exact or name a hidden key, and says where it does nothing', async () => {
  const server = await serve()
  const { redis } = await agentOf(server, redisServer, 'bank', OWN)
  const take = async (action: object) => (await server.call('POST', '/api/actions', action)).body
  const cache = { kind: 'cache', key: 'balance:1', maxStale: '1s' }
  expect((await take(cache)).message).toMatch(/no effect.*exact forbids/)
  expect((await take({ ...cache, key: 'session:abc' })).message).toMatch(/Give match.*"session:\*"/)
  expect((await take({ kind: 'limit', key: 'a', perSecond: 0 })).message).toMatch(
    /perSecond must be a whole number/,
  )
  await agentOf(server, redisServer, 'shop')
  expect((await take(cache)).warnings).toEqual([
    'In bank, it has no effect: exact forbids every stale answer.',
  ])
  expect((await take({ kind: 'degrade', key: 'balance:1', fallback: '0' })).warnings).toEqual([
    expect.stringMatching(/^In bank, reads fail/),
  ])
  await applied(server)
  await expect(redis.get('balance:1')).rejects.toMatchObject({ code: 'DEGRADED' })
})

test('explain goes layer by layer and field by field, and the rollout names who refuses', async () => {
  const server = await serve()
  await agentOf(server, redisServer, 'bank', OWN)
  await agentOf(server, redisServer, 'shop')
  await applyPolicy(server, rule('maxStale: 2s, target: { service: bank }'))
  await server.ok('POST', '/api/actions', { kind: 'limit', key: 'product:1', perSecond: 5 })
  const { groups } = await server.get('/api/policy/explain?key=product:1')
  const [bank, shop] = ['bank', 'shop'].map((name) => groups.find(({ services }) => services.includes(name)))
  expect(bank.layers).toMatchObject([{ kind: 'own' }, { kind: 'server', line: 2 }, { kind: 'action' }])
  expect(bank.fields[0]).toMatchObject({
    value: '9s',
    applies: false,
    why: "overridden by the server's policy, version 1, for service bank",
  })
  const limit = { perSecond: 5, scope: 'fleet' }
  expect(bank.rule).toEqual({ match: 'product:1', maxStale: '2s', pin: true, limit })
  expect(shop.rule).toEqual({ match: 'product:1', limit })

  await applyPolicy(server, rule('maxStale: 2s, copiesOn: sale, target: { service: bank }'))
  const behind = [{ service: 'bank', refusal: expect.stringContaining('copiesOn') }]
  await expect
    .poll(() => server.get('/api/policy/rollout'), SOON)
    .toMatchObject({ version: 2, agents: 2, applied: 1, behind })
})
