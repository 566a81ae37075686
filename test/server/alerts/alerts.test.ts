import { expect, test } from 'vitest'
import { onEachDatabase } from '../support.ts'
import { hot, stage } from './stage.ts'

onEachDatabase((storage, kind) => {
  test('an alert fires, escalates, outlasts a restart without agents, and recovers', async () => {
    const { server, start, world, seconds, channel } = await stage({ storage: await storage() })
    const [all, pager] = [await channel(), await channel({ minSeverity: 'critical' })]
    const key = 'item:\0:1'
    world.keys = [hot(key, 25_000)]
    await seconds(30)
    expect(await server.get('/api/alerts')).toEqual([])
    await seconds(2)
    const [alert] = await server.get(`/api/alerts?state=firing&key=${encodeURIComponent(key)}`)
    expect(alert).toMatchObject({ key, severity: 'warning', firedAt: alert.startedAt + 30_000 })
    world.keys = [hot(key, 120_000)]
    await seconds(12)

    await server.stop()
    world.agents = 0
    const next = await start()
    await seconds(64)
    expect(await next.get('/api/alerts')).toMatchObject([{ id: alert.id, state: 'firing', noData: true }])
    Object.assign(world, { agents: 10, keys: [] })
    await seconds(72)
    expect(await next.get(`/api/alerts/${alert.id}`)).toMatchObject({
      resolution: 'recovered',
      peak: { accessesPerSec: 120_000 },
    })
    expect(all.news()).toEqual([
      `firing warning ${key}`,
      `escalated emergency ${key}`,
      `resolved emergency ${key}`,
    ])
    expect(pager.news()).toEqual([`firing emergency ${key}`, `resolved emergency ${key}`])
  })

  test.runIf(kind === 'postgres')(
    'two servers that both take themselves for the owner raise one alert and send it once',
    async () => {
      const { server, start, world, seconds, channel, adjust } = await stage({ storage: await storage() })
      const other = await start()
      for (const { core } of [server, other]) core.peers.owns = () => true
      const hook = await channel()
      await adjust({ sustain: '3s' })
      world.keys = [hot('a', 25_000)]
      await seconds(15)
      expect(hook.news()).toEqual(['firing warning a'])
      expect(await other.get('/api/incidents')).toHaveLength(1)
      const rows = await other.core.db.selectFrom('alerts').selectAll().execute()
      expect(rows).toHaveLength(1)
      const twin = other.core.db.insertInto('alerts').values(rows.map((row) => ({ ...row, id: 'twin' })))
      await expect(twin.execute()).rejects.toThrow(/unique/i)
    },
  )

  test('conditions can be combined and aimed, and an edit of an old version is refused', async () => {
    const { server, world, seconds, adjust } = await stage({ storage: await storage() })
    const stale = await server.get('/api/alert-settings')
    const any = [
      { metric: 'writesPerSec', over: 50 },
      { metric: 'valueBytes', over: 1000 },
    ]
    const all = [{ metric: 'accessesPerSec', over: 100 }]
    await adjust({
      conditions: [
        {
          name: 'Carts',
          on: 'key',
          match: 'cart:*',
          except: ['cart:0'],
          all,
          any,
          sustain: '2s',
          severity: 'critical',
        },
        { name: 'Elsewhere', on: 'key', deployment: 'staging', all, sustain: '2s' },
        { name: 'Off', on: 'key', enabled: false, all, sustain: '2s' },
      ],
    })
    expect((await server.call('PUT', '/api/alert-settings', stale)).status).toBe(409)
    const writes = { writesPerSec: 60 }
    world.keys = [
      hot('cart:0', 200, writes),
      hot('cart:1', 200, writes),
      hot('cart:2', 200),
      hot('cart:3', 1, writes),
      hot('x', 200, writes),
    ]
    await seconds(4)
    expect(await server.get('/api/alerts')).toMatchObject([
      { key: 'cart:1', severity: 'critical', conditions: ['Carts'] },
    ])
    await server.ok('PUT', '/api/alert-settings', await server.get('/api/alert-settings/defaults'))
    await seconds(31)
    expect(await server.get('/api/alerts')).toMatchObject([{ resolution: 'condition-removed' }])
  })

  test('a silence holds notices back until it ends, but not the recovery of what was announced', async () => {
    const { server, world, seconds, channel, adjust } = await stage({ storage: await storage() })
    const hook = await channel()
    await adjust({ sustain: '1s', recover: '1s' })
    await server.ok('POST', '/api/silences', { match: 'sale:*', for: '35s', reason: 'planned' })
    world.keys = [hot('sale:1', 25_000), hot('other', 25_000)]
    await seconds(33)
    expect(hook.news()).toEqual(['firing warning other'])
    const [{ id }] = await server.get('/api/alerts?key=other')
    await server.ok('POST', '/api/silences', { alertId: id, until: '2027-01-01T09:00:00+08:00' })
    world.keys = [hot('sale:1', 25_000), hot('other', 60_000)]
    await seconds(4)
    world.keys.pop()
    await seconds(3)
    expect(hook.news().slice(1)).toEqual(['firing warning sale:1', 'resolved critical other'])
    const silences = await server.get('/api/silences')
    expect(silences).toMatchObject([{ about: 'other in prod', createdBy: 'admin' }])
    await server.ok('DELETE', `/api/silences/${silences[0].id}`)
    expect(await server.get('/api/silences')).toEqual([])
  })
})

test('bad settings and silences are refused with their cause', async () => {
  const { server } = await stage()
  const settings = await server.get('/api/alert-settings')
  const refusal = async (changes: object) =>
    (await server.call('PUT', '/api/alert-settings', { ...settings, ...changes })).body.message
  expect(await refusal({ sustain: '30' })).toMatch(/^sustain: .*unit/)
  expect(await refusal({ conditions: [{ name: 'a', on: 'key' }] })).toMatch(/needs a test/)
  expect(await refusal({ conditions: [{ name: 'a', on: 'finding', level: 'warning', match: '[' }] })).toMatch(
    /match: has a/,
  )
  expect(await refusal({ steps: { warning: 3, critical: 2, emergency: 4 } })).toMatch(/must rise/)
  const silence = async (body: object) => (await server.call('POST', '/api/silences', body)).body.message
  expect(await silence({ for: '1h' })).toMatch(/give alertId, deployment or match/)
  expect(await silence({ match: '*', until: 1_800_000_000 })).toMatch(/in the future/)
  expect(await silence({ deployment: 'prd', for: '1h' })).toMatch(/"prod"/)
})

test('agents that reconnect are neither a recovery nor a surge', async () => {
  const { server, world, seconds } = await stage()
  world.keys = [hot('a', 25_000), hot('b', 9000)]
  await seconds(100)
  Object.assign(world, { agents: 1, keys: [hot('a', 2500), hot('b', 900)] })
  await seconds(55)
  Object.assign(world, { agents: 10, keys: [hot('a', 25_000), hot('b', 9000), hot('c', 5000)] })
  await seconds(35)
  expect(await server.get('/api/alerts')).toMatchObject([
    { key: 'c', conditions: ['Surge'], beforePerSec: 0 },
    { key: 'a', state: 'firing', conditions: ['High rate'] },
  ])
})

test("nodes and doctor's findings alert, and a hot key that both see alerts once", async () => {
  const { server, world, seconds } = await stage()
  const finding = {
    node: 'redis:1',
    severity: 'critical',
    summary: 'It is bad.',
    remedy: 'Mend it.',
  } as const
  world.nodes = [{ pingMs: 150 }, { node: 'redis:2', up: false, pingMs: null }]
  world.keys = [hot('a', 25_000)]
  world.findings = [
    { ...finding, kind: 'hot-key', key: 'a' },
    { ...finding, kind: 'node-down', node: 'redis:2' },
    { ...finding, kind: 'memory-full' },
    { ...finding, kind: 'memory-skew', severity: 'warning' },
  ]
  await seconds(32)
  const alerts = await server.get('/api/alerts')
  expect(
    alerts
      .map((one: any) => `${one.severity} ${one.finding ?? one.conditions} ${Boolean(one.incidentId)}`)
      .sort(),
  ).toEqual([
    'critical Node down true',
    'critical memory-full true',
    'warning High rate true',
    'warning Slow node true',
    'warning memory-skew false',
  ])
  world.keys = []
  await seconds(72)
  expect(await server.get('/api/alerts')).toHaveLength(alerts.length)
})

test("a drill's alert is marked, and ends with the drill unless real traffic goes on", async () => {
  const { server, world, seconds, channel, clock } = await stage()
  const hook = await channel({ minSeverity: 'warning' })
  let keys = ['scratch', 'sale']
  server.parts.alerts.watchFor(() =>
    keys.map((key) => ({ deployment: 'prod', key, overPerSec: 100, label: 'Drill', drill: true })),
  )
  world.keys = [hot('scratch', 500), hot('sale', 25_000)]
  const since = clock.now()
  await seconds(33)
  expect(await server.parts.alerts.about('prod', ['scratch', 'none'], since)).toEqual([
    {
      key: 'scratch',
      firedAt: since + 31_000,
      deliveries: [{ channel: expect.any(String), deliveredAt: expect.any(Number), error: null }],
    },
  ])
  expect(hook.requests[0]?.json.notices.map(({ alert }: any) => alert.drill)).toEqual([true, true])
  keys = []
  world.keys.shift()
  await seconds(33)
  expect(hook.news().slice(2)).toEqual(['resolved minor scratch', 'firing warning sale'])
  expect(await server.get('/api/incidents')).toMatchObject([
    { drill: false, title: 'Hot key sale' },
    { drill: true, alertCount: 2 },
  ])
})
