import { setTimeout as sleep } from 'node:timers/promises'
import { attach, type ServerOptions } from 'redis-heatsink'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { HOT_KEY, valueFor } from '../load/data.ts'
import { Driver } from '../load/drivers.ts'

/** An application with a real agent, or with none. */
export async function start({ endpoint, server }: { endpoint: Endpoint; server?: ServerOptions }) {
  const redis = await connectIoredis(endpoint)
  const sink = attach(redis, { server, rules: [{ match: HOT_KEY, maxStale: '1s' }] })
  while (server && sink.stats().server?.state !== 'connected') await sleep(5)
  const value = valueFor(HOT_KEY)
  const driver = new Driver({ call: () => redis.get(HOT_KEY), isRight: (reply) => reply === value })
  return {
    warmUp: (ms: number) => driver.warmUp(ms),
    saturate: (ms: number) => driver.saturate(ms),
    /** Reads at an even rate from `startAt`, in Unix milliseconds. Timers leave the cores to the other agents. */
    async storm(key: string, startAt: number, ms: number, perSec: number) {
      await sleep(startAt - Date.now())
      const reads: Promise<unknown>[] = []
      while (reads.length < (ms * perSec) / 1000) {
        const due = ((Date.now() - startAt) * perSec) / 1000
        while (reads.length < due) reads.push(redis.get(key))
        await sleep(4)
      }
      await Promise.all(reads)
    },
  }
}
