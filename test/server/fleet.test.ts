import { once } from 'node:events'
import { describe, expect, it, onTestFinished } from 'vitest'
import { WebSocket } from 'ws'
import { choose } from '../../src/agent/candidates.ts'
import { AGENT_PATH, REFUSED } from '../../src/agent/protocol.ts'
import { sumOf } from '../../src/server/fleet/sum.ts'
import { applyPolicy, listed } from '../agent/scene.ts'
import { seededRandom } from '../support/clock.ts'
import { until } from '../support/until.ts'
import { onEachDatabase, serve, TOKEN } from './support.ts'

const HELLO = {
  type: 'hello',
  protocol: 1,
  cohort: 'c',
  kind: 'sdk',
  service: 'web',
  deployment: 'shop',
  host: 'h',
  pid: 1,
  version: '0',
  nodes: ['n:1'],
}

const row = (key: string, reads: unknown, more = {}) => ({
  key,
  template: 't',
  node: 'n:1',
  rates: [reads],
  ...more,
})
const report = (keys): any => ({
  type: 'report',
  keys,
  templates: [],
  nodes: [{ name: 'n:1', rates: [1000] }],
  health: { queue: [], redis: [], loader: [], waiting: 0, timeouts: 0 },
  limits: { hot: 100, hotBytes: 5e6, copy: 100, copyBytes: 5e7 },
})

async function agentAt({ url }, id: string, options = {}) {
  const socket = new WebSocket(url + AGENT_PATH, {
    headers: { authorization: `Bearer ${TOKEN}` },
    ...options,
  })
  onTestFinished(() => socket.terminate())
  const heard = []
  socket.on('message', (data) => heard.push(JSON.parse(String(data))))
  const send = (message) => socket.send(typeof message === 'string' ? message : JSON.stringify(message))
  await once(socket, 'open')
  const closed = once(socket, 'close')
  send({ ...HELLO, id })
  await until(() => heard.length)
  return { socket, heard, send, closed }
}

describe('the server', () => {
  it('disconnects each agent that breaks the protocol, and keeps the sums of the others', async () => {
    const server = await serve()
    const bad = [
      'not JSON',
      'null',
      { type: 'other' },
      { ...HELLO, id: 'x', protocol: 2 },
      report([null]),
      report([row('a', Number.NaN)]),
      report([row('a', -1)]),
      report([row('a', '1')]),
      report([row('a', 1, { agents: 500 })]),
      JSON.stringify(report([row('a', 7)])).replace('[7]', '[1e999]'),
      report(Array(401).fill(row('a', 1))),
    ]
    for (const [n, message] of bad.entries()) {
      const agent = await agentAt(server, `bad${n}`)
      agent.send(message)
      expect((await agent.closed)[0]).toBe(REFUSED)
    }
    const [large, chatty, good] = await Promise.all(
      ['large', 'chatty', 'good'].map((id) => agentAt(server, id)),
    )
    large.send('x'.repeat(2 ** 20 + 1))
    for (let n = 0; n < 2000; n++) chatty.send({ type: 'jump', keys: [] })
    await Promise.all([large.closed, chatty.closed])
    good.send(report([row('a', 50)]))
    expect(await listed(server, 'a')).toMatchObject({
      readsPerSec: 50,
      agents: 1,
      hot: false,
      nodeShare: 0.05,
    })
  })

  it('drops an agent that has gone silent', async () => {
    const server = await serve()
    const { closed } = await agentAt(server, 'a', { autoPong: false })
    server.parts.fleet.steady = { ...server.parts.fleet.steady, now: () => performance.now() + 11_000 }
    await closed
    await until(async () => (await server.get('/api/agents')).length === 0)
  })
})

onEachDatabase((storage) => {
  it('sums, advises and directs the agents of two servers', async () => {
    const shared = await storage()
    const servers = [await serve({ storage: shared }), await serve({ storage: shared })]
    const agents = [await agentAt(servers[0], 'a'), await agentAt(servers[1], 'b')]
    const timer = setInterval(() => {
      for (const { send } of agents) send(report([row('k', 70)]))
    }, 200)
    onTestFinished(() => clearInterval(timer))
    for (const server of servers) {
      expect(await listed(server, 'k', ({ agents }) => agents === 2)).toMatchObject({
        readsPerSec: 140,
        hot: true,
      })
      await until(async () => (await server.get('/api/agents')).length === 2)
    }
    const version = await applyPolicy(servers[0], { rules: [{ match: 'k', maxStale: '1s' }] })
    for (const { heard } of agents) {
      const advice = await until(() => heard.find(({ keys }) => keys?.[0]?.hot))
      expect(advice.keys).toEqual([{ key: 'k', hot: true, places: 3, demand: 140, agents: 2 }])
      await until(() => heard.some((message) => message.version === version))
    }
    await servers[1].stop()
    await listed(servers[0], 'k', ({ readsPerSec }) => readsPerSec === 70)
  })
})

it.each([1, 2])('ranks first a key that is last in each of 500 agents (seed %i)', (seed) => {
  const random = seededRandom(seed)
  const sums = Array.from({ length: 500 }, (_, agent) => {
    const own = Array.from({ length: 300 }, (_, n) => ({
      key: `${agent}:${n}`,
      accesses: 20 + 20 * random(),
    }))
    const all = [...own, { key: 'mild', accesses: 10 }].map((each) => ({
      ...each,
      notable: false,
      advised: false,
    }))
    const keys = choose(all, random).map(({ key, accesses, estimate }: any) =>
      row(key, accesses, { estimate }),
    )
    expect(keys.length).toBeLessThan(80)
    return { ...report(keys), agents: 1 }
  })
  const [first] = sumOf(sums).keys
  expect(first.key).toBe('mild')
  const estimated = sums
    .flatMap(({ keys }) => keys)
    .reduce((sum, { estimate, rates }) => sum + (estimate ?? rates[0]), 0)
  expect(estimated / (500 * 9010)).toBeCloseTo(1, 1)
})
