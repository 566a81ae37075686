import { SLOT_COUNT } from '../../redis/slots.ts'
import { PrivateServer, type ServerOptions, stopAll } from './server.ts'
import { until } from './until.ts'

export interface ClusterOptions extends ServerOptions {
  primaries?: number
  /** For each primary. */
  replicas?: number
  signal?: AbortSignal
}

type SlotRange = [first: number, last: number, ...owners: [host: string, port: number][]]

const CLUSTER_CONFIG = ['cluster-enabled yes', 'cluster-node-timeout 5000']

/** A Redis Cluster of private servers. */
export class PrivateCluster {
  /** The primaries that the cluster started with, in slot order, and then their replicas. */
  readonly nodes: PrivateServer[] = []

  static async start(options: ClusterOptions = {}): Promise<PrivateCluster> {
    const { primaries = 3, replicas = 0, config = [], signal } = options
    const cluster = new PrivateCluster()
    try {
      while (cluster.nodes.length < primaries * (1 + replicas)) {
        cluster.nodes.push(await PrivateServer.start({ ...options, config: [...CLUSTER_CONFIG, ...config] }))
      }
      await cluster.#form(primaries, signal)
      return cluster
    } catch (error) {
      await cluster.stop()
      throw error
    }
  }

  get seeds(): { host: string; port: number }[] {
    return this.nodes.map(({ host, port }) => ({ host, port }))
  }

  /** Asks the cluster, so the answer follows failovers and slot moves. */
  async primaryOf(key: string | Buffer): Promise<PrivateServer> {
    const slot = await this.#anyNode().call<number>('cluster', 'keyslot', key)
    const [primary] = await this.serversOf(slot)
    if (!primary) throw new Error(`No node serves slot ${slot}.`)
    return primary
  }

  /** The slot's primary and then its replicas, as `witness` sees them. */
  async serversOf(slot: number, witness = this.#anyNode()): Promise<PrivateServer[]> {
    const ranges = await witness.call<SlotRange[]>('cluster', 'slots')
    const [, , ...owners] = ranges.find(([first, last]) => first <= slot && slot <= last) ?? [0, 0]
    return owners.flatMap(([, port]) => this.nodes.filter((node) => node.port === port))
  }

  stop(): Promise<void> {
    return stopAll(this.nodes)
  }

  #anyNode(): PrivateServer {
    const node = this.nodes.find(({ running }) => running)
    if (!node) throw new Error('No node of the cluster is running.')
    return node
  }

  async #form(primaries: number, signal?: AbortSignal): Promise<void> {
    const firstSlot = (index: number) => Math.round((index * SLOT_COUNT) / primaries)
    for (const [index, node] of this.nodes.entries()) {
      await node.call('cluster', 'set-config-epoch', index + 1)
      if (index >= primaries) continue
      const length = firstSlot(index + 1) - firstSlot(index)
      await node.call('cluster', 'addslots', ...Array.from({ length }, (_, n) => firstSlot(index) + n))
    }
    // Introducing every pair is much quicker than waiting for gossip.
    for (const [index, node] of this.nodes.entries()) {
      for (const other of this.nodes.slice(0, index))
        await node.call('cluster', 'meet', other.host, other.port)
    }

    const wait = (condition: () => Promise<unknown>) =>
      until(condition, { what: 'the cluster to form', signal })
    for (const [index, node] of this.nodes.slice(primaries).entries()) {
      const id = await (this.nodes[index % primaries] as PrivateServer).call<string>('cluster', 'myid')
      await wait(() => node.call('cluster', 'replicate', id))
      await wait(async () => (await node.info('replication')).master_link_status === 'up')
    }
    for (const node of this.nodes) {
      await wait(async () => (await node.call<string>('cluster', 'info')).includes('cluster_state:ok'))
      await wait(async () => {
        const ranges = await node.call<SlotRange[]>('cluster', 'slots')
        return ranges.flatMap(([, , ...owners]) => owners).length === this.nodes.length
      })
    }
  }
}
