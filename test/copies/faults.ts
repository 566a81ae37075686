import { setTimeout as sleep } from 'node:timers/promises'
import { slotOf } from '../../src/redis/slots.ts'
import type { startCluster } from '../support/servers.ts'
import { until } from '../support/until.ts'

type Cluster = Awaited<ReturnType<typeof startCluster>>

/** What can befall a key and its copies, on a cluster with replicas. None loses data that Redis acknowledged. */
export function faultsFor(cluster: Cluster, key: string, pauseMs: number) {
  const home = () => cluster.primaryOf(key)
  const copy = () =>
    until(async () => {
      for (const node of cluster.nodes) {
        const [name] = await node.call<string[]>('keys', `heatsink:copy:*${key}`)
        if (name) return name
      }
    })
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
