import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { Registry } from 'prom-client'
import { expect, onTestFinished, test } from 'vitest'
import { attach } from '../../../src/index.ts'
import { startRedis } from '../../support/servers.ts'
import { until } from '../../support/until.ts'
import { serve, TOKEN } from '../support.ts'
import { forThisTest, UNSCHEDULED } from './scene.ts'

const TTL = { ttl: '10m', maxLoads: 1000 } as const
const row = async (key: string) => ({ key })
const slowly = (ms: number) => (key: string) => sleep(ms, { key })
const fileOf = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8')
const namesIn = (text: string) => [...new Set(text.match(/\bheatsink_\w+/g))].sort()

/** A registered Redis with three agents, whose `drive` makes about 200 calls a second until it is stopped. */
async function shop(server, name: string, policy = {}) {
  const redis = await forThisTest(startRedis())
  await server.ok('POST', '/api/deployments', { name, connection: { url: redis.url }, schedule: UNSCHEDULED })
  const clients = Array.from({ length: 3 }, () => new Redis(redis.url))
  const sinks = clients.map((client) =>
    attach(client, { ...policy, server: { url: server.url, token: TOKEN } }),
  )
  const timers: NodeJS.Timeout[] = []
  const leave = async () => {
    for (const timer of timers) clearInterval(timer)
    await Promise.all(sinks.map((sink) => sink.close()))
    for (const client of clients) client.disconnect()
  }
  onTestFinished(leave)
  await until(() => server.parts.fleet.view(name)?.agents === 3)
  const checkup = () => server.get(`/api/doctor?deployment=${name}`)
  return {
    redis,
    clients,
    sinks,
    leave,
    checkup,
    drive(call: (sink, index: number) => Promise<unknown>) {
      let index = 0
      const turn = () => {
        for (let i = 0; i < 10; i++) call(sinks[index % 3], index++).catch(() => {})
      }
      timers.push(setInterval(turn, 50))
    },
    async finding(kind: string) {
      const found = async () => {
        const { findings, verdict, health } = await checkup()
        if (findings[0]?.kind !== kind) throw new Error(`${verdict} ${JSON.stringify(health)}`)
        expect(findings).toHaveLength(1)
        return { ...findings[0], verdict, evidence: findings[0].evidence.join(' ') }
      }
      return until(found, { intervalMs: 200, what: kind })
    },
  }
}

test('doctor tells absent ids, a stampede, mass expiry and a slow database apart, and from health', async () => {
  const server = await serve()
  const names = ['healthy', 'absent', 'stampede', 'expiry', 'flushed', 'slow', 'hung', 'filtered']
  const [healthy, absent, stampede, expiry, flushed, slow, hung, filtered] = await Promise.all(
    names.map((name) => shop(server, name)),
  )
  const products = Array.from({ length: 3000 }, (_, id) => `product:${id}`)
  const preload = ({ sinks }, count: number) =>
    sinks[0].preload(products.slice(0, count), (keys) => keys.map((key) => ({ key })), TTL)
  await Promise.all([
    preload(healthy, 100),
    preload(slow, 100),
    preload(expiry, 3000),
    preload(flushed, 3000),
  ])

  // A long tail: a fifth of the fetches always miss.
  healthy.drive((sink, i) => sink.fetch(i % 5 ? products[i % 100] : `rare:${i}`, slowly(5), TTL))
  hung.drive((sink, i) => sink.fetch(`order:${i}`, () => new Promise(() => {}), { ttl: '10m' }))
  const bloom = filtered.sinks[0].bloom('users', { capacity: 100 })
  await bloom.rebuild(() => ['user:real'])
  filtered.drive((_, i) => filtered.sinks[0].fetch(`user:${i}`, async () => null, { ...TTL, bloom }))
  absent.drive((sink, i) => sink.fetch(`user:${i}`, async () => null, TTL))
  stampede.drive((sink) => sink.fetch('home:page', slowly(300), { ttl: '30ms' }))
  slow.drive((sink, i) => sink.fetch(i % 10 ? products[i % 100] : `rare:${i}`, slowly(900), TTL))
  for (const each of [expiry, flushed]) each.drive((sink, i) => sink.fetch(products[i % 3000], row, TTL))

  expect((await hung.finding('slow-database')).evidence).toMatch(/keys a second need a load/)
  const wrong = new Set()
  await until(
    async () => {
      for (const each of [healthy, expiry, filtered])
        for (const { kind, evidence } of (await each.checkup()).findings)
          wrong.add(`${kind}: ${evidence.join(' ')}`)
      const points = await server.get('/api/history?deployment=expiry')
      return points.filter(({ hitRate, fetchesPerSec }) => hitRate > 0.9 && fetchesPerSec > 50).length >= 6
    },
    { intervalMs: 200 },
  )
  expect([...wrong]).toEqual([])
  await expiry.redis.call(
    'eval',
    "for _, key in ipairs(redis.call('keys', '*')) do redis.call('pexpire', key, 1) end",
    0,
  )
  await flushed.redis.call('flushall')

  expect(await absent.finding('absent-lookups')).toMatchObject({
    verdict: 'Lookups of ids that do not exist are reaching the database.',
    evidence: expect.stringMatching(/100% of the loads find no row.*user:\{id\}/),
    remedy: expect.stringContaining('Bloom filter'),
  })
  expect((await stampede.finding('stampede')).evidence).toMatch(/fall on about 1 key\./)
  expect((await slow.finding('slow-database')).evidence).toMatch(/Loaders take .* at p95 and .* at p99/)
  expect((await expiry.finding('mass-expiry')).evidence).toMatch(/hit rate was 100%.*Redis expired up to/)
  expect((await flushed.finding('falling-hit-rate')).summary).toMatch(/few keys expired/)
  expect(await healthy.checkup()).toMatchObject({ findings: [], health: { loadsPerSec: expect.any(Number) } })
})

test("a hot key has a sparkline and a remedy, and an agent's hidden names stay hidden after it has gone", async () => {
  const server = await serve()
  const policy = {
    rules: [
      { match: 'session:*', hide: true },
      { match: '*', pin: true },
    ],
  }
  const { redis, clients, drive, leave } = await shop(server, 'shop', policy)
  await redis.call('set', 'session:alice:cart', 'x'.repeat(200_000))
  drive((_, i) => Promise.all([clients[i % 3].get('product:7'), clients[i % 3].incr('views:7')]))

  const overview = await until(
    async () => {
      const answer = await server.get('/api/overview')
      return (
        answer.hotKeys.filter(({ sparkline }) => sparkline.at(-1) > 0 && sparkline.at(-2) > 0).length === 2 &&
        answer
      )
    },
    { intervalMs: 200 },
  )
  expect(overview.nodes[0].accessesPerSec).toBeGreaterThan(0)
  const read = await server.get('/api/key?key=product:7')
  expect(read.live.callers).toMatchObject([{ service: 'app' }])
  expect(read.history.at(-1).readsPerSec).toBeGreaterThan(0)
  expect(read.remedy.steps.map(({ action }) => action)).toEqual(['cache', 'copy', 'limit', 'degrade'])
  expect((await server.get('/api/key?key=views:7')).remedy).toMatchObject({
    kind: 'write-hot',
    steps: [{}, { action: 'limit' }],
  })
  expect((await server.get('/api/key?key=unheard')).remedy).toMatchObject({ kind: 'normal', steps: [] })
  expect((await server.call('DELETE', '/api/deployments/shop')).status).toBe(409)

  await leave()
  await until(() => !server.parts.fleet.view('shop'))
  await server.ok('POST', '/api/scans')
  const [big] = await until(async () => {
    const { bigKeys } = await server.get('/api/overview')
    return bigKeys.length > 0 && bigKeys
  })
  expect(big).toMatchObject({ key: 'session:*', hidden: true })
})

test('the dashboard names only metrics that are served, the reference names them all, and no label is a key', async () => {
  const server = await serve()
  const { sinks, drive } = await shop(server, 'a "quoted"\\ name', { templates: ['config:global'] })
  drive((sink, i) => sink.fetch(i % 2 ? 'config:global' : 'product:4711', row, TTL))
  const text = await until(
    async () => {
      const scraped = await server.get('/metrics')
      return scraped.includes('template="product:{id}"') && scraped.includes('template="{other}"') && scraped
    },
    { intervalMs: 200 },
  )
  expect(text).toContain('heatsink_fleet_agents{deployment="a \\"quoted\\"\\\\ name",service="app"} 3')
  expect(text).not.toMatch(/product:4711|config:global|^heatsink_node_max_memory_bytes/m)
  expect((await fetch(`${server.url}/metrics`)).status).toBe(401)

  const charted = namesIn(fileOf('deploy/grafana/heatsink.json'))
  expect(charted.length).toBeGreaterThan(20)
  expect(namesIn(text)).toEqual(expect.arrayContaining(charted))
  const registry = new Registry()
  sinks[0].registerMetrics(registry)
  const documented = namesIn(fileOf('docs/metrics.md')).filter((name) => !name.startsWith('heatsink_proxy_'))
  expect(documented).toEqual(namesIn(text + (await registry.metrics())))
})
