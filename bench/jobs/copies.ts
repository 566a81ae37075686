import { setTimeout as sleep } from 'node:timers/promises'
import { attach, type RuleInput } from 'redis-heatsink'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'

const GIVE_UP_MS = 5000
const READS_BETWEEN_WRITES = 30

/** One application process under one rule. */
export async function start({ endpoint, rule }: { endpoint: Endpoint; rule: RuleInput }) {
  const [redis, outsider] = await Promise.all([connectIoredis(endpoint), connectIoredis(endpoint)])
  redis.on('error', () => {})
  const sink = attach(redis, { rules: [rule] })
  const spreadKeys = () =>
    sink.hotKeys().filter(({ copies }) => copies && copies.nodes.length === copies.wanted - 1).length

  /** Each caller reads the keys in turn, one read at a time. Returns the number of reads. */
  async function readWhile(going: () => boolean, keys: string[], callers: number): Promise<number> {
    let reads = 0
    const caller = async () => {
      while (going()) await redis.get(keys[reads++ % keys.length] as string)
    }
    await Promise.all(Array.from({ length: callers }, caller))
    return reads
  }

  return {
    async read(keys: string[], callers: number, ms: number) {
      const endAt = performance.now() + ms
      return readWhile(() => performance.now() < endAt, keys, callers)
    },

    /** Goes on until the process is killed. */
    async keepReading(key: string) {
      setInterval(() => redis.get(key).catch(() => {}), 1)
    },

    /** From the first read of keys that were cold, until all have all of their copies. */
    async timeToSpread(keys: string[], callers: number) {
      const startedAt = performance.now()
      const elapsed = () => performance.now() - startedAt
      let spreadMs = Number.POSITIVE_INFINITY
      const poll = setInterval(() => {
        if (spreadKeys() === keys.length) spreadMs = Math.min(spreadMs, elapsed())
      }, 10)
      await readWhile(() => elapsed() < Math.min(spreadMs, GIVE_UP_MS), keys, callers)
      clearInterval(poll)
      return spreadMs
    },

    /** From sending each outside write, until every copy has been refilled and has served the new value. */
    async timeWrites(key: string, writes: number) {
      const delays: number[] = []
      const places = rule.copies as number
      for (let n = 0; n < writes; n++) {
        for (let reads = 0; reads < READS_BETWEEN_WRITES || spreadKeys() === 0; reads++) await redis.get(key)
        const before = sink.stats().copies
        const sentAt = performance.now()
        await outsider.set(key, `v${n}`)
        // Places take turns, so this many new values in a row, all but one from a copy, cover every copy.
        for (let done = false; !done && performance.now() - sentAt < GIVE_UP_MS; ) {
          const { fills, reads } = sink.stats().copies
          done = fills - before.fills >= places - 1
          for (let turn = 0; turn < places; turn++) done = (await redis.get(key)) === `v${n}` && done
          done &&= sink.stats().copies.reads - reads >= places - 1
        }
        delays.push(performance.now() - sentAt)
        await sleep(1)
      }
      return delays
    },
  }
}
