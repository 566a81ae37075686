import { PrivateCluster } from '../../src/demo/servers/cluster.ts'
import { PrivateServer, stopAll } from '../../src/demo/servers/server.ts'
import { loopbackCertificate } from './certificate.ts'
import { until } from './until.ts'

interface Options {
  args?: string[]
  config?: string[]
  tls?: boolean
}

async function serverOptions({ tls, ...rest }: Options) {
  return { ...rest, certificate: tls ? await loopbackCertificate() : undefined }
}

export async function startRedis(options: Options = {}) {
  return PrivateServer.start(await serverOptions(options))
}

/** `replicas` is per primary. `primaryOf(key)` asks the cluster, so await it. */
export async function startCluster(options: Options & { primaries?: number; replicas?: number } = {}) {
  const cluster = await PrivateCluster.start(await serverOptions(options))
  return Object.assign(cluster, {
    /** The first step of a move. Go on with `moveKeys()` and `finish()` on the result. */
    beginMove: (slot: number, to: PrivateServer) => beginMove(cluster, slot, to),
    moveSlot: async (slot: number, to: PrivateServer) => (await beginMove(cluster, slot, to)).finish(),
    /** Promotes a replica of `primary`, which may have been killed, and returns it. */
    failover: (primary: PrivateServer) => promoteReplica(cluster, primary),
  })
}

const idOf = (node: PrivateServer) => node.call<string>('cluster', 'myid')
const isPrimary = async (node: PrivateServer) => (await node.info('replication')).role === 'master'

async function everyNodeAgrees(cluster: PrivateCluster, slot: number, owner: PrivateServer) {
  for (const node of cluster.nodes.filter(({ running }) => running)) {
    await until(async () => (await cluster.serversOf(slot, node))[0] === owner)
    await until(async () => (await node.call<string>('cluster', 'info')).includes('cluster_state:ok'))
  }
}

async function beginMove(cluster: PrivateCluster, slot: number, to: PrivateServer) {
  const from = (await cluster.serversOf(slot))[0] as PrivateServer
  if (from === to) throw new Error(`Slot ${slot} is already on port ${to.port}.`)
  await to.call('cluster', 'setslot', slot, 'importing', await idOf(from))
  await from.call('cluster', 'setslot', slot, 'migrating', await idOf(to))

  /** Moves the named keys, or all that are left in the slot. */
  async function moveKeys(keys?: (string | Buffer)[]) {
    const count = await from.call<number>('cluster', 'countkeysinslot', slot)
    const moving = keys ?? (await from.call<string[]>('cluster', 'getkeysinslot', slot, count))
    const auth = to.password ? ['auth', to.password] : []
    if (moving.length) await from.call('migrate', to.host, to.port, '', 0, 10_000, ...auth, 'keys', ...moving)
  }

  async function finish() {
    await moveKeys()
    for (const node of new Set([to, from, ...cluster.nodes])) {
      if (node.running && (await isPrimary(node))) {
        await node.call('cluster', 'setslot', slot, 'node', await idOf(to))
      }
    }
    await everyNodeAgrees(cluster, slot, to)
  }

  return { from, moveKeys, finish }
}

async function promoteReplica(cluster: PrivateCluster, primary: PrivateServer) {
  const witness = cluster.nodes.find(({ running }) => running) as PrivateServer
  // A former primary takes a moment to be listed as a replica.
  const [slot, replica] = await until(
    async () => {
      const ranges = await witness.call<any[]>('cluster', 'slots')
      const [first] = ranges.find(([, , [, port]]) => port === primary.port)
      const standby = (await cluster.serversOf(first)).find((node) => node !== primary && node.running)
      return standby && ([first, standby] as const)
    },
    { what: `a replica of port ${primary.port}` },
  )
  await replica.call('cluster', 'failover', ...(primary.running ? [] : ['takeover']))
  await everyNodeAgrees(cluster, slot, replica)
  return replica
}

/** A Sentinel that knows `primary` by `name`. */
export function startWatching(
  primary: { host: string; port: number; password?: string },
  name: string,
  tls?: boolean,
) {
  return startRedis({
    tls,
    args: ['--sentinel'],
    config: [
      `sentinel monitor ${name} ${primary.host} ${primary.port} 1`,
      `sentinel down-after-milliseconds ${name} 5000`,
      ...(primary.password ? [`sentinel auth-pass ${name} ${primary.password}`] : []),
    ],
  })
}

/** A primary, a replica and one Sentinel. `primary` and `replica` swap places after `failover()`. */
export async function startSentinel({ args = [], tls }: Options = {}) {
  const name = 'shop'
  const servers: PrivateServer[] = []
  const start = async (options: Options & { config?: string[] }) => {
    servers.push(await startRedis({ tls, ...options }))
    return servers.at(-1) as PrivateServer
  }

  try {
    const primary = await start({ args })
    const auth = primary.password ? ['--masterauth', primary.password] : []
    const replica = await start({ args: [...args, ...auth, '--replicaof', primary.host, `${primary.port}`] })
    if (primary.password) await primary.call('config', 'set', 'masterauth', primary.password)
    // Sentinel asks for replicas as it starts, and then only every ten seconds.
    await until(async () => (await replica.info('replication')).master_link_status === 'up')
    const sentinel = await startWatching(primary, name, tls)
    servers.push(sentinel)

    const group = {
      name,
      sentinels: [{ host: sentinel.host, port: sentinel.port }],
      sentinel,
      primary,
      replica,
      tls: primary.tls,
      /** Resolves with the new primary once Sentinel has announced it. The old one may still answer. */
      async failover() {
        await until(() => sentinel.call('sentinel', 'failover', name), { intervalMs: 100 })
        await until(async () => {
          const fields = await sentinel.call<string[]>('sentinel', 'master', name)
          return Number(fields[fields.indexOf('port') + 1]) === group.replica.port
        })
        Object.assign(group, { primary: group.replica, replica: group.primary })
        return group.primary
      },
      stop: () => stopAll(servers),
    }
    return group
  } catch (error) {
    await stopAll(servers)
    throw error
  }
}
