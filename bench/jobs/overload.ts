import { setTimeout as sleep } from 'node:timers/promises'
import { attach, type RuleInput } from 'redis-heatsink'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { Driver, type Workload } from '../load/drivers.ts'
import { BATCH, COUNTER, hashAt, keyAt, VALUE } from '../load/overload-data.ts'

export type Remedies = Omit<RuleInput, 'match'>

export interface OverloadOptions {
  endpoint: Endpoint
  /** Without one, the client is bare. */
  rule?: Remedies
}

export type Shape = 'hot GET' | 'cold GET' | 'SET' | 'HGETALL' | 'pipeline' | 'MULTI'

export async function start({ endpoint, rule }: OverloadOptions) {
  const redis = await connectIoredis(endpoint)
  const policyOf = (remedies: Remedies) => ({ rules: [{ match: 'overload:*', ...remedies }] })
  const sink = rule && attach(redis, policyOf(rule))
  const counts = { calls: 0, answered: 0, refused: 0, wrong: 0, slowestMs: 0 }

  const isValue = (reply: unknown): boolean => reply === VALUE
  const endsInValue = (reply: unknown): boolean => isValue((reply as unknown[][]).at(-1)?.[1])
  const gets = (first: number, count: number) =>
    Array.from({ length: count }, (_, n) => ['get', keyAt(first * count + n)])
  const shapes: Record<Shape, Workload> = {
    'hot GET': { call: () => redis.get(keyAt(0)), isRight: isValue },
    'cold GET': { call: (index) => redis.get(keyAt(index)), isRight: isValue },
    SET: { call: (index) => redis.set(keyAt(index), VALUE), isRight: (reply) => reply === 'OK' },
    HGETALL: {
      call: (index) => redis.hgetall(hashAt(index)),
      isRight: (reply) => (reply as { a: string }).a === '1',
    },
    pipeline: { call: (index) => redis.pipeline(gets(index, BATCH)).exec(), isRight: endsInValue },
    MULTI: { call: (index) => redis.multi(gets(index, 2)).exec(), isRight: endsInValue },
  }

  /** An open loop on a timer, which leaves the cores to the other processes. */
  function offer(perSec: number, { call, isRight }: Workload): void {
    const startedAt = performance.now()
    setInterval(() => {
      const now = performance.now()
      while (counts.calls < ((now - startedAt) * perSec) / 1000) {
        const index = counts.calls++
        call(index).then(
          (reply) => {
            counts[isRight(reply, index) ? 'answered' : 'wrong']++
            counts.slowestMs = Math.max(counts.slowestMs, performance.now() - now)
          },
          (error) => counts[error.code === 'RATE_LIMITED' ? 'refused' : 'wrong']++,
        )
      }
    }, 4)
  }

  return {
    offerWrites: async (perSec: number) =>
      offer(perSec, { call: () => redis.incr(COUNTER), isRight: Number.isInteger }),
    // Every other read is of one hot key.
    offerReads: async (perSec: number) =>
      offer(perSec, { call: (index) => redis.get(keyAt(index % 2 ? index >> 1 : 0)), isRight: isValue }),
    counts: async () => ({ ...counts }),
    async heapBytes() {
      globalThis.gc?.()
      return process.memoryUsage().heapUsed
    },
    /** Until no breaker is left open. Then a write and a read show that Redis is in use again. */
    async recoveryMs() {
      const startedAt = performance.now()
      while (sink?.stats().breakers.length && performance.now() - startedAt < 10_000) await sleep(10)
      const key = `overload:probe:${process.pid}`
      await redis.set(key, 'new')
      const recovered = (await redis.get(key)) === 'new' && !sink?.stats().breakers.length
      return recovered ? performance.now() - startedAt : Number.POSITIVE_INFINITY
    },
    /** Calls a second under another rule. */
    async rate(remedies: Remedies, shape: Shape, ms: number) {
      sink?.setPolicy(policyOf(remedies))
      const driver = new Driver(shapes[shape])
      const callers = shape === 'pipeline' ? 2 : undefined
      await driver.warmUp(ms / 2, callers)
      const outcome = await driver.saturate(ms, callers)
      return (outcome.calls / outcome.ms) * 1000
    },
  }
}
