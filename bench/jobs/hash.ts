import { attach } from 'redis-heatsink'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { inParallel } from '../load/drivers.ts'

const FIELDS = 10_000

export type HashClient = 'ioredis' | 'autopipelined' | 'plain' | 'split'

export async function start({ endpoint, client }: { endpoint: Endpoint; client: HashClient }) {
  const redis = await connectIoredis(endpoint, client === 'autopipelined')
  const key = `bench:hash:${client}`
  const hash =
    client === 'plain' || client === 'split'
      ? attach(redis).hash(key, client === 'split' ? { buckets: 16 } : {})
      : {
          set: (field: string, value: string) => redis.hset(key, field, value),
          get: (field: string) => redis.hget(key, field),
        }
  return {
    /** Calls a second. Each caller sets a field, and reads it back. */
    async run(callers: number, valueBytes: number, ms: number) {
      const value = 'v'.repeat(valueBytes)
      const startedAt = performance.now()
      let pairs = 0
      await inParallel(callers, async () => {
        while (performance.now() - startedAt < ms) {
          const field = `${valueBytes}:${pairs++ % FIELDS}`
          await hash.set(field, value)
          if ((await hash.get(field)) !== value) throw new Error('Wrong value')
        }
      })
      return (2000 * pairs) / (performance.now() - startedAt)
    },
  }
}
