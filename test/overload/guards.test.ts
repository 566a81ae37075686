import { describe, expect, test } from 'vitest'
import { GuardError } from '../../src/index.ts'
import { sentDuring, times } from '../support/attached.ts'
import { outcome, setupsForFile } from './setups.ts'

const [HASH, SET, LIST, ZSET, SMALL] = ['hash', 'set', 'list', 'zset', 'small'].map((name) => `g:${name}{t}`)
const FREE = 'free:{t}'
const guarded = (guard, more = {}) => ({ rules: [{ match: 'g:*', guard, ...more }] })
const numbers = Array.from({ length: 20 }, (_, n) => n)
const pairs = numbers.flatMap((n) => [n, n])

describe.each(await setupsForFile())('$name', ({ open, direct, serverOf, clustered, autopipelined }) => {
  const fill = () =>
    Promise.all([
      direct('hset', HASH, ...pairs),
      direct('sadd', SET, ...numbers),
      direct('rpush', LIST, ...numbers),
      direct('zadd', ZSET, ...pairs),
      direct('hset', SMALL, 'a', '1'),
    ])

  test('heavy commands on big keys are refused with the alternative, and narrow ones pass', async () => {
    await fill()
    const { redis } = await open(guarded({ maxElements: 10 }))
    const error = await redis.hgetall(HASH).catch((caught) => caught)
    expect(error).toBeInstanceOf(GuardError)
    expect(error.message).toMatch(/HGETALL on "g:hash\{t\}" is refused: .* 20 elements.*Use HSCAN/)
    const refused = [
      redis.hkeys(HASH),
      redis.call('HVALS', HASH),
      redis.smembersBuffer(SET),
      redis.srandmember(SET, -50),
      redis.lrange(LIST, 0, -1),
      redis.zrange(ZSET, 0, 15),
      redis.zrangebyscore(ZSET, 2, '+inf'),
      redis.sort(LIST),
      redis.zunionstore(FREE, 1, ZSET),
      redis.sunionstore(FREE, SET),
      redis.keys('*'),
    ]
    expect(await Promise.all(refused.map(outcome))).toEqual(refused.map(() => 'GUARDED'))
    expect(await direct('exists', FREE)).toBe(0)
    expect(await redis.hgetall(SMALL)).toEqual({ a: '1' })
    expect(await redis.lrange(LIST, 18, -1)).toEqual(['18', '19'])
    expect(await redis.zrangebyscore(ZSET, 18, '+inf')).toEqual(['18', '19'])
    expect(await redis.zrange(ZSET, '-inf', '+inf', 'BYSCORE', 'LIMIT', 0, 1)).toEqual(['0'])
    await redis.del(HASH)
    expect(await redis.hgetall(HASH)).toEqual({})
  })

  test('asking for sizes changes the order of nothing', async () => {
    await fill()
    const { redis } = await open(guarded({ maxElements: 10 }))
    const rewrite = () => redis.eval(`return redis.call('HSET', '${SMALL}', 'a', '2')`, 1, FREE)
    const calls = [redis.hvals(SMALL), rewrite(), redis.hvals('g:none{t}'), redis.hvals(SMALL)]
    expect(await Promise.all(calls)).toEqual([['1'], 0, [], ['2']])
  })

  test('a guard does not hold up the client behind the queue of another key', async () => {
    const waits = { match: 'free:*', limit: { perSecond: 1, over: 'wait', maxWait: '1m' } }
    const { redis } = await open({ rules: [...guarded({ maxElements: 10 }).rules, waits] })
    void times(2, () => outcome(redis.incr(FREE)))
    expect(await Promise.all([redis.hvals(SMALL), redis.get('other')])).toEqual([[], null])
  })

  test('oversized writes are refused, and DEL becomes UNLINK', async () => {
    await fill()
    const { redis } = await open(guarded({ maxElements: 10, maxBytes: '1KB', unlink: true }))
    const big = 'x'.repeat(2000)
    const writes = [redis.set('g:s', big), redis.sadd(SET, numbers), redis.mset(FREE, big, 'g:s{t}', 'v')]
    expect(await Promise.all(writes.map(outcome))).toEqual(['GUARDED', 'GUARDED', 'OK'])
    const sent = await sentDuring(await serverOf(HASH), async () => {
      expect(await redis.del(HASH)).toBe(1)
      await redis.pipeline().del(SET).exec()
      await redis.multi().del(LIST).exec()
      await redis.del(FREE)
    })
    expect(sent).toMatchObject({ unlink: 3, del: 1 })
  })

  test('guards hold in pipelines and transactions', async () => {
    await fill()
    const { redis } = await open(guarded({ maxElements: 10 }))
    expect(await outcome(redis.multi().incr(FREE).smembers(SET).exec())).toBe('GUARDED')
    if (!clustered && !autopipelined) {
      const calls = [redis.multi({ pipeline: false }), redis.incr(FREE), redis.sort(LIST), redis.exec()]
      expect(await Promise.all(calls.map(outcome))).toEqual(['OK', 'QUEUED', 'GUARDED', 'GUARDED'])
    }
    expect(await redis.pipeline().incr(FREE).hgetall(HASH).hgetall(SMALL).exec()).toMatchObject([
      [null, 1],
      [{ code: 'GUARDED' }],
      [null, { a: '1' }],
    ])
  })

  test('a hot key can be guarded whatever its size, also when memory holds it', async () => {
    await fill()
    const { redis, sink, cached } = await open({ rules: [{ match: 'g:*', pin: true, maxStale: '1m' }] })
    await cached(() => redis.hgetall(SMALL))
    sink.setPolicy(guarded({ hot: true }, { pin: true, maxStale: '1m' }))
    expect(await outcome(redis.hgetall(SMALL))).toBe('GUARDED')
    expect(await redis.hget(SMALL, 'a')).toBe('1')
  })

  test('with no rule, heavy commands are only reported', async () => {
    await fill()
    const { redis, sink, events } = await open({ big: { elements: 10, bytes: '1KB' } })
    for (let n = 0; n < 5; n++) {
      expect(await redis.smembers(SET)).toHaveLength(20)
      await redis.set(FREE, 'x'.repeat(2000))
    }
    await redis.keys('*')
    expect(events.heavy.map(({ command, key, why }) => [command, key, why]).sort()).toEqual([
      ['KEYS', null, 'every-key'],
      ['SET', FREE, 'oversized-write'],
      ['SMEMBERS', SET, 'big'],
    ])
    expect(sink.stats().heavyCommands).toHaveLength(3)
  })
})
