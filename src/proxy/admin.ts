import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import { AggregatorRegistry, Gauge, Registry } from 'prom-client'
import { HeatsinkError } from '../base/errors.ts'
import { registerMetrics } from '../engine/metrics.ts'
import { type Address, printAddress } from '../inspect/connect/url.ts'
import type { ProxyServer } from './proxy.ts'

/** One worker's metrics, in a form that can be sent to another process. */
export function metricsOf({ lanes, clients }: ProxyServer, worker: number): Promise<object[]> {
  const registry = new Registry()
  const gauge = (name: string, help: string, value: number): void =>
    new Gauge({ name: `heatsink_proxy_${name}`, help, registers: [registry] }).set(value)
  gauge('connections', 'Open client connections', clients.size)
  gauge(
    'buffered_bytes',
    'Commands and replies that wait in the proxy',
    [...clients].reduce((sum, it) => sum + it.bufferedBytes, 0),
  )
  const labels = new Set<string>()
  for (const { user, identity, engine } of lanes.all.values()) {
    let label = `${user} db${identity.db} resp${identity.protocol} worker${worker}`
    // One user may have two passwords.
    while (labels.has(label)) label += '+'
    labels.add(label)
    registerMetrics(registry, label, engine)
  }
  return registry.getMetricsAsJSON()
}

export interface Watched {
  /** One list for each worker. */
  metrics(): Promise<object[][]>
  /** It is taking clients. */
  isReady(): boolean
}

/** Has no login, so it shows templates and never key names. */
export async function serveAdmin(listen: Address, watched: Watched): Promise<Server> {
  const answer = async (path: string | undefined): Promise<[status: number, body: string]> => {
    if (path === '/metrics')
      return [200, await AggregatorRegistry.aggregate(await watched.metrics()).metrics()]
    if (path === '/health') return [200, 'ok\n']
    if (path === '/ready') return watched.isReady() ? [200, 'ok\n'] : [503, 'not taking clients\n']
    return [404, 'The paths are /metrics, /health and /ready\n']
  }
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request.url?.split('?')[0]).catch((): [number, string] => [
      500,
      'failed\n',
    ])
    response.writeHead(status, { 'content-type': Registry.PROMETHEUS_CONTENT_TYPE }).end(body)
  })
  server.maxConnections = 100
  await once(server.listen(listen), 'listening').catch((error) => {
    throw new HeatsinkError('INVALID_ARGUMENT', `Cannot listen on ${printAddress(listen)} (${error.code}).`)
  })
  return server
}
