import { describe, expect, test, vi } from 'vitest'
import { CACHE_ALL, opener, SHARE_ALL, sentDuring, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { fillEveryType } from '../support/reads.ts'

const server = await serverForFile()

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('with no options, a key that turns hot is shared at once', async () => {
    const { redis, sink } = await open()
    await redis.set('sale:1', 'on')
    const sent = await sentDuring(server, async () => {
      expect(new Set(await times(1000, () => redis.get('sale:1')))).toEqual(new Set(['on']))
    })
    expect(sent.get).toBeLessThan(40)
    expect(sink.stats()).toMatchObject({
      reads: 1000,
      writes: 1,
      redisReads: sent.get,
      sharedReads: 1000 - sent.get,
      cachedReads: 0,
      tracking: { state: 'idle' },
    })
  })

  test('reads that are not deterministic, and reads of cold keys, are never shared', async () => {
    const { redis } = await open({ rules: [{ match: 's*', pin: true, maxStale: '1s' }] })
    await fillEveryType(server)
    const sent = await sentDuring(server, async () => {
      for (const name of ['srandmember', 'ttl', 'touch']) await times(10, () => redis[name]('set'))
      await times(10, () => redis.get('cold'))
    })
    expect(sent).toEqual({ srandmember: 10, ttl: 10, touch: 10, get: 10 })
  })

  test('a lone caller is on the wire before its call returns, also after a burst', async () => {
    const { redis } = await open(SHARE_ALL)
    await times(50, () => redis.get('k'))
    for (let n = 0; n < 5; n++) await redis.get('k')
    const write = vi.spyOn(redis.stream, 'write')
    for (let n = 1; n <= 5; n++) {
      const reply = redis.get('k')
      expect(write).toHaveBeenCalledTimes(n)
      await reply
    }
  })

  test('a write splits the reads around it', async () => {
    const { redis } = await open(SHARE_ALL)
    const replies = await times(9, (n) => (n === 4 ? redis.set('k', 'new') : redis.get('k')))
    expect(replies).toEqual([null, null, null, null, 'OK', 'new', 'new', 'new', 'new'])
  })

  test.each([SHARE_ALL, CACHE_ALL])('every caller gets the error of a refused read', async (policy) => {
    const { redis } = await open(policy)
    await redis.lpush('list', 'a')
    for (let round = 0; round < 5; round++) {
      await times(5, () => expect(redis.get('list')).rejects.toThrow(/^WRONGTYPE/))
    }
  })

  test('good sharing is reported, with no suggestion', async () => {
    const { redis, drive, report, events } = await open()
    await drive(20, 3, () => times(50, () => redis.get('sale:1')))
    expect(report('sale:1').sharingRatio).toBeGreaterThan(20)
    expect(report('sale:1').redisReadsPerSec).toBeLessThan(50)
    expect(report('sale:1').suggestion).toBeNull()
    expect(events.suggestion).toEqual([])
  })

  test.each([
    ['product:detail:42', 'product:detail:*'],
    ['config:site', 'config:site'],
    ['odd[1]*', 'odd\\[1\\]\\*'],
    ['user:{42}:cart', 'user:*:cart'],
  ])('poor sharing of %s suggests %s once, and that rule works', async (key, match) => {
    const { redis, sink, drive, report, events, cached } = await open({ hot: { perSecond: 20 } })
    await drive(40, 4, () => redis.get(key))
    expect(report(key)).toMatchObject({ sharingRatio: 1, suggestion: { match, maxStale: '1s' } })
    expect(events.suggestion).toMatchObject([{ key }])
    sink.setPolicy({ hot: { perSecond: 20 }, rules: [report(key).suggestion] })
    await cached(() => redis.get(key))
    expect(report(key)).toMatchObject({ cache: 'cached', suggestion: null })
  })

  test('nothing is suggested for an exact key, or one that is mostly written', async () => {
    const { redis, sink, drive } = await open({
      hot: { perSecond: 20 },
      rules: [{ match: 'a', exact: true }],
    })
    await drive(40, 3, () => Promise.all([redis.get('a'), redis.get('b'), redis.incr('b')]))
    expect(sink.hotKeys()).toMatchObject(Array(2).fill({ hot: true, suggestion: null }))
  })
})
