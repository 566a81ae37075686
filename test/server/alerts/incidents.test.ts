import { expect, test } from 'vitest'
import { learn, rulesOf } from '../../../src/server/incidents/rules.ts'
import { onEachDatabase } from '../support.ts'
import { hot, stage } from './stage.ts'

const evidence = (clients: string) => [
  {
    node: 'redis:1',
    fault: null,
    info: { connected_clients: clients },
    slowlog: [{ at: 0, ms: 25, command: 'HGETALL', key: 'a|b' }],
  },
]

onEachDatabase((storage) => {
  test('an incident tells its story, moves between servers, and outlasts retention', async () => {
    const { server, start, world, seconds, channel, clock } = await stage({
      storage: await storage(),
      retentionMs: 3_600_000,
    })
    await channel({ name: 'pager' })
    world.keys = [hot('item:1', 500)]
    await seconds(20)
    Object.assign(world, { keys: [hot('item:1', 60_000)], evidence: evidence('at onset') })
    await seconds(2)
    world.evidence = evidence('later')
    await seconds(32)
    const [{ id }] = await server.get('/api/incidents?state=open')
    expect((await server.call('DELETE', `/api/incidents/${id}`)).status).toBe(409)
    await server.ok('PUT', '/api/policy', {
      baseVersion: 0,
      text: 'rules: [{ match: "item:1", maxStale: 2s }]',
    })
    await seconds(1)
    world.keys = [hot('item:1', 60_000, { absorbed: 1, rule: 'item:1' })]
    await seconds(6)
    await server.ok('POST', `/api/incidents/${id}/notes`, { text: 'A push went out.\r\n# <b>Ünplanned</b>' })

    await server.stop()
    const other = await start()
    world.keys = [hot('item:1', 400)]
    await seconds(138)
    const incident = await other.get(`/api/incidents/${id}`)
    expect(incident).toMatchObject({
      title: 'Hot key item:1',
      state: 'closed',
      severity: 'critical',
      before: { accessesPerSec: 500 },
      peak: { accessesPerSec: 60_000, redisPerSec: 60_000 },
      after: { accessesPerSec: 400 },
      alerts: [{ resolution: 'recovered' }],
      evidence: { at: incident.startedAt, nodes: evidence('at onset') },
    })
    const story = incident.timeline
      .filter(({ at }: any) => at >= incident.startedAt)
      .map(({ kind }: any) => kind)
    expect(story).toEqual([
      'detected',
      'fired',
      'alerted',
      'changed',
      'protected',
      'note',
      'resolved',
      'closed',
    ])

    const markdown = await other.get(`/api/incidents/${id}/postmortem`)
    expect(markdown).toContain('| Accesses a second | 500 | 60,000 | 400 |')
    expect(markdown).toContain('- **Protected:** after 35 s')
    expect(markdown).toContain('> A push went out.\n> \\# \\<b\\>Ünplanned\\</b\\>')
    expect(markdown).toContain('| 25 ms | HGETALL | a\\|b |')
    const template = await other.ok('POST', `/api/incidents/${id}/template`, { name: 'Pushes' })
    expect(template.rules).toEqual([{ match: 'item:*', maxStale: '2s' }])

    clock.jump(7_200_000)
    await seconds(2)
    await seconds(600)
    expect(await other.get('/api/alerts')).toEqual([])
    expect(await other.get('/api/deliveries')).toEqual([])
    expect(await other.get(`/api/incidents/${id}`)).toEqual(incident)
    await other.ok('DELETE', `/api/incidents/${id}`)
    expect(await other.get('/api/incidents')).toEqual([])
  })

  test('related alerts share an incident, and search takes every character as text', async () => {
    const { server, world, seconds, adjust, clock } = await stage({ storage: await storage() })
    await adjust({ sustain: '1s' })
    const storm = async (key: string) => {
      world.keys = [...world.keys, hot(key, 25_000)]
      await seconds(3)
    }
    await storm('100%_off!')
    await storm('ÉTÉ\\x')
    clock.jump(1_000_000)
    await storm('100xxoff')
    const [later, first] = await server.get('/api/incidents')
    expect([first.title, later.title]).toEqual(['Hot key 100%_off! and 1 more', 'Hot key 100xxoff'])
    await server.ok('POST', `/api/incidents/${later.id}/notes`, { text: 'The Crawler again' })
    const found = async (q: string) =>
      (await server.get(`/api/incidents?${new URLSearchParams({ q })}`)).map(({ id }: any) => id)
    for (const q of ['_', '100%', '0%_OFF!', 'été\\', '!']) expect(await found(q), q).toEqual([first.id])
    expect(await found('crawler prod')).toEqual([later.id])
    expect(await found('crawler été')).toEqual([])
    expect(await found(' ')).toHaveLength(2)
    const refused = await server.call('POST', `/api/incidents/${first.id}/template`, { name: 'x' })
    expect(refused.body.message).toMatch(/Give rules/)
  })
})

test('a key that is always big keeps its alert, but no incident open', async () => {
  const { server, world, seconds, adjust, clock } = await stage()
  await adjust({ sustain: '1s', recover: '1s' })
  const big = { valueBytes: 5e6 }
  world.keys = [hot('a', 10, big)]
  await seconds(32)
  expect(await server.get('/api/incidents')).toEqual([])
  const startedAt = clock.now() + 1000
  world.keys = [hot('a', 25_000, big)]
  await seconds(4)
  world.keys = [hot('a', 10, big)]
  await seconds(72)
  expect(await server.get('/api/incidents')).toMatchObject([
    { state: 'closed', severity: 'warning', startedAt },
  ])
  expect(await server.get('/api/alerts')).toMatchObject([{ state: 'firing' }])
})

test('degrading a key is no lesson, and does not replace one', () => {
  const live = hot('item:1', 60_000)
  const degraded = { match: 'item:1', degraded: true }
  expect(learn([], live, degraded)).toEqual([])
  const cached = learn([], live, { match: 'item:1', maxStale: '2s' })
  expect(rulesOf(learn(cached, live, degraded))).toEqual([{ match: 'item:*', maxStale: '2s' }])
})
