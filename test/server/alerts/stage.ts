import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { onTestFinished, vi } from 'vitest'
import { type FleetKey, rates } from '../../../src/server/fleet/schemas.ts'
import type { ServerOptions } from '../../../src/server/server.ts'
import type { Finding, NodeEvidence, NodeLoad } from '../../../src/server/watch/schemas.ts'
import { serve, serverTime } from '../support.ts'

const NO_RATES: any = Object.fromEntries(rates.keyof().options.map((field) => [field, 0]))
const NO_TIMING = { p50: null, p95: null, p99: null }

export function hot(key: string, readsPerSec: number, more: Partial<FleetKey> = {}): FleetKey {
  const absorbed = more.absorbed ?? 0
  return {
    ...NO_RATES,
    deployment: 'prod',
    key,
    readsPerSec,
    redisReadsPerSec: readsPerSec * (1 - absorbed),
    redisPerSec: readsPerSec * (1 - absorbed) - (more.failedPerSec ?? 0),
    absorbed,
    hot: true,
    hidden: false,
    template: key.replace(/\d+/g, '{id}'),
    node: 'redis:1',
    nodeShare: 0.01,
    callers: [],
    valueBytes: 100,
    elements: null,
    rule: null,
    suggestion: null,
    ...more,
  }
}

/** A receiver on loopback. Set `answer` to change what it says. */
export async function receiver(body = '{"errcode":0,"code":0}') {
  const requests: { url: URL; headers: IncomingHttpHeaders; text: string; json: any }[] = []
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString()
    const url = new URL(request.url as string, 'http://receiver')
    requests.push({ url, headers: request.headers, text, json: JSON.parse(text) })
    mock.answer(response)
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  const accept = (response: ServerResponse): unknown => response.end(body)
  const mock = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    accept,
    answer: accept,
    /** Of a webhook. */
    news: () =>
      requests.flatMap(({ json }) =>
        json.notices.map(({ event, alert }: any) => `${event} ${alert.severity} ${alert.key ?? alert.node}`),
      ),
  }
  return mock
}

/** Servers on a manual clock, that are told what the agents and the polls of the deployment `prod` see. */
export async function stage(options: Partial<ServerOptions> = {}) {
  const { clock, pass } = serverTime()
  const world = {
    agents: 10,
    keys: [] as FleetKey[],
    nodes: [{}] as Partial<NodeLoad>[],
    findings: [] as Partial<Finding>[],
    evidence: [] as NodeEvidence[],
  }
  const view = (): any => {
    const sum = (field: keyof typeof NO_RATES) => world.keys.reduce((sum, key: any) => sum + key[field], 0)
    const totals = Object.fromEntries(Object.keys(NO_RATES).map((field) => [field, sum(field)]))
    const health = {
      timings: { queue: NO_TIMING, redis: NO_TIMING, loader: NO_TIMING },
      waiting: 0,
      timeoutsPerSec: 0,
    }
    const { agents, keys } = world
    return agents > 0
      ? { at: clock.now(), agents, keys, templates: [], nodes: [], totals, health }
      : undefined
  }
  const node = { node: 'redis:1', up: true, pingMs: 1, cpu: 0.1, commandsPerSec: 10, memoryBytes: null }
  const running = new Set<Awaited<ReturnType<typeof serve>>>()
  const start = async () => {
    const server = await serve({ clock, publicUrl: 'https://heatsink.example', ...options })
    const { fleet, watch, deployments } = server.parts
    fleet.view = view
    watch.nodes = async () => world.nodes.map((more): any => ({ ...node, at: clock.now(), ...more }))
    watch.findings = async () => world.findings as Finding[]
    vi.spyOn(watch, 'evidence').mockImplementation(async () => world.evidence)
    await deployments.resolve({ name: 'prod', nodes: ['redis:1'] })
    running.add(server)
    const stop = async () => {
      running.delete(server)
      await server.stop()
    }
    return { ...server, stop }
  }
  const server = await start()
  // Longer steps would leave a server too long without a heartbeat.
  const seconds = (count: number) => pass(count * 1000, [...running], count > 60 ? 2000 : 1000)
  const channel = async (given: object = {}, path = '/hook') => {
    const mock = await receiver()
    const body = { name: mock.url.slice(-5), kind: 'webhook', url: mock.url + path, ...given }
    return Object.assign(mock, { id: (await server.ok('POST', '/api/channels', body)).id as string })
  }
  const adjust = async (changes: object) =>
    server.ok('PUT', '/api/alert-settings', { ...(await server.get('/api/alert-settings')), ...changes })
  return { server, start, clock, world, seconds, channel, adjust }
}
