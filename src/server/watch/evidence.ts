import type { RedisNode } from '../../inspect/connect/connect.ts'
import { parseSlowlog, type SlowlogReply } from '../../inspect/doctor/replies.ts'
import { reasonFor } from '../../inspect/top/watcher.ts'
import { printKey } from '../../redis/key.ts'
import { faultText, reach, type Target } from '../deployments/target.ts'
import type { HiddenBy } from './hiding.ts'
import type { NodeEvidence } from './schemas.ts'

const SLOWLOG_ENTRIES = 32
const MAX_NODES = 100

/** INFO and the slow log of each node, primaries first. A node that fails costs only its own part. */
export async function takeEvidence(target: Target, hiddenBy: HiddenBy, now: number): Promise<NodeEvidence[]> {
  const explain = (error: unknown): string => faultText(reasonFor(error), target)
  const read = async (node: RedisNode): Promise<NodeEvidence> => {
    const faults = new Set<string>()
    const failed = (error: unknown): undefined => void faults.add(explain(error))
    const [info, reply] = await Promise.all([
      node.info().then((fields) => fields ?? void faults.add('It denies INFO.'), failed),
      node
        .connection()
        .then((redis) => redis.callBuffer('slowlog', 'get', SLOWLOG_ENTRIES) as Promise<SlowlogReply>)
        .catch(failed),
    ])
    const nodeSeconds = Math.floor(Number(info?.server_time_usec) / 1e6 || Date.now() / 1000)
    const slowlog = parseSlowlog(reply ?? [], nodeSeconds, -1).map(
      ({ name, ms, secondsAgo, keys, cutKeys }) => {
        const [whole] = keys
        const [cut] = cutKeys
        const key =
          whole !== undefined
            ? (hiddenBy(whole) ?? printKey(whole))
            : cut === undefined
              ? null
              : (hiddenBy(cut, true) ?? `${printKey(cut)}...`)
        return { at: now - secondsAgo * 1000, ms, command: name.toUpperCase(), key }
      },
    )
    return { node: node.address, fault: [...faults].join(' ') || null, info: info ?? {}, slowlog }
  }

  try {
    const { topology } = await reach(target)
    const nodes = [
      ...topology.shards.map(({ primary }) => primary),
      ...topology.shards.flatMap(({ replicas }) => replicas),
    ]
    return await Promise.all(nodes.slice(0, MAX_NODES).map(read)).finally(() => topology.close())
  } catch (error) {
    return [{ node: target.url, fault: explain(error), info: {}, slowlog: [] }]
  }
}
