import { systemClock } from '../base/clock.ts'
import { noop } from '../base/noop.ts'
import type { Address } from '../inspect/connect/url.ts'
import { Policy } from '../policy/policy.ts'
import { watchPolicyFile } from '../policy/watch.ts'
import { metricsOf, serveAdmin } from './admin.ts'
import { checkPolicy, type ProxyOptions, ProxyServer } from './proxy.ts'
import { Supervisor } from './supervisor.ts'
import type { WorkerSettings } from './worker.ts'

export interface ServiceOptions extends WorkerSettings, Pick<ProxyOptions, 'log'> {
  policyFile: string | undefined
  admin: Address | undefined
  workers: number
}

export interface Service {
  address: Address
  admin: Address | undefined
  stop(): Promise<void>
}

/** The whole proxy: its workers, the policy file and the admin port. */
export async function startService({
  policyFile,
  admin,
  workers,
  ...options
}: ServiceOptions): Promise<Service> {
  let running: ProxyServer | Supervisor | undefined
  let policy = new Policy({})
  let stopWatching: () => void = noop
  if (policyFile !== undefined) {
    const watched = watchPolicyFile(policyFile, systemClock, {
      changed(next) {
        policy = checkPolicy(next)
        running?.setPolicy(policy)
        options.log('info', 'The new policy is in force.')
      },
      accepted: noop,
      refused: ({ message }) => options.log('warn', `${message} The previous policy stays in force.`),
    })
    policy = checkPolicy(watched.policy)
    stopWatching = watched.stop
  }
  const proxy = await (workers === 1
    ? ProxyServer.start({ ...options, policy })
    : Supervisor.start({ ...options, policy }, workers))
  running = proxy
  proxy.setPolicy(policy)
  const metrics = async () => (proxy instanceof Supervisor ? proxy.metrics() : [await metricsOf(proxy, 0)])
  const stop = async (): Promise<void> => {
    running = undefined
    stopWatching()
    await proxy.drain()
  }
  const server =
    admin &&
    (await serveAdmin(admin, { metrics, isReady: () => running !== undefined }).catch(async (error) => {
      await stop()
      throw error
    }))
  const bound = server?.address() as { address: string; port: number } | undefined
  return {
    address: proxy.address,
    admin: bound && { host: bound.address, port: bound.port },
    stop: () => stop().finally(() => server?.close().closeAllConnections()),
  }
}
