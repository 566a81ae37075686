import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { OverloadError } from '../../src/index.ts'
import { sentDuring, times } from '../support/attached.ts'
import { seededRandom } from '../support/clock.ts'
import { advancing, outcome, setupsForFile } from './setups.ts'

const K = 'hot:{t}'
const FREE = 'free:{t}'
const limited = (limit, more = {}) => ({ rules: [{ match: '*hot:*', limit, ...more }] })
const WAIT = { perSecond: 10, burst: 1, over: 'wait', maxWait: '10s' }
const codes = (results) => results.map(([error, value]) => error?.code ?? value)

describe.each(await setupsForFile())('$name', ({ open, direct, serverOf, clustered, autopipelined }) => {
  test('calls over the limit get a typed error with a retry time, and use no quota', async () => {
    const { redis, sink, clock } = await open(limited({ perSecond: 2 }), { keyPrefix: 'app:' })
    const calls = [redis.incr(K), redis.get(K), redis.incr(K), redis.set(FREE, 'v'), redis.get(K)]
    expect(await Promise.all(calls.map(outcome))).toEqual([1, '1', 'RATE_LIMITED', 'OK', 'RATE_LIMITED'])
    const error = await new Promise((resolve) => redis.incr(K, resolve))
    expect(error).toBeInstanceOf(OverloadError)
    expect(error).toMatchObject({ key: `app:${K}`, retryAfterMs: 500 })
    expect(await redis.incr('hot:other')).toBe(1)
    clock.advance(500)
    expect(await redis.incr(K)).toBe(2)
    expect(sink.stats().refused).toBe(3)
  })

  test('waiting calls keep their order, see their own writes, and let other keys pass', async () => {
    const { redis, sink, clock, cached } = await open(limited(WAIT, { maxStale: '1m', pin: true }))
    await direct('set', K, 'a')
    await advancing(
      clock,
      cached(() => redis.get(K)),
    )
    const all = Promise.all([
      redis.append(K, 'b'),
      redis.append(K, 'c'),
      redis.get(K),
      new Promise((resolve) => redis.append(K, 'd', (_, length) => resolve(length))),
      redis.pipeline().append(K, 'e').get(K).exec().then(codes),
      redis.multi().append(K, 'f').get(K).exec().then(codes),
      redis.mget(K, FREE),
    ])
    expect(await redis.set('elsewhere', 'v')).toBe('OK')
    expect(sink.stats().waiting).toBeGreaterThan(4)
    const results = await advancing(clock, all, 50)
    expect(results).toEqual([2, 3, 'abc', 4, [5, 'abcde'], [6, 'abcdef'], ['abcdef', null]])
    expect(sink.stats().waiting).toBe(0)
  })

  test('a transaction stays behind the calls that are let go together with it', async () => {
    const { redis, clock } = await open(limited({ ...WAIT, burst: 5 }))
    await times(5, () => redis.incr(K))
    const calls = [redis.incr(K), redis.get(K), redis.multi().incr(K).exec().then(codes), redis.get(FREE)]
    clock.jump(1000)
    expect(await advancing(clock, Promise.all(calls))).toEqual([6, '6', [7], null])
  })

  test('random programs give the answers of a model, however their calls wait', async () => {
    const { redis, clock } = await open(limited({ ...WAIT, perSecond: 200, burst: 3 }))
    const random = seededRandom(7)
    const keys = [K, 'hot:2{t}', FREE]
    const model = new Map()
    const pick = () => keys[Math.floor(random() * keys.length)]
    const steps = Array.from({ length: 120 }, (_, n) => {
      const [key, other, dice] = [pick(), pick(), random()]
      if (n % 10 === 0) clock.advance(15)
      if (dice < 0.3) return [redis.get(key), model.get(key) ?? null]
      if (dice < 0.5) return [redis.mget(key, other), [model.get(key) ?? null, model.get(other) ?? null]]
      if (dice < 0.6) {
        model.set(key, `${n}`).set(other, `${n}`)
        return [redis.mset(key, n, other, n), 'OK']
      }
      const old = model.get(key) ?? null
      model.set(key, `${n}`)
      return [redis.getset(key, n), old]
    })
    const answers = await advancing(clock, Promise.all(steps.map(([call]) => call)), 25)
    expect(answers).toEqual(steps.map(([, expected]) => expected))
  })

  test('the queue is bounded in length and in time, and closing fails what waits', async () => {
    const { redis, sink } = await open(limited({ ...WAIT, maxQueue: 2 }))
    const calls = Array.from({ length: 4 }, () => outcome(redis.incr(K)))
    expect(await calls[3]).toBe('RATE_LIMITED')
    await sink.close()
    expect(await Promise.all(calls)).toEqual([1, 'CLOSED', 'CLOSED', 'RATE_LIMITED'])

    const brief = await open(limited({ ...WAIT, maxWait: '150ms' }))
    const results = times(3, () => outcome(brief.redis.incr(K)))
    expect(await advancing(brief.clock, results)).toEqual([2, 3, 'RATE_LIMITED'])
  })

  test('low-priority callers are shed first', async () => {
    const { redis, sink } = await open(limited({ perSecond: 10 }))
    const passed = async (call) => (await times(10, () => outcome(call()))).filter(Number).length
    expect(await sink.lowPriority(() => passed(() => redis.incr(K)))).toBe(5)
    expect(await passed(() => redis.incr(K))).toBe(5)
  })

  test('a pipeline is judged command by command, and a transaction as a whole', async () => {
    const { redis, clock } = await open(limited({ perSecond: 2 }))
    const heard = []
    const pipeline = redis.pipeline().incr(K).incr(K)
    pipeline.incr(K, (error) => heard.push(error.code)).incr(FREE)
    expect(codes(await pipeline.exec())).toEqual([1, 2, 'RATE_LIMITED', 1])
    expect(heard).toEqual(['RATE_LIMITED'])

    clock.advance(500)
    const transaction = (batch) => batch.incr(FREE).incr(K).incr(K)
    expect(await outcome(transaction(redis.multi()).exec())).toBe('RATE_LIMITED')
    expect((await new Promise((resolve) => transaction(redis.multi()).exec(resolve))).code).toBe(
      'RATE_LIMITED',
    )
    const nested = () => transaction(redis.pipeline().multi()).exec().exec()
    expect(codes(await nested())).toEqual(Array(5).fill('RATE_LIMITED'))
    expect(await direct('mget', K, FREE)).toEqual(['2', '1'])

    clock.advance(500)
    expect(codes(await nested()).at(-1)).toEqual([2, 3, 4])
    clock.advance(1000)
    expect(codes(await transaction(redis.multi()).exec())).toEqual([3, 5, 6])
  })

  test('a pipeline that waits does not count as slow, and a refused EXEC ends its WATCH', async () => {
    const { redis, sink, clock, events } = await open(limited(WAIT, { breaker: { minCalls: 1 } }))
    const waited = redis.pipeline(Array(8).fill(['incr', K])).exec()
    clock.advance(650)
    await new Promise(setImmediate)
    clock.advance(60)
    expect(codes(await waited).at(-1)).toBe(8)
    expect(events.breaker).toEqual([])

    sink.setPolicy(limited({ perSecond: 1 }))
    await redis.incr(K)
    await redis.watch(FREE)
    expect(await outcome(redis.multi().incr(K).exec())).toBe('RATE_LIMITED')
    await redis.get(FREE)
    await direct('set', FREE, '5')
    expect(codes(await redis.multi().incr(FREE).exec())).toEqual([6])
  })

  test('two clients share a fleet limit, with few commands', async () => {
    const policy = limited({ perSecond: 1000, scope: 'fleet' })
    const fleet = [await open(policy, { keyPrefix: 'app:' }), await open(policy, { keyPrefix: 'app:' })]
    const startedAt = performance.now()
    const results = await times(3000, (n) => outcome(fleet[n % 2].redis.incr(K)))
    const passed = results.filter(Number).length
    expect(passed).toBeGreaterThanOrEqual(100)
    expect(passed).toBeLessThanOrEqual(120 + (performance.now() - startedAt))
    expect(await direct('get', `app:${K}`)).toBe(`${passed}`)
    const server = await serverOf(`app:${K}`)
    expect(await sentDuring(server, () => times(500, () => outcome(fleet[0].redis.incr(K))))).toEqual({})
    expect(fleet[0].events.warning).toEqual([])
  })

  test('a call that waits for a lease is passed by nothing', async () => {
    const { redis } = await open(limited({ perSecond: 100, scope: 'fleet' }))
    const peek = () => redis.eval(`return redis.call('GET', '${K}')`, 1, FREE)
    expect(await Promise.all([redis.incr(K), redis.incr(K), peek()])).toEqual([1, 2, '2'])
  })

  test('observe mode counts and refuses nothing, and bypass lifts a limit', async () => {
    const { redis, sink } = await open(limited({ perSecond: 1 }, { observe: true }))
    expect(await times(3, () => redis.incr(K))).toEqual([1, 2, 3])
    expect(sink.stats().wouldRefuse).toBe(2)
    sink.setPolicy(limited({ perSecond: 1 }))
    sink.bypass()
    expect(await times(2, () => redis.incr(K))).toEqual([4, 5])
  })

  // ioredis supports this form on one connection only, and not with autopipelining.
  if (clustered || autopipelined) return
  const inline = (redis, ...keys) =>
    Promise.all(
      [redis.multi({ pipeline: false }), ...keys.map((key) => redis.incr(key)), redis.exec().then(codes)].map(
        outcome,
      ),
    )

  test('a MULTI that is sent command by command runs nothing once one is refused', async () => {
    const { redis } = await open(limited({ perSecond: 1 }))
    expect(await inline(redis, FREE, K, K)).toEqual([
      'OK',
      'QUEUED',
      'QUEUED',
      'RATE_LIMITED',
      'RATE_LIMITED',
    ])
    expect(await redis.get(FREE)).toBe(null)
    expect((await inline(redis, FREE)).at(-1)).toEqual([1])
  })

  test('such a MULTI stays whole and in order when it waits behind other calls', async () => {
    const { redis, clock } = await open(limited({ ...WAIT, maxWait: '250ms' }))
    const before = times(2, () => redis.incr(K))
    const whole = inline(redis, K, FREE)
    const refused = inline(redis, FREE, K)
    await advancing(clock, Promise.all([before, whole, refused]))
    expect((await whole).at(-1)).toEqual([3, 1])
    expect((await refused).at(-1)).toBe('RATE_LIMITED')
    expect(await direct('mget', K, FREE)).toEqual(['3', '1'])
  })

  test('such a MULTI is held to a fleet limit', async () => {
    const { redis, events } = await open(limited({ perSecond: 100, scope: 'fleet' }))
    expect((await inline(redis, K, K, K)).at(-1)).toEqual([1, 2, 3])
    expect(events.warning).toEqual([])
  })

  test('such a MULTI runs nothing if the sink closes, or the connection is lost, halfway', async () => {
    const { redis, sink } = await open(limited({ perSecond: 1 }))
    await redis.multi({ pipeline: false })
    await times(2, () => outcome(redis.incr(K)))
    await sink.close()
    expect(await outcome(redis.exec())).toMatch(/^EXECABORT/)

    const lost = await open(limited(WAIT))
    const id = await lost.redis.client('ID')
    const results = inline(lost.redis, K, K, FREE)
    await expect.poll(() => direct('client', 'list', 'id', id)).toContain('multi=1')
    await Promise.all([once(lost.redis, 'ready'), direct('client', 'kill', 'id', id)])
    expect((await results).slice(2)).toEqual(['CLOSED', 'CLOSED', 'CLOSED'])
    expect(await lost.redis.get(FREE)).toBe(null)
  })

  test('quit() lets the waiting writes go first', async () => {
    const { redis, clock } = await open(limited(WAIT))
    const all = Promise.all([redis.incr(K), redis.incr(K), redis.quit()])
    expect(await advancing(clock, all)).toEqual([1, 2, 'OK'])
  })

  test('without scripts, each process holds the fleet limit by itself and says so', async () => {
    await direct('acl', 'setuser', 'plain', 'on', 'nopass', '~*', '+@all', '-eval', '-evalsha')
    const login = { username: 'plain', password: 'any' }
    const { redis, events } = await open(limited({ perSecond: 100, scope: 'fleet' }), login)
    expect((await times(50, () => outcome(redis.incr(K)))).filter(Number)).toHaveLength(11)
    expect(events.warning).toMatchObject([{ code: 'fleet-limit-local' }])
  })
})
