/** One of several proxy processes. The supervisor starts it, and carries its messages to the others. */
import cluster from 'node:cluster'
import type { DirectiveMessage } from '../agent/to-agent.ts'
import { noop } from '../base/noop.ts'
import type { Address } from '../inspect/connect/url.ts'
import { Policy } from '../policy/policy.ts'
import { metricsOf } from './admin.ts'
import { Channel } from './channel.ts'
import type { ProxyHotKey } from './hot-keys.ts'
import type { Changed } from './lanes.ts'
import { type Peers, type ProxyOptions, ProxyServer } from './proxy.ts'

export type WorkerSettings = Pick<
  ProxyOptions,
  'url' | 'upstream' | 'listen' | 'tls' | 'announce' | 'maxConnections' | 'server'
>

export interface WorkerCalls {
  /** `policy` is the input of a policy that the supervisor has accepted. */
  start(settings: WorkerSettings, policy: unknown): Promise<Address>
  setPolicy(policy: unknown): void
  adopt(directive: DirectiveMessage): void
  drop(changed: Changed): void
  hotKeys(user: string): ProxyHotKey[]
  metrics(index: number): Promise<object[]>
  drain(): Promise<void>
}

export interface SupervisorCalls extends Peers {
  /** The worker can take calls. */
  loaded(): void
  log: ProxyOptions['log']
}

export const isWorker: boolean = cluster.isWorker && process.env.HEATSINK_PROXY_WORKER === '1'

export function runWorker(): void {
  let proxy: ProxyServer | undefined
  let latest: Policy
  const calls: WorkerCalls = {
    async start(settings, policy) {
      calls.setPolicy(policy)
      proxy = await ProxyServer.start({
        ...settings,
        policy: latest,
        peers: {
          drop: (changed) => supervisor.call('drop', changed),
          hotKeys: (user) => supervisor.call('hotKeys', user),
          directed: (directive) => void supervisor.call('directed', directive),
        },
        log: (level, message) => void supervisor.call('log', level, message),
      })
      proxy.setPolicy(latest)
      return proxy.address
    },
    setPolicy(policy) {
      latest = new Policy(policy)
      proxy?.setPolicy(latest)
    },
    adopt: (directive) => proxy?.agent?.adopt(directive),
    drop: (changed) => proxy?.lanes.drop(changed),
    hotKeys: (user) => proxy?.ownHotKeys(user) ?? [],
    metrics: async (index) => (proxy ? metricsOf(proxy, index) : []),
    drain: async () => proxy?.drain(),
  }
  const supervisor: Channel<SupervisorCalls> = new Channel(process, calls)
  // A terminal sends Ctrl-C to the whole group. The supervisor decides when a worker stops.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, noop)
  void supervisor.call('loaded')
}
