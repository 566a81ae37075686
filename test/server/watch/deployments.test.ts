import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { loopbackCertificate } from '../../support/certificate.ts'
import { tempFolder } from '../../support/folders.ts'
import { startRedis } from '../../support/servers.ts'
import { apiAt, onEachDatabase } from '../support.ts'
import { addressOf, forThisTest, UNSCHEDULED, watching } from './scene.ts'

const PASSWORD = 'open-sesame-4711'

/** Records what it is sent, and answers with an error that repeats it. */
async function echoingServer() {
  const heard: string[] = []
  const server = createServer((socket) =>
    socket
      .on('error', () => {})
      .on('data', (data) => {
        heard.push(String(data))
        const commands = String(data).match(/^\*\d+/gm) ?? []
        socket.write(`-DENIED ${heard.join('').replace(/\s+/g, ' ')}\r\n`.repeat(commands.length))
      }),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return { heard, url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}` }
}

onEachDatabase((storage) => {
  test('agents that share a node get one name, which outlasts their nodes and a restart', async () => {
    const options = { storage: await storage() }
    const first = await watching(options)
    const { deployments } = first.parts
    const crowd = Array.from({ length: 200 }, () =>
      deployments.resolve({ nodes: ['node10:7000', 'node9:7000'] }),
    )
    expect(new Set(await Promise.all(crowd))).toEqual(new Set(['node9:7000']))
    expect(await deployments.resolve({ nodes: ['NODE10:7000', 'node1:7000'] })).toBe('node9:7000')
    expect(deployments.named(undefined)).toBe('node9:7000')
    expect(await deployments.resolve({ name: 'carts', nodes: ['carts:7000'] })).toBe('carts')
    expect(await first.get('/api/audit')).toHaveLength(2)
    expect((await first.call('GET', '/api/overview')).body.message).toContain('"carts"')
    await first.stop()

    const second = await watching(options)
    expect(await second.parts.deployments.resolve({ nodes: ['node1:7000'] })).toBe('node9:7000')
    expect(await second.parts.deployments.resolve({ nodes: ['carts:7000'] })).toBe('carts')
  })

  test('registers, changes and removes a Redis with an ACL user, and never shows the password', async () => {
    const redis = await forThisTest(startRedis({ args: ['--requirepass', 'another'] }))
    await redis.call('acl', 'setuser', 'watcher', 'on', `>${PASSWORD}`, '~*', '+@all')
    const server = await watching({ storage: await storage() })
    const registered = await server.register({ url: `redis://watcher:${PASSWORD}@${addressOf(redis)}` })
    expect(registered).toMatchObject({ url: redis.url, username: 'watcher', hasPassword: true })

    const scanWindow = { from: '23:00', to: '1:30', timeZone: 'Asia/Shanghai' }
    await server.ok('PUT', '/api/deployments/shop', { schedule: { scanWindow } })
    await server.pass(4000)
    const shown = await Promise.all(
      ['deployments', 'audit', 'overview', 'doctor'].map((it) => server.get(`/api/${it}`)),
    )
    expect(shown[0][0].schedule).toEqual({ doctorEvery: null, scanWindow })
    expect(shown[2].nodes).toMatchObject([{ up: true }])
    expect(JSON.stringify(shown)).not.toContain(PASSWORD)

    await server.ok('DELETE', '/api/deployments/shop')
    await server.pass(4000)
    expect(await server.get('/api/deployments')).toEqual([])
    for (const table of ['history', 'readings'] as const)
      expect(await server.core.db.selectFrom(table).selectAll().execute()).toEqual([])
    expect(await redis.call('client', 'list')).not.toContain('name=heatsink')
  })
})

test('a Redis that agents know keeps its name when it is registered', async () => {
  const redis = await forThisTest(startRedis())
  const server = await watching()
  const name = await server.parts.deployments.resolve({ nodes: [`localhost:${redis.port}`] })
  const body = { connection: { url: redis.url }, schedule: UNSCHEDULED }
  const renamed = await server.call('POST', '/api/deployments', { ...body, name: 'other' })
  expect(renamed).toMatchObject({ status: 409, body: { message: expect.stringContaining(name) } })
  expect(await server.ok('POST', '/api/deployments', body)).toMatchObject({ name, url: redis.url })
  expect((await server.call('POST', '/api/deployments', body)).status).toBe(409)
})

test("sends neither its own password nor a stored one to a caller's address", async () => {
  vi.stubEnv('HEATSINK_REDIS_PASSWORD', 'of-the-server')
  vi.stubEnv('HEATSINK_SENTINEL_PASSWORD', 'of-the-server')
  onTestFinished(() => void vi.unstubAllEnvs())
  const redis = await forThisTest(startRedis({ args: ['--requirepass', PASSWORD] }))
  const other = await echoingServer()
  const server = await watching()
  await server.register({ url: redis.url, password: PASSWORD })

  for (const url of [other.url, `${other.url.replace('redis', 'redis+sentinel')}/shop`])
    expect((await server.call('PUT', '/api/deployments/shop', { connection: { url } })).status).toBe(502)
  expect(other.heard.join()).toMatch(/ping/)
  expect(other.heard.join()).not.toMatch(/auth/i)
  expect(await server.get('/api/deployments')).toMatchObject([{ url: redis.url, hasPassword: true }])

  const echoed = await server.call('POST', '/api/deployments', {
    connection: { url: other.url, password: PASSWORD },
  })
  expect(echoed.status).toBe(502)
  expect(echoed.body.message).not.toContain(PASSWORD)
})

test('takes TLS as PEM text, and never as a path', async () => {
  const redis = await forThisTest(startRedis({ tls: true, args: ['--tls-auth-clients', 'no'] }))
  await redis.call('config', 'set', 'tls-auth-clients', 'yes')
  const { cert, key } = await loopbackCertificate()
  const path = join(tempFolder(), 'ca.pem')
  writeFileSync(path, cert)
  const server = await watching()
  const refusal = async (tls: object) =>
    (await server.call('POST', '/api/deployments', { connection: { url: redis.url, ...tls } })).body.message
  expect(await refusal({ tlsCa: path })).toMatch(/tlsCa: must be PEM text/)
  expect(await refusal({ tlsCa: `${path}/-----BEGIN/..` })).toBe('tlsCa is not a certificate.')
  expect(await refusal({})).toMatch(/authority with tlsCa/)
  expect(await refusal({ tlsCa: cert, tlsCert: cert })).toMatch(/both tlsCert and tlsKey/)

  const saved = cert.replace(/\r?\n/g, '\r\n')
  const registered = await server.register({
    url: redis.url,
    tlsCa: `\ufeff${saved}`,
    tlsCert: saved,
    tlsKey: key,
  })
  expect(registered.hasClientCertificate).toBe(true)
  expect(JSON.stringify(registered)).not.toContain('BEGIN')
  expect((await server.get('/api/overview')).nodes).toMatchObject([{ up: true }])
  expect((await server.scan()).state).toBe('done')
})

test('says why it cannot connect or what is wrong with the request, and stores nothing', async () => {
  const redis = await forThisTest(startRedis({ args: ['--requirepass', PASSWORD] }))
  const server = await watching()
  const refusal = async (connection: object, schedule?: object) =>
    (
      await server.call('POST', '/api/deployments', {
        connection: { url: redis.url, ...connection },
        schedule,
      })
    ).body.message
  expect(await refusal({})).toMatch(/needs a password. Give password and username/)
  expect(await refusal({ password: 'wrong' })).toMatch(/refused the user or password/)
  expect(await refusal({ url: `redis:${PASSWORD}` })).toMatch(/^The Redis URL is not in a known form/)
  expect(await refusal({}, { doctorEvery: '1s' })).toMatch(/10s or more/)
  expect(await refusal({}, { scanWindow: { from: '1:00', to: '2:00', timeZone: 'Mars' } })).toMatch(
    /time zone/,
  )
  await redis.kill()
  expect(await refusal({})).toMatch(/^Cannot connect to .*ECONNREFUSED/)
  expect(await server.get('/api/deployments')).toEqual([])

  const { token } = await server.ok('POST', '/api/tokens', { name: 'eve', role: 'viewer' })
  for (const path of ['deployments', 'doctor', 'scans'])
    expect((await apiAt(server.url, token).call('POST', `/api/${path}`, {})).status).toBe(403)
})
