import type { PrivateServer } from '../../src/demo/servers/server.ts'
import { until } from '../../src/demo/servers/until.ts'
import { startCluster } from '../../test/support/servers.ts'

export type Nodes = Awaited<ReturnType<typeof startCluster>>

export interface Shard {
  primary: PrivateServer
  replica: PrivateServer
}

export const PATIENCE_MS = 45_000
const POLL_MS = 50

export function startNodes(): Promise<Nodes> {
  const settings = {
    'cluster-node-timeout': 3000,
    // A replica stands for election only once what it lacks has been recorded.
    'cluster-replica-no-failover': 'yes',
    'cluster-replica-validity-factor': 0,
    'cluster-allow-replica-migration': 'no',
  }
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)])
  return startCluster({ replicas: 1, args })
}

export function waitFor<T>(what: string, condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  return until(condition, { what, timeoutMs: PATIENCE_MS, intervalMs: POLL_MS })
}

/** In the order of their lowest slots, so that a seed picks the same one whatever the ports are. */
export async function shardsOf(
  cluster: Nodes,
  witness = cluster.nodes[0] as PrivateServer,
): Promise<Shard[]> {
  const ranges = await witness.call<[number, number, ...[string, number][]][]>('cluster', 'slots')
  const shards = new Map<PrivateServer, Shard>()
  for (const [, , ...owners] of ranges.sort(([a], [b]) => a - b)) {
    const [primary, replica] = owners.map(([, port]) => cluster.nodes.find((node) => node.port === port))
    if (!primary || !replica) throw new Error('a primary has no replica')
    shards.set(primary, { primary, replica })
  }
  return [...shards.values()]
}

/** Resolves once the replica has all that the primary had when this was called. */
export async function caughtUp({ primary, replica }: Shard): Promise<void> {
  await waitFor('a replica to follow', async () => {
    const { master_link_status, master_port } = await replica.info('replication')
    return master_link_status === 'up' && Number(master_port) === primary.port
  })
  const offsetOf = async (node: PrivateServer) => Number((await node.info('replication')).master_repl_offset)
  const written = await offsetOf(primary)
  await waitFor('a replica to catch up', async () => (await offsetOf(replica)) >= written)
}

/** Until its `masterauth` is cleared. The primary has no password, so a replica that sends one cannot connect again. */
export async function cutOff(replica: PrivateServer): Promise<void> {
  await replica.call('config', 'set', 'masterauth', 'cut-off')
  await replica.call('client', 'kill', 'type', 'master')
}

/** Resolves once every node is up, they agree on who serves what, and the replicas are current. */
export async function healthy(cluster: Nodes): Promise<void> {
  const shards = await waitFor('the cluster to heal', async () => {
    const views = await Promise.all(cluster.nodes.map((node) => shardsOf(cluster, node)))
    const states = await Promise.all(cluster.nodes.map((node) => node.call<string>('cluster', 'info')))
    const maps = views.map((view) =>
      view.flatMap(({ primary, replica }) => [primary.port, replica.port]).join(),
    )
    return new Set(maps).size === 1 && states.every((state) => state.includes('cluster_state:ok'))
      ? views[0]
      : undefined
  })
  await Promise.all(shards.map(caughtUp))
}

/** The hashes of one node whose names match, by name. */
export async function hashesOf(
  node: PrivateServer,
  glob: string,
): Promise<Map<string, Record<string, string>>> {
  const names = await node.call<string[]>('keys', glob)
  const read = async (name: string) =>
    [name, await node.call<Record<string, string>>('hgetall', name)] as const
  return new Map(await Promise.all(names.map(read)))
}
