import { setTimeout as sleep } from 'node:timers/promises'
import { Cluster, Redis } from 'ioredis'
import { noop } from '../../src/base/noop.ts'
import type { PrivateServer } from '../../src/demo/servers/server.ts'
import { startCluster, startRedis } from './servers.ts'
import { ALLOW_DEBUG } from './version.ts'

/** Private servers with traffic on them, for one incident. `close` ends both. */
export class Stage {
  readonly #ends: (() => unknown)[] = []
  #open = true

  async server(...args: string[]) {
    const server = await startRedis({ args: [...ALLOW_DEBUG, ...args] })
    this.onClose(() => server.stop())
    return { server, url: server.url, redis: this.client(server) }
  }

  async cluster() {
    const cluster = await startCluster({ args: ALLOW_DEBUG })
    this.onClose(() => cluster.stop())
    const redis = new Cluster(cluster.seeds).on('error', noop)
    this.onClose(() => redis.disconnect())
    await redis.ping()
    return { cluster, url: cluster.nodes[0].url, redis }
  }

  client({ host, port }: PrivateServer) {
    const redis = new Redis({ host, port, protocol: 2, retryStrategy: null }).on('error', noop)
    this.onClose(() => redis.disconnect())
    return redis
  }

  /** Repeats `batch` calls at once, with a rest between batches, until the stage closes. */
  drive(call: (index: number) => Promise<unknown>, { batch = 1, restMs = 10 } = {}) {
    const loop = async () => {
      for (let index = 0; this.#open; ) {
        await Promise.allSettled(Array.from({ length: batch }, () => call(index++)))
        if (restMs) await sleep(restMs)
      }
    }
    void loop()
  }

  onClose(end: () => unknown) {
    this.#ends.unshift(end)
  }

  async close() {
    this.#open = false
    for (const end of this.#ends.splice(0)) await end()
  }
}

/** Runs `command(index)` for each index below `count`, in pipelines. */
export async function fill(redis: Redis, count: number, command: (index: number) => (string | number)[]) {
  for (let from = 0; from < count; from += 2000) {
    const commands = Array.from({ length: Math.min(2000, count - from) }, (_, index) => command(from + index))
    const failed = (await redis.pipeline(commands).exec())?.find(([error]) => error)
    if (failed) throw failed[0]
  }
}

export const fillHash = (redis: Redis, key: string, fields: number) =>
  fill(redis, fields / 100, (batch) => [
    'hset',
    key,
    ...Array.from({ length: 100 }, (_, index) => [`field:${batch * 100 + index}`, 'secret-value']).flat(),
  ])
