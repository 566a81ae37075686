import { describe, expect, test } from 'vitest'
import { opener, sentDuring, serverForFile } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { fillEveryType } from '../support/reads.ts'

const server = await serverForFile()
const rules = [{ match: '*', maxStale: '10s' }]

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('a pinned key is hot from its first read, stays hot on a trickle, and cools when unused', async () => {
    const { redis, clock, drive, report, events } = await open({ rules: [{ match: 'p:*', pin: true }] })
    await drive(1, 10, () => Promise.all([redis.get('p:1'), redis.get('q:1')]))
    expect(events.hot).toMatchObject([{ key: 'p:1', reason: 'pinned' }])
    expect([report('p:1').hot, report('q:1').hot]).toEqual([true, false])
    clock.advance(7000)
    expect(report('p:1').hot).toBe(false)
  })

  test('the first read of a warm key of any type is a hit', async () => {
    const { redis, sink } = await open({ rules })
    await fillEveryType(server)
    const items = ['str', 'hash', 'list', 'set', Buffer.from('zset'), 'missing', ['hget', 'hash', 'a']]
    expect(await sink.warm(items)).toEqual({ loaded: 7, skipped: [] })
    const sent = await sentDuring(server, async () => {
      expect(await redis.get('str')).toBe('héllo')
      expect(await redis.hgetall('hash')).toMatchObject({ a: '1' })
      expect(await redis.hget('hash', 'a')).toBe('1')
      expect(await redis.lrange('list', 0, -1)).toEqual(['a', 'b', 'a'])
      expect(await redis.smembers('set')).toEqual(['1', '2', '3'])
      expect(await redis.zrange('zset', 0, -1)).toEqual(['a', 'b', 'c'])
      expect(await redis.get('missing')).toBeNull()
    })
    expect(sent).toEqual({})
  })

  test('a warm key stays in memory without traffic, follows writes, and cools after unwarm', async () => {
    const { redis, sink, clock, report } = await open({ rules }, { keyPrefix: 'app:' })
    await sink.warm(new Set(['k']))
    const pass = async (ms) => {
      for (let gone = 0; gone < ms; gone += 500) {
        clock.advance(500)
        await redis.ping()
        await server.call('ping')
      }
    }
    await pass(40_000)
    await server.call('set', 'app:k', 'new')
    await pass(5000)
    expect(report('app:k')).toMatchObject({ reason: 'warm', cache: 'cached' })
    expect(await sentDuring(server, async () => expect(await redis.get('k')).toBe('new'))).toEqual({})
    sink.unwarm(['k'])
    await pass(7000)
    expect(sink.stats()).toMatchObject({ hotKeys: 0, cache: { entries: 0 } })
  })

  test('a warm key that waits long for its traffic stays in its template', async () => {
    const { sink, clock } = await open({ rules })
    await sink.warm(['item:1'])
    clock.jump(3_600_000)
    expect(sink.templates()).toMatchObject([{ template: 'item:{id}', hotKeys: 1 }])
  })

  test('keys that cannot be kept are listed with the reason', async () => {
    const { sink } = await open({ rules, big: { elements: 3 }, cache: { maxBytes: '1KB' } })
    await fillEveryType(server)
    await server.call('xadd', 'stream', '*', 'a', 1)
    await server.call('set', 'large', 'x'.repeat(2000))
    const { loaded, skipped } = await sink.warm(['str', 'stream', 'list', 'large', ['get', 'hash']])
    expect(loaded).toBe(1)
    expect(skipped.map(({ key, reason }) => `${key}: ${reason}`)).toEqual(
      [/^stream: a stream/, /^list: .*3 elements/, /^large: .*maxBytes/, /^hash: .*type/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    )
  })

  test.each([
    ['k', /takes a list of keys/],
    [[null], /strings or Buffers, but was given null/],
    [[['set', 'ok:1', 'v']], /cannot keep "set"/],
    [[['hget']], /strings or Buffers/],
    [['ok:1', 'other'], /Nothing was warmed: "other" is not under a rule with maxStale/],
    [Array.from({ length: 9 }, (_, n) => `ok:${n}`), /hot.maxKeys of 18/],
  ])('warm(%j) is refused with the fix', async (keys, message) => {
    const { sink } = await open({ rules: [{ match: 'ok:*', maxStale: '1s' }], hot: { maxKeys: 16 } })
    await expect(sink.warm(keys)).rejects.toThrow(message)
    expect(sink.stats().hotKeys).toBe(0)
  })
})
