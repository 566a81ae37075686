import { setImmediate as nextTurn } from 'node:timers/promises'
import { type ClientOptions, connect } from '../load/contenders.ts'
import { inParallel } from '../load/drivers.ts'

const KEYS_PER_MGET = 100

async function retainedBytes(): Promise<number> {
  // Buffers are released a turn after the collection that finds them dead.
  for (let pass = 0; pass < 3; pass++) {
    globalThis.gc?.()
    await nextTurn()
  }
  const { heapUsed, external } = process.memoryUsage()
  return heapUsed + external
}

export async function start(options: ClientOptions) {
  await import('ioredis')
  const beforeImport = await retainedBytes()
  if (options.contender !== 'ioredis') await import('redis-heatsink')
  const codeBytes = (await retainedBytes()) - beforeImport
  const client = await connect(options)
  return {
    async readDistinct(keys: number) {
      let next = 0
      await inParallel(8, async () => {
        while (next < keys) {
          const batch = Array.from({ length: KEYS_PER_MGET }, () => `product:absent:${next++}`)
          const reply = (await client.mget(batch)) as unknown[]
          if (reply.length !== batch.length || reply.some((value) => value !== null)) {
            throw new Error('Wrong reply to an MGET of missing keys')
          }
        }
      })
      return { bytes: await retainedBytes(), codeBytes, readsSeen: client.sink?.stats().reads }
    },
  }
}
