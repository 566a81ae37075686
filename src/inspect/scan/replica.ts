import { setTimeout as sleep } from 'node:timers/promises'
import type { Info, RedisNode, Shard } from '../connect/connect.ts'

const PATIENCE_MS = 1500
const POLL_MS = 25

/** A replica that holds all that the primary held when asked, or else the primary. */
export async function nodeToRead({ primary, replicas }: Shard): Promise<RedisNode> {
  const wanted = replicas.length ? await primary.info('replication') : undefined
  if (!wanted) return primary
  const search = new AbortController()
  const { signal } = search
  const found = Promise.any(replicas.map((replica) => caughtUp(replica, wanted, signal)))
  return Promise.race([found, sleep(PATIENCE_MS, primary, { signal })])
    .catch(() => primary)
    .finally(() => search.abort())
}

async function caughtUp(replica: RedisNode, wanted: Info, signal: AbortSignal): Promise<RedisNode> {
  for (;;) {
    const info = await replica.info('replication')
    // Behind address translation, an announced address can lead to an unrelated server.
    if (info?.master_link_status !== 'up' || info.master_replid !== wanted.master_replid) {
      throw new Error(`${replica.address} does not follow the primary.`)
    }
    if (Number(info.slave_repl_offset) >= Number(wanted.master_repl_offset)) return replica
    await sleep(POLL_MS, undefined, { signal })
  }
}
