import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { windowAt } from '../../../src/server/watch/window.ts'
import { startRedis } from '../../support/servers.ts'
import { until } from '../../support/until.ts'
import { ALLOW_DEBUG } from '../../support/version.ts'
import { onEachDatabase } from '../support.ts'
import { forThisTest, UNSCHEDULED, watching } from './scene.ts'

const MINUTE = 60_000

async function fill(redis, key: string, fields: number) {
  for (let start = 0; start < fields; start += 1000)
    await redis.call(
      'hset',
      key,
      ...Array.from({ length: 1000 }, (_, i) => [start + i, 'secret-value']).flat(),
    )
}

function hammer(url: string, key: string) {
  const client = new Redis(url)
  const timer = setInterval(() => void client.pipeline(Array(100).fill(['get', key])).exec(), 10)
  onTestFinished(() => {
    clearInterval(timer)
    client.disconnect()
  })
}

test('with no agent, the overview has nodes, findings, big keys and hot keys, and MONITOR is never scheduled', async () => {
  const redis = await forThisTest(
    startRedis({ args: ['--maxmemory-policy', 'allkeys-lfu', '--lfu-log-factor', '0'] }),
  )
  await fill(redis, 'catalog:all', 30_000)
  await redis.call('set', 'product:7', 'x')
  hammer(redis.url, 'product:7')
  const server = await watching()
  await server.register({ url: redis.url }, { scanWindow: null })
  await server.pass(3000)

  const overview = await server.get('/api/overview')
  expect(overview).toMatchObject({ agents: 0, totals: null, unseen: null, nodes: [{ up: true }] })
  expect(overview.seenKeys[0]).toMatchObject({ key: 'product:7', source: 'lfu', perSec: null })
  expect(overview.bigKeys).toMatchObject([{ key: 'catalog:all', elements: 30_000 }])
  expect(overview.findings).toContainEqual(expect.objectContaining({ kind: 'big-key', key: 'catalog:all' }))
  expect(await redis.commandCalls()).not.toHaveProperty('monitor')
  const { remedy } = await server.get('/api/key?key=catalog:all')
  expect(remedy.kind).toBe('big')
  expect(remedy.steps).toContainEqual(
    expect.objectContaining({ command: expect.stringMatching(/^heatsink split/) }),
  )
})

test('says what it could not see, and an operator may ask for MONITOR', async () => {
  const redis = await forThisTest(startRedis())
  await redis.call('set', 'product:7', 'x')
  hammer(redis.url, 'product:7')
  const server = await watching()
  await server.register({ url: redis.url }, { scanWindow: null })
  await server.pass(1000)
  expect((await server.get('/api/overview')).unseen).toMatch(/HOTKEYS: .*LFU: .*run doctor with MONITOR/)
  expect(await redis.commandCalls()).not.toHaveProperty('monitor')

  const checkup = await server.ok('POST', '/api/doctor', { monitor: true })
  expect(checkup.requestedBy).toBe('admin')
  expect(checkup.findings).toContainEqual(expect.objectContaining({ kind: 'hot-key', key: 'product:7' }))
  expect((await server.get('/api/audit'))[0].summary).toBe('ran doctor on shop with MONITOR')
  expect((await server.get('/api/key?key=product:7')).remedy).toMatchObject({ kind: 'read-hot' })

  await server.pass(MINUTE)
  expect(await server.get('/api/doctor')).toMatchObject({
    requestedBy: null,
    seenKeys: [{ source: 'monitor' }],
  })
  await redis.kill()
  expect(await server.call('POST', '/api/doctor')).toMatchObject({
    status: 502,
    body: { message: expect.stringContaining('Cannot connect') },
  })
})

onEachDatabase((storage) => {
  test('scans once in each window, compares with the scan before, and keeps the latest', async () => {
    const redis = await forThisTest(startRedis())
    await fill(redis, 'cart:1', 6000)
    const server = await watching({ storage: await storage() })
    // The clock starts at midnight UTC.
    const scanWindow = { from: '08:01', to: '08:30', timeZone: 'Asia/Shanghai' }
    await server.register({ url: redis.url }, { ...UNSCHEDULED, scanWindow })
    const skip = async (ms: number) => {
      server.time.clock.jump(ms)
      await server.pass(12_000)
      return server.get('/api/scans')
    }
    expect(await skip(0)).toEqual([])
    expect(await skip(MINUTE)).toMatchObject([
      { state: 'done', requestedBy: null, keys: 1, bigKeys: 1, fraction: 1 },
    ])
    expect(await skip(20 * MINUTE)).toHaveLength(1)
    await fill(redis, 'cart:1', 12_000)
    const [second] = await skip(1430 * MINUTE)
    const { comparison } = (await server.get(`/api/scans/${second.id}`)).report
    expect(comparison.keys).toMatchObject([{ key: 'cart:1' }])
    expect(comparison.keys[0].growth).toBeGreaterThan(100_000)

    for (let i = 0; i < 15; i++) await server.scan({ match: 'nothing:*' })
    expect(await server.get('/api/scans')).toHaveLength(15)
    expect(await server.parts.watch.bigKeys('shop')).toMatchObject([{ key: 'cart:1', elements: 12_000 }])
    expect((await server.call('POST', '/api/scans', { match: '[' })).status).toBe(400)
  })
})

test('a scan shows its progress, runs alone, and can be stopped', async () => {
  const redis = await forThisTest(startRedis({ args: ALLOW_DEBUG }))
  await redis.call('debug', 'populate', 600_000)
  const server = await watching()
  await server.register({ url: redis.url })
  const { id } = await server.ok('POST', '/api/scans')
  expect((await server.call('POST', '/api/scans')).status).toBe(409)
  const running = await until(async () => {
    server.time.clock.advance(1000)
    const [run] = await server.get('/api/scans')
    return run.keys > 0 && run
  })
  expect(running.state).toBe('running')
  expect(running.fraction).toBeCloseTo(running.keys / 600_000)
  await server.ok('POST', `/api/scans/${id}/stop`)
  await server.core.jobs.idle()
  expect(await server.get(`/api/scans/${id}`)).toMatchObject({
    state: 'partial',
    report: { complete: false },
  })
})

test('names that a rule hides stay out of scans, findings and the slow log, also if the rule comes later', async () => {
  const redis = await forThisTest(
    startRedis({ args: ['--slowlog-log-slower-than', '0', '--slowlog-max-len', '9999'] }),
  )
  const long = `session:alice:${'x'.repeat(200)}:cart`
  for (const key of ['session:alice:cart', long, 'catalog:all']) await fill(redis, key, 25_000)
  const server = await watching()
  await server.register({ url: redis.url })
  const before = await server.scan()
  await server.ok('POST', '/api/doctor')
  expect(JSON.stringify(before)).toContain('alice')

  await server.ok('PUT', '/api/policy', {
    text: 'rules: [{ match: "session:*:cart", hide: true }]',
    baseVersion: 0,
  })
  const after = await server.scan()
  for (const key of ['session:alice:cart', long, 'catalog:all'])
    await redis.call('hset', key, 'f', 'secret-value')
  const [evidence] = await server.parts.watch.evidence('shop')
  const paths = ['overview', 'doctor', `scans/${before.id}`, `scans/${after.id}`]
  const shown = await Promise.all(paths.map((path) => server.get(`/api/${path}`)))
  const stored = await server.core.db
    .selectFrom('inspections')
    .selectAll()
    .where('id', '=', after.id)
    .execute()
  expect(JSON.stringify([shown, evidence, stored]).match(/.{0,40}(alice|secret-value)/g)).toBeNull()
  const keys = ['catalog:all', 'session:*:cart', 'session:*:cart']
  expect(
    evidence.slowlog
      .filter(({ command }) => command === 'HSET')
      .slice(0, 3)
      .map(({ key }) => key),
  ).toEqual(keys)
  expect(evidence.info.redis_version ?? evidence.info.valkey_version).toBeDefined()
  expect(shown[0].bigKeys.map(({ key }) => key).sort()).toEqual(keys)
  expect(
    shown[1].findings
      .filter(({ kind }) => kind === 'big-key')
      .map(({ key }) => key)
      .sort(),
  ).toEqual(keys)
})

test('a window may span midnight, and a repeated hour opens no second one', () => {
  const window = { from: '23:30', to: '01:30', timeZone: 'America/New_York' }
  const at = (time: string) => windowAt(window, Date.parse(time))
  const day = at('2027-11-06T23:30-04:00')
  expect(at('2027-11-06T23:29-04:00')).toBeUndefined()
  expect([at('2027-11-07T01:15-04:00'), at('2027-11-07T01:15-05:00')]).toEqual([day, day])
  expect(at('2027-11-07T01:30-05:00')).toBeUndefined()
  expect(at('2027-11-07T23:45-05:00')).toBe(day + 1)
})
