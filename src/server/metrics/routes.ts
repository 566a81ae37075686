import { Gauge, Registry } from 'prom-client'
import * as z from 'zod'
import type { Core } from '../core.ts'
import type { Sources, Watch } from '../watch/watch.ts'
import { DEFINITIONS, type Subject } from './definitions.ts'

/** Only a deployment's owner reports it, so that a sum over all servers counts it once. */
export function serveMetrics({ api, peers }: Core, { deployments, fleet }: Sources, watch: Watch): void {
  const gather = async (): Promise<Map<string, Subject>> => {
    const agents = fleet.agents()
    const subjects = new Map<string, Subject>()
    for (const { name } of deployments.list().filter((each) => peers.owns(each.name))) {
      subjects.set(name, {
        view: fleet.view(name),
        agents: agents.filter(({ deployment }) => deployment === name),
        checkup: await watch.checkup(name),
        scan: await watch.scans.latest(name),
      })
    }
    return subjects
  }

  api.route({
    method: 'GET',
    path: '/metrics',
    summary: 'Prometheus metrics of this server, and of the deployments that it owns',
    role: 'viewer',
    result: z.string(),
    contentType: Registry.PROMETHEUS_CONTENT_TYPE,
    async handle() {
      const subjects = await gather()
      const registry = new Registry()
      const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
        new Gauge({ name, help, labelNames, registers: [registry] })
      gauge('heatsink_server_peers', 'Live servers that share the database, this one included').set(
        peers.live.length,
      )
      gauge('heatsink_server_deployments', 'Deployments that this server owns').set(subjects.size)
      gauge('heatsink_server_memory_bytes', 'Resident memory of this server').set(process.memoryUsage.rss())
      for (const { name, help, labels, samples } of DEFINITIONS) {
        const metric = gauge(name, help, ['deployment', ...labels])
        for (const [deployment, subject] of subjects) {
          for (const [value, more] of samples(subject))
            if (typeof value === 'number') metric.inc({ deployment, ...more }, value)
        }
      }
      return registry.metrics()
    },
  })
}
