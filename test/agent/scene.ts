import { Redis } from 'ioredis'
import { onTestFinished } from 'vitest'
import { attach } from '../../src/sdk/attach.ts'
import { SERVER } from '../../src/server/access/schemas.ts'
import { OVERLAYS } from '../../src/server/policy/overlays.ts'
import { type serve, TOKEN } from '../server/support.ts'
import { attachForTest, connect } from '../support/attached.ts'
import { until } from '../support/until.ts'

export type Served = Awaited<ReturnType<typeof serve>>

/** A real agent on the real clock, for one test. */
export async function agentOf(
  { url }: { url: string },
  endpoint,
  { server = {}, client = {}, ...policy }: any = {},
) {
  const redis = await connect(Redis, endpoint, client)
  const sink = attach(redis, { ...policy, server: { url, token: TOKEN, deployment: 'shop', ...server } })
  onTestFinished(() => sink.close())
  const warnings = []
  sink.on('warning', (warning) => warnings.push(warning))
  const reaches = (state: string) =>
    until(() => sink.stats().server.state === state, { what: `the agent to be ${state}` })
  return { redis, sink, warnings, reaches }
}

export async function connectedAgent(...args: Parameters<typeof agentOf>) {
  const agent = await agentOf(...args)
  await agent.reaches('connected')
  return agent
}

/** The same on a manual clock. */
export async function manualAgent({ url }: { url: string }, endpoint, policy = {}, client = {}) {
  const agent = attachForTest(await connect(Redis, endpoint, client), {
    ...policy,
    server: { url, token: TOKEN, deployment: 'shop' },
  })
  await until(() => agent.sink.stats().server.state === 'connected')
  return agent
}

export async function applyPolicy(server: Served, policy: object) {
  const { version } = await server.get('/api/policy')
  return (await server.ok('PUT', '/api/policy', { text: JSON.stringify(policy), baseVersion: version }))
    .version
}

export async function addOverlay({ core, parts }: Served, rules, warm: string[] = [], ms = 600_000) {
  const { overlays } = parts.governance
  const commit = (write) =>
    core.changes.commit<string>({ topic: OVERLAYS, actor: SERVER, write, audit: () => undefined })
  const from = core.clock.now()
  const id = await commit((db) =>
    overlays.add(db, {
      source: 'action',
      label: 'a test',
      deployment: 'shop',
      rules,
      warm,
      from,
      until: from + ms,
    }),
  )
  return { id, remove: () => commit((db) => overlays.remove(db, id)) }
}

/** Repeats a call every few milliseconds until the test ends. */
export function keepCalling(call: () => Promise<unknown>, ms = 5) {
  const timer = setInterval(() => call().catch(() => {}), ms)
  onTestFinished(() => clearInterval(timer))
}

export const listed = (server: Served, key: string, test = (_row) => true) =>
  until(async () => (await server.get('/api/hot-keys')).find((row) => row.key === key && test(row)), {
    what: `${key} to be listed with ${test}`,
    intervalMs: 25,
  })
