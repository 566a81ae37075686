import { once } from 'node:events'
import { describe, expect, onTestFinished, test } from 'vitest'
import { slotOf } from '../../src/redis/slots.ts'
import { times } from '../support/attached.ts'
import { advancing, outcome, setupsForFile } from './setups.ts'

const K = 'p:{t}'
const OTHER = 'p:2{t}'
const ruled = (rule) => ({ rules: [{ match: 'p:*', ...rule }] })

describe.each(await setupsForFile())('$name', ({ open, direct, serverOf, clustered }) => {
  async function freeze() {
    const server = await serverOf(K)
    server.pause()
    onTestFinished(() => server.resume())
    return server
  }

  test('errors open the breaker of a key, and one probe closes it', async () => {
    const { redis, sink, clock, events } = await open(ruled({ breaker: { minCalls: 3 } }))
    await direct('rpush', K, 'x')
    await times(3, () => outcome(redis.get(K)))
    expect(await outcome(redis.set(K, 'v'))).toBe('BREAKER_OPEN')
    expect(await outcome(redis.multi().set(OTHER, 'v').get(K).exec())).toBe('BREAKER_OPEN')
    expect(await redis.get(OTHER)).toBe(null)
    expect(sink.stats().breakers).toEqual([{ per: 'key', name: K, state: 'open' }])

    await direct('set', K, 'v')
    clock.advance(1000)
    expect(await outcome(sink.lowPriority(() => redis.get(K)))).toBe('BREAKER_OPEN')
    expect(await times(3, () => outcome(redis.get(K)))).toEqual(['v', 'BREAKER_OPEN', 'BREAKER_OPEN'])
    expect(await redis.get(K)).toBe('v')
    expect(events.breaker.map(({ state }) => state)).toEqual(['open', 'half-open', 'closed'])
  })

  test('slowness opens the breaker of a node, and the writes already sent still arrive', async () => {
    const { redis, sink, clock } = await open(ruled({ breaker: { minCalls: 3, per: 'node' } }))
    await redis.get(K)
    const server = await freeze()
    const writes = times(3, () => redis.incr(K))
    clock.advance(300)
    await expect.poll(() => sink.stats().breakers).toMatchObject([{ per: 'node', state: 'open' }])
    expect(await outcome(redis.incr(OTHER))).toBe('BREAKER_OPEN')
    if (clustered) {
      const elsewhere = ['p:a', 'p:b', 'p:c', 'p:d'].find(
        (key) => !redis.slots[slotOf(key)][0].endsWith(`:${server.port}`),
      )
      expect(await redis.incr(elsewhere)).toBe(1)
    }
    server.resume()
    expect(await writes).toEqual([1, 2, 3])
    clock.advance(1000)
    expect(await redis.incr(OTHER)).toBe(1)
    expect(sink.stats().breakers).toEqual([])
  })

  test('staleIfError answers while Redis is frozen, and stops when it is back', async () => {
    const { redis, sink, clock } = await open(ruled({ staleIfError: '1h' }))
    await direct('set', K, 'old')
    await direct('hset', OTHER, 'a', '1')
    await redis.get(K)
    await redis.pipeline().hgetall(OTHER).exec()
    const server = await freeze()
    const read = () =>
      Promise.all([redis.get(K), redis.mget(K), redis.hgetall(OTHER), redis.pipeline().get(K).exec()])
    const known = ['old', ['old'], { a: '1' }, [[null, 'old']]]
    expect(await advancing(clock, times(5, read), 50)).toEqual(Array(5).fill(known))
    // The breaker is open now, so no time needs to pass.
    expect(await read()).toEqual(known)
    expect(sink.stats().degradedReads).toBe(24)
    const exact = sink.exact(() => redis.get(K))

    server.resume()
    expect(await exact).toBe('old')
    await direct('set', K, 'new')
    clock.advance(1500)
    expect(await redis.get(K)).toBe('new')
  })

  test('the last known value is never older than the rule allows, nor than an own write', async () => {
    const { redis, sink, clock } = await open(ruled({ staleIfError: '2s' }))
    await direct('mset', K, 'a', OTHER, 'b')
    await redis.mget(K, OTHER)
    sink.degrade('p:*')
    expect(await redis.get(K)).toBe('a')
    const [written, read] = [redis.set(K, 'mine'), outcome(redis.get(K))]
    expect([await written, await read]).toEqual(['OK', 'DEGRADED'])
    expect(await redis.get(OTHER)).toBe('b')
    clock.advance(2000)
    expect(await outcome(redis.get(OTHER))).toBe('DEGRADED')
    sink.degrade('p:*', false)
    expect(await redis.get(K)).toBe('mine')
  })

  test('over a limit that degrades, reads get a fallback and writes an error', async () => {
    const { redis, sink } = await open(ruled({ limit: { perSecond: 1, over: 'degrade' }, fallback: '{}' }))
    await redis.set(K, 'v')
    expect(await redis.get(K)).toBe('{}')
    expect(await redis.getBuffer(K)).toEqual(Buffer.from('{}'))
    expect(await outcome(redis.set(K, 'w'))).toBe('RATE_LIMITED')
    expect(await outcome(redis.smembers(K))).toBe('RATE_LIMITED')
    expect(await outcome(sink.exact(() => redis.get(K)))).toBe('RATE_LIMITED')
    expect(await outcome(redis.multi().get(K).exec())).toBe('RATE_LIMITED')
    sink.fallback('p:*', async ({ key, method, args, error }) => [key, method, ...args, error.code])
    expect(await redis.pipeline().hget(K, 'f').exec()).toEqual([[null, [K, 'hget', 'f', 'RATE_LIMITED']]])
  })

  test('one switch degrades a key at once, with no rule', async () => {
    const { redis, sink } = await open()
    await redis.set(K, 'v')
    await times(300, () => redis.get(K))
    sink.fallback('p:*', () => 'sold out')
    sink.degrade(K)
    expect(await new Promise((resolve) => redis.get(K, (_, value) => resolve(value)))).toBe('sold out')
    expect(await redis.get(OTHER)).toBe(null)
    expect(sink.stats().degraded).toEqual([K])
  })

  if (clustered) return
  test('staleIfError answers while the connection is down', async () => {
    const options = { enableOfflineQueue: false, retryStrategy: () => 60_000 }
    const { redis, clock } = await open(ruled({ staleIfError: '1h' }), options)
    await direct('set', K, 'old')
    await redis.get(K)
    await Promise.all([once(redis, 'close'), direct('client', 'kill', 'id', await redis.client('ID'))])
    expect(await advancing(clock, redis.get(K))).toBe('old')
    expect(await redis.pipeline().get(K).get(OTHER).exec()).toEqual([[null, 'old'], [expect.any(Error)]])
  })
})
