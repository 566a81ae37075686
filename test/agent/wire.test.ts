import { once } from 'node:events'
import { expect, it, onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'
import { tagOf } from '../../src/agent/protocol.ts'
import { toServer } from '../../src/agent/to-server.ts'
import { dial } from '../proxy/support.ts'
import { serve, TOKEN } from '../server/support.ts'
import { serverForFile, times } from '../support/attached.ts'
import { childrenOf, launch } from '../support/processes.ts'
import { until } from '../support/until.ts'
import { applyPolicy, listed, manualAgent } from './scene.ts'

const redisServer = await serverForFile()

/** A stand-in for the server, which keeps all that it is sent. */
async function listener(policy = {}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  onTestFinished(() => server.close())
  const heard: string[] = []
  const send = (message) => {
    for (const client of server.clients) client.send(JSON.stringify(message))
  }
  server.on('connection', (socket) => {
    socket.on('message', (data) => heard.push(String(data)))
    send({ type: 'directive', deployment: 'shop', revision: 'r', version: 1, policy, overlays: [] })
  })
  await once(server, 'listening')
  return { url: `ws://127.0.0.1:${(server.address() as any).port}`, heard, send }
}

const advice = (key: string, more = {}) => ({
  type: 'advice',
  keys: [{ key, hot: true, places: 2, demand: 1000, agents: 10, ...more }],
})

it('sends no hidden name, value or member, and still takes advice on a hidden key', async () => {
  const server = await listener({ rules: [{ match: 'session:*', hide: true }] })
  const { redis, sink, drive, report } = await manualAgent(server, redisServer, {
    rules: [
      { match: 'session:secretname', maxStale: '1s' },
      { match: 'other', degraded: true, fallback: 'secretfallback' },
    ],
  })
  await redis.hset('plain', 'secretmember', 'secretvalue')
  await drive(500, 1.2, async (n) => {
    if (n % 50 === 0) await sink.fetch('session:secretname', () => 'secretvalue', { ttl: '1m' })
    return redis.hget('plain', 'secretmember')
  })
  await until(() => server.heard.some((text) => text.includes('"tag"')))
  expect(server.heard.join()).not.toContain('secret')
  for (const text of server.heard) toServer.parse(JSON.parse(text))
  server.send(advice('session:*', { tag: tagOf('session:secretname') }))
  await until(() => report('session:*').reason === 'fleet')
})

it('keeps to its share of a fleet limit while Redis cannot lease', async () => {
  await redisServer.call('acl', 'setuser', 'plain', 'on', 'nopass', '~*', '+@all', '-eval', '-evalsha')
  const server = await listener()
  const rules = [{ match: 'k', limit: { perSecond: 200, scope: 'fleet' } }]
  const { redis, clock } = await manualAgent(
    server,
    redisServer,
    { rules },
    { username: 'plain', password: 'x' },
  )
  const passedInASecond = async () => {
    let passed = 0
    for (let step = 0; step < 50; step++) {
      await times(10, () =>
        redis.get('k').then(
          () => passed++,
          () => {},
        ),
      )
      clock.advance(20)
    }
    return passed
  }
  await passedInASecond()
  expect(await passedInASecond()).toBeGreaterThan(180)
  server.send(advice('k', { demand: 5000 }))
  await until(async () => Math.abs((await passedInASecond()) - 20) <= 4)
  clock.advance(11_000)
  expect(await passedInASecond()).toBeGreaterThan(180)
})

it.each([
  ['a message that it cannot read', { type: 'directive', policy: 7 }, 'refused'],
  ['silence', undefined, 'connecting'],
])('drops the connection and keeps its policy after %s', async (_, message, state) => {
  const server = await listener({ rules: [{ match: 'a', degraded: true, fallback: 'kept' }] })
  const { redis, sink, clock } = await manualAgent(server, redisServer)
  if (message) server.send(message)
  else clock.advance(10_100)
  await until(() => sink.stats().server.state === state)
  expect(await redis.get('a')).toBe('kept')
})

it('has a proxy report from every worker, and a new worker follow the others while the server is down', async () => {
  const server = await serve()
  const flags = ['--listen', '0', '--workers', '2', '--server', server.url, '--service', 'legacy']
  const { child, output } = launch(
    process.execPath,
    ['--import', 'tsx', 'src/cli/main.ts', 'proxy', redisServer.url, ...flags],
    {
      env: { ...process.env, HEATSINK_TOKEN: TOKEN },
    },
  )
  onTestFinished(() => void child.kill('SIGKILL'))
  const port = Number(
    await until(() => /Listening on 127\.0\.0\.1:(\d+)/.exec(output.stdout)?.[1], { timeoutMs: 50_000 }),
  )
  const version = await applyPolicy(server, { rules: [{ match: 'a', degraded: true, fallback: 'server' }] })
  const agents = await until(async () => {
    const applied = (await server.get('/api/agents')).filter(
      ({ appliedVersion }) => appliedVersion === version,
    )
    return applied.length === 2 && applied
  })
  const get = async (key: string) => (await dial({ host: '127.0.0.1', port })).value(`GET ${key}`)
  await times(8, () => get('b'))
  expect((await listed(server, 'b', (row) => row.agents === 2)).callers).toMatchObject([
    { service: 'legacy' },
  ])
  await server.stop()
  expect(childrenOf(child.pid)).toContain(agents[0].pid)
  process.kill(agents[0].pid, 'SIGKILL')
  // Each process warns once, so the second warning is the new worker's.
  await until(
    () => output.stderr.match(/cannot be reached/g).length >= 2 && output.stderr.includes('Starting worker'),
    { timeoutMs: 50_000 },
  )
  for (let n = 0; n < 4; n++) expect(await get('a')).toBe('server')
})
