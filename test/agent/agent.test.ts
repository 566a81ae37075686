import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { describe, expect, it } from 'vitest'
import { attach } from '../../src/sdk/attach.ts'
import { serve, TOKEN } from '../server/support.ts'
import { serverForFile, times } from '../support/attached.ts'
import { tempFolder } from '../support/folders.ts'
import { launch } from '../support/processes.ts'
import { until } from '../support/until.ts'
import {
  addOverlay,
  agentOf,
  applyPolicy,
  connectedAgent,
  keepCalling,
  listed,
  manualAgent,
} from './scene.ts'

const redisServer = await serverForFile()
const CACHED = { match: 'product:*', pin: true, maxStale: '60s' }

it.each([
  ['http://heatsink', /server must be an object/],
  [{ url: 'heatsink:7380' }, /url must be like/],
  [{ url: 'http://me:hunter2@127.0.0.1:1' }, /no login/],
  [{ url: 'http://127.0.0.1:1', servce: 'a' }, /did you mean "service"/],
  [{ url: 'http://127.0.0.1:1', service: 'a\nb' }, /server.service must be a name/],
])('refuses the option %j, and shows no secret', (server: any, message) => {
  const attaching = () => attach(new Redis({ port: redisServer.port, lazyConnect: true }), { server })
  expect(attaching).toThrow(message)
  expect(attaching).not.toThrow(/hunter2/)
})

describe('reports', () => {
  it('makes a key hot in agents where it is only hot in sum', async () => {
    const server = await serve()
    const hot = { perSecond: 60, share: '100%' }
    const agents = await times(4, (n) =>
      connectedAgent(server, redisServer, { hot, server: { service: n === 0 ? 'cart' : 'web' } }),
    )
    for (const { redis } of agents) keepCalling(() => redis.get('product:1'), 30)
    const row = await listed(server, 'product:1', ({ hot, agents }) => hot && agents === 4)
    expect(row).toMatchObject({
      deployment: 'shop',
      reason: 'fleet',
      template: 'product:{id}',
      hidden: false,
    })
    expect(row.callers.map(({ service }) => service)).toEqual(['web', 'cart'])
    for (const { sink } of agents) await until(() => sink.hotKeys()[0].reason === 'fleet')
    expect((await server.get('/api/templates?deployment=shop'))[0]).toMatchObject({
      template: 'product:{id}',
      hotKeys: 1,
    })
    expect(await server.get('/api/agents')).toHaveLength(4)
    expect((await server.call('GET', '/api/hot-keys?deployment=other')).status).toBe(404)
  })

  it('reports a jump long before the next report, at its true rate', async () => {
    const server = await serve()
    const { redis, drive } = await manualAgent(server, redisServer)
    await drive(10, 0.2, () => redis.get('product:1'))
    await drive(1000, 0.16, () => redis.get('product:1'))
    const row = await listed(server, 'product:1', ({ readsPerSec }) => readsPerSec === 1000)
    expect(row.nodeShare).toBe(1)
    expect(server.parts.fleet.view('shop').totals.readsPerSec).toBeCloseTo(1000, -2)
  })

  it('names a deployment by its address when the agent does not', async () => {
    const server = await serve()
    const { sink } = await connectedAgent(server, redisServer, { server: { deployment: undefined } })
    expect(sink.stats().server.deployment).toBe(`${redisServer.host}:${redisServer.port}`)
  })

  it('tells loads of absent rows from a stampede', async () => {
    const server = await serve()
    const { sink, clock } = await manualAgent(server, redisServer)
    await times(200, (n) => sink.fetch(`user:${n}`, () => (n < 150 ? null : { n }), { ttl: '1m' }))
    await times(200, (n) => sink.fetch(`user:${n}`, () => null, { ttl: '1m' }))
    clock.advance(1000)
    await until(() => server.parts.fleet.view('shop').health.loadsPerSec)
    const { health } = server.parts.fleet.view('shop')
    expect(health).toMatchObject({
      fetchesPerSec: 400,
      hitRate: 0.5,
      loadsPerSec: 200,
      absentLoadsPerSec: 150,
      topLoadedTemplate: 'user:{id}',
    })
    expect(health.distinctLoadedKeysPerSec).toBeGreaterThan(160)
    expect(health.timings.loader.p99).not.toBeNull()
  })
})

describe('directives', () => {
  it('lie over a policy file that goes on reloading, and are acknowledged', async () => {
    const server = await serve()
    const policyFile = join(tempFolder({ 'policy.json': '{}' }), 'policy.json')
    const { redis, sink } = await connectedAgent(server, redisServer, { policyFile })
    const version = await applyPolicy(server, { rules: [{ match: 'a', degraded: true, fallback: 'server' }] })
    await until(async () => (await server.get('/api/agents'))[0].appliedVersion === version)
    expect(await redis.get('a')).toBe('server')
    writeFileSync(policyFile, JSON.stringify({ rules: [{ match: 'b', degraded: true, fallback: 'own' }] }))
    await until(async () => (await redis.get('b')) === 'own')
    expect(await redis.get('a')).toBe('server')
    sink.setPolicy({})
    expect(await redis.get('b')).toBe(null)
    expect(await redis.get('a')).toBe('server')
  })

  it('leave in memory the keys whose rule has not changed', async () => {
    const server = await serve()
    const { redis, sink, cached } = await manualAgent(server, redisServer, { rules: [CACHED] })
    for (const key of ['product:1', 'product:2']) await cached(() => redis.get(key))
    const { id } = await addOverlay(server, [{ match: 'product:2', maxStale: '1s' }])
    await until(() => sink.stats().server.overlays.includes(id))
    expect(sink.stats().cache.entries).toBe(1)
    await redisServer.call('set', 'product:1', 'new')
    await until(async () => (await redis.get('product:1')) === 'new')
  })

  it('outlive the server, while an overlay ends by the clock of the agent', async () => {
    const server = await serve()
    const { redis, sink, clock, events } = await manualAgent(server, redisServer)
    await applyPolicy(server, { rules: [{ match: 'a', degraded: true, fallback: 'policy' }] })
    await addOverlay(server, [{ match: 'b', degraded: true, fallback: 'overlay' }], [], 600_000)
    await until(async () => (await redis.get('b')) === 'overlay')
    await server.stop()
    await until(() => {
      clock.advance(100)
      return sink.stats().server.state === 'unreachable'
    })
    expect(await redis.get('b')).toBe('overlay')
    clock.jump(600_000)
    clock.advance(1)
    expect([await redis.get('a'), await redis.get('b')]).toEqual(['policy', null])
    expect(events.warning).toMatchObject([
      { code: 'server-unreachable', remedy: expect.stringContaining('URL') },
    ])
  })

  it('that cannot be applied leave the one before in force, and still hide', async () => {
    const server = await serve()
    const { redis, sink, warnings } = await connectedAgent(server, redisServer)
    const good = await applyPolicy(server, { rules: [{ match: 'a', degraded: true, fallback: 'kept' }] })
    await applyPolicy(server, {
      rules: [
        { match: 'b', maxStale: '1s', copiesOn: 'nowhere' },
        { match: 'session:*', hide: true },
      ],
    })
    const info = await until(async () => (await server.get('/api/agents')).find(({ refusal }) => refusal))
    expect(info).toMatchObject({ appliedVersion: good, refusal: expect.stringContaining('nowhere') })
    expect(await redis.get('a')).toBe('kept')
    keepCalling(() => redis.get('session:abc'))
    await listed(server, 'session:*')
    expect(warnings.map(({ code }) => code)).toEqual(['directive-refused'])
    await applyPolicy(server, {})
    await until(() => sink.stats().warnings.length === 0)
  })

  it('warm keys of any type, through loaders, under a keyPrefix, and let go of them', async () => {
    const server = await serve()
    await redisServer.call('hset', 'app:product:hash', 'a', '1')
    await redisServer.call('set', 'app:product:mine', 'x')
    const rules = [{ match: 'app:product:*', maxStale: '60s' }]
    const { redis, sink } = await connectedAgent(server, redisServer, {
      rules,
      client: { keyPrefix: 'app:' },
    })
    const asked = []
    const load = (key: string) => asked.push(key) && { key }
    sink.loader('app:product:[0-9]', load, { ttl: '1m' })
    expect(() => sink.loader('a*', load, {} as never)).toThrow(/ttl/)
    await sink.warm(['product:mine'])
    const warm = ['1', 'hash', 'mine', 'late'].map((name) => `app:product:${name}`)
    const { id, remove } = await addOverlay(server, [], warm)
    const result = async () => (await server.get('/api/agents'))[0].warm[0]
    await until(async () => (await result()).loaded === 3)
    expect(await result()).toEqual({ overlay: id, loaded: 3, missing: 1, failed: 0 })
    expect(await sink.fetch('product:1', load, { ttl: '1m' })).toEqual({ key: 'product:1' })
    expect(await redis.hgetall('product:hash')).toEqual({ a: '1' })
    expect([asked, sink.stats().cachedReads]).toEqual([['product:1'], 2])
    await redisServer.call('set', 'app:product:late', 'x')
    await until(async () => (await result()).loaded === 4)
    await remove()
    const warmKeys = () => sink.hotKeys().flatMap(({ key, reason }) => (reason === 'warm' ? [key] : []))
    await until(() => warmKeys().length === 1)
    expect(warmKeys()).toEqual(['app:product:mine'])
  })
})

describe('trouble', () => {
  it('reports a bad token once, and runs on its own policy', async () => {
    const server = await serve()
    const { token } = await server.ok('POST', '/api/tokens', { name: 'looker', role: 'viewer' })
    const rules = [{ match: 'a', degraded: true, fallback: 'own' }]
    const { redis, sink, warnings, reaches } = await agentOf(server, redisServer, {
      rules,
      server: { token },
    })
    await reaches('refused')
    expect(await redis.get('a')).toBe('own')
    expect(warnings).toMatchObject([
      { code: 'server-refused', remedy: expect.stringContaining('agent role') },
    ])
    expect(JSON.stringify(sink.stats())).not.toContain(token)
  })

  it('is disconnected when its token is revoked', async () => {
    const server = await serve()
    const { id, token } = await server.ok('POST', '/api/tokens', { name: 'web', role: 'agent' })
    const { warnings, reaches } = await connectedAgent(server, redisServer, { server: { token } })
    await server.ok('DELETE', `/api/tokens/${id}`)
    await reaches('refused')
    expect(warnings[0].message).toContain('revoked')
    expect(await server.get('/api/agents')).toEqual([])
  })

  it('comes back with the server, under the same id', async () => {
    const first = await serve()
    const { sink } = await connectedAgent(first, redisServer)
    await first.stop()
    const second = await serve({ listen: { host: '127.0.0.1', port: Number(new URL(first.url).port) } })
    await until(async () => (await second.get('/api/agents'))[0].id === sink.stats().server.id)
    await until(() => sink.stats().warnings.length === 0)
  })

  it('lets the process end', async () => {
    const { url } = await serve()
    const program = `
      import { Redis } from 'ioredis'
      import { attach } from './src/index.ts'
      const redis = new Redis({ port: ${redisServer.port}, lazyConnect: true })
      const sink = attach(redis, { server: ${JSON.stringify({ url, token: TOKEN })} })
      while (sink.stats().server.state !== 'connected') await new Promise((resolve) => setTimeout(resolve, 10))`
    const { result } = launch(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', program])
    expect(await result).toMatchObject({ code: 0 })
  })
})
