import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { type Client, type ClientOptions, connect, connectIoredis } from '../load/contenders.ts'
import { valueFor } from '../load/data.ts'
import { store } from '../load/workloads.ts'

const NAP_MS = 0.02
const sleeper = new Int32Array(new SharedArrayBuffer(4))
const GIVE_UP_MS = 3000
const READS_PER_HEATING_TURN = 20

async function until(what: string, isDone: () => Promise<boolean>): Promise<void> {
  const giveUpAt = performance.now() + GIVE_UP_MS
  while (!(await isDone())) {
    if (performance.now() > giveUpAt) throw new Error(`Gave up after ${GIVE_UP_MS} ms waiting until ${what}`)
    // A reader that spins can keep Redis off its core for a whole time slice, and the loopback is not idle then.
    Atomics.wait(sleeper, 0, 0, NAP_MS)
    await nextTurn()
  }
}

/**
 * A tick queued from a microtask runs as soon as the microtasks are drained, before any socket is read.
 * A reply that comes before that tick can only have come from memory.
 */
async function isServedFromMemory(client: Client, key: string): Promise<boolean> {
  await Promise.resolve()
  let drained = false
  process.nextTick(() => {
    drained = true
  })
  if ((await client.get(key)) !== valueFor(key)) throw new Error(`Wrong reply for ${key}`)
  return !drained
}

export async function start(options: ClientOptions) {
  const client = await connect(options)
  const writer = await connectIoredis(options.endpoint)
  let keysUsed = 0

  const heat = (key: string) =>
    until(`${key} is served from memory`, async () => {
      await Promise.all(Array.from({ length: READS_PER_HEATING_TURN }, () => client.get(key)))
      return isServedFromMemory(client, key)
    })

  async function timeWrite(key: string): Promise<number> {
    await until(`${key} stays in memory while idle`, async () => {
      await heat(key)
      await sleep(1)
      return isServedFromMemory(client, key)
    })
    const value = valueFor(`rewritten ${key}`)
    const sentAt = performance.now()
    const written = writer.set(key, value)
    await until(`the write to ${key} is visible`, async () => (await client.get(key)) === value)
    const ms = performance.now() - sentAt
    await written
    return ms
  }

  return {
    /** Each key is written once, because a key that is rewritten often is rightly no longer cached. */
    async timeWrites(count: number) {
      const keys = Array.from({ length: count }, () => `product:outside:${process.pid}:${keysUsed++}`)
      await store(writer, keys)
      await Promise.all(keys.map(heat))
      const delays: number[] = []
      for (const key of keys) delays.push(await timeWrite(key))
      return delays
    },
  }
}
