import { setTimeout as sleep } from 'node:timers/promises'
import { slotOf } from '../../src/redis/slots.ts'
import type { startCluster } from '../support/servers.ts'
import { until } from '../support/until.ts'

type Cluster = Awaited<ReturnType<typeof startCluster>>

function anyCopy(cluster: Cluster, key: string): Promise<string> {
  return until(async () => {
    for (const node of cluster.nodes.filter(({ running }) => running)) {
      const [name] = await node.call<string[]>('keys', `heatsink:copy:*${key}`)
      if (name) return name
    }
  })
}

/** What can befall a key and its copies, on a cluster with replicas. None loses data that Redis acknowledged. */
export function faultsFor(cluster: Cluster, key: string, pauseMs: number) {
  const home = () => cluster.primaryOf(key)
  const copy = () => anyCopy(cluster, key)
  const pause = async (name: string) => {
    const node = await cluster.primaryOf(name)
    node.pause()
    await sleep(pauseMs)
    node.resume()
  }
  return {
    "pause a copy's node": async () => pause(await copy()),
    "pause the key's node": () => pause(key),
    "fail over a copy's node": async () => cluster.failover(await cluster.primaryOf(await copy())),
    "fail over the key's node": async () => cluster.failover(await home()),
    "move the key's slot onto a copy's node": async () =>
      cluster.moveSlot(slotOf(key), await cluster.primaryOf(await copy())),
    "move a copy's slot onto the key's node": async () => {
      const name = await until(async () => {
        const found = await copy()
        return (await cluster.primaryOf(found)) !== (await home()) && found
      })
      await cluster.moveSlot(slotOf(name), await home())
    },
  }
}

/** Each kills a primary for good, and promotes its replica `downMs` later. */
export function killsFor(cluster: Cluster, key: string, downMs: number) {
  const kill = async (primary: Cluster['nodes'][number]) => {
    await primary.kill()
    await sleep(downMs)
    await cluster.failover(primary)
  }
  const serversOf = (name: string) => cluster.serversOf(slotOf(name))
  return {
    "kill a copy's node": async () => {
      const [primary] = await serversOf(await anyCopy(cluster, key))
      await kill(primary)
    },
    "kill the key's node": async () => {
      const [primary, replica] = await serversOf(key)
      // Redis itself loses the acknowledged writes that a replica has not received.
      await primary.call('client', 'pause', 60_000, 'write')
      const offsetOf = async (node) => Number((await node.info('replication')).master_repl_offset)
      const written = await offsetOf(primary)
      await until(async () => (await offsetOf(replica)) >= written)
      await kill(primary)
    },
  }
}
