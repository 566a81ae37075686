import { afterEach, describe, expect, it, vi } from 'vitest'
import { Calendar } from '../../../src/structures/leaderboard/calendar.ts'
import { opener, sentDuring, serverForFile, times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { seededRandom } from '../../support/clock.ts'
import { dieAfter, openOverWire, scriptsIn, standingsOf } from './stage.ts'

const server = await serverForFile()
const open = opener(clients[0].Redis, server)
const keys = () => server.call<string[]>('keys', '*')
const RANGES = { ranges: [10, 20, 30] }
afterEach(() => void vi.useRealTimers())

describe.each([{ buckets: 5 }, RANGES])('%j', (form) => {
  it('pages and ranks as one sorted set does, ties and all', async () => {
    const { sink, redis } = await open({}, { keyPrefix: 'app:', stringNumbers: true })
    const board = sink.leaderboard('board', form)
    const random = seededRandom(2)
    expect([await board.top(3), await board.rank('a'), await board.size(), await keys()]).toEqual([
      [],
      null,
      0,
      [],
    ])
    const members = [
      '',
      ...Array.from({ length: 3000 }, (_, n) => ['a', 'B', 'é', '\uffff', '😀', '"\0/'][n % 6] + n),
    ]
    const scores = members.map(() => Math.floor(random() ** 3 * 90) / 2 - 2)
    await times(members.length, (n) => board.set(members[n], scores[n]))
    await redis.zadd('model', ...members.flatMap((member, n) => [scores[n], member]))
    const model = await standingsOf(redis, 'model')
    for (const offset of [0, 1, 128, 129, 700, 1501, 2222, 2990, 3001, 2 ** 50])
      expect(await board.page(offset, 40)).toEqual(model.slice(offset, offset + 40))
    expect(await board.top(5000)).toEqual(model)
    for (const standing of model.filter(({ rank }) => rank % 100 === 0))
      expect(await board.standing(standing.member)).toEqual(standing)
    expect(await board.size()).toBe(3001)
  })

  it('keeps the order of calls, and merges the increments of a star', async () => {
    const board = (await open()).sink.leaderboard('board', form)
    const calls = [
      board.increment('a', 5),
      board.increment('a', 20),
      board.set('a', 1),
      board.increment('a', 0.5),
      board.raise('a', 1),
      board.raise('a', 31),
      board.remove('a'),
      board.remove('a'),
      board.increment('a'),
      board.score('a'),
    ]
    expect(await Promise.all(calls)).toEqual([5, 25, undefined, 1.5, 1.5, 31, true, false, 1, 1])
    const sent = await sentDuring(server, async () => {
      expect(await times(500, () => board.increment(7))).toEqual(Array.from({ length: 500 }, (_, n) => n + 1))
    })
    expect(sent.zadd).toBe(1)
  })

  it('shares the commands of reads that are made together, but not their results', async () => {
    const board = (await open()).sink.leaderboard('board', form)
    await times(40, (n) => board.set(n, n))
    const sent = await sentDuring(server, async () => {
      const [tops, ranks] = await Promise.all([
        times(50, () => board.top(1)),
        times(41, (n) => board.rank(n)),
      ])
      tops[0][0].score = 0
      expect(tops[1]).toEqual([{ member: '39', score: 39, rank: 0 }])
      expect(ranks).toEqual([...Array.from({ length: 40 }, (_, n) => 39 - n), null])
    })
    expect(scriptsIn(sent)).toBeLessThan(20)
  })

  it('applies a resent increment once, and refuses scores that are not exact', async () => {
    const { sink, losingReply } = await openOverWire(server)
    const board = sink.leaderboard('board', form)
    await board.set('a', 1)
    expect(await losingReply(() => board.increment('a', 15))).toBe(16)
    await expect(board.increment('a', Number.MAX_SAFE_INTEGER)).rejects.toMatchObject({
      code: 'OUT_OF_RANGE',
    })
    await expect(board.set('a', Number.NaN)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
    expect(await board.top(2)).toEqual([{ member: 'a', score: 16, rank: 0 }])
  })

  it('shows only the capped top, and drops the rest', async () => {
    const { sink } = await open()
    const board = sink.leaderboard('board', { ...form, cap: 3 })
    await times(400, (n) => board.set(n, n / 10))
    expect((await board.top(10)).map(({ member }) => member)).toEqual(['399', '398', '397'])
    expect([
      await board.size(),
      await board.rank(396),
      await board.score(396),
      await board.page(3, 5),
    ]).toEqual([3, null, null, []])
    const sets = (await keys()).filter((key) => /:scores$|^heatsink:split:.*:board:.*:\d+$/.test(key))
    const sizes = await Promise.all(sets.map((key) => server.call<number>('zcard', key)))
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(15)
  })

  it('refuses another cap than the board was created with', async () => {
    const { sink } = await open()
    const withCap = (cap?: number) => sink.leaderboard('board', { ...form, cap })
    for (const stored of [3, undefined]) {
      await times(3, (n) => withCap(stored).set(n, n))
      for (const other of [1, 3, undefined].filter((cap) => cap !== stored)) {
        await expect(withCap(other).set('a', 1)).rejects.toThrow(/is stored with cap/)
        await expect(withCap(other).top(1)).rejects.toMatchObject({ code: 'LAYOUT_CONFLICT' })
      }
      expect(await withCap(stored).size()).toBe(3)
      await withCap(1).delete()
    }
  })

  it('starts a board each day in its time zone, and expires it', async () => {
    const options = { ...form, period: 'day', timeZone: 'Asia/Tokyo', retention: '2d' } as const
    const board = (await open()).sink.leaderboard('board', options)
    const midnight = Date.parse('2100-03-01T00:00+09:00')
    vi.setSystemTime(midnight - 1)
    await board.set('a', 15)
    for (const key of (await keys()).filter((key) => !key.includes('receipts'))) {
      const late =
        Math.round(((await server.call<number>('pttl', key)) + vi.getRealSystemTime()) / 1000) * 1000 -
        midnight -
        2 * 86_400_000
      expect([key.includes('board:2100-02-28'), late >= 0 && late <= 120_000]).toEqual([true, true])
    }
    vi.setSystemTime(midnight)
    expect([await board.score('a'), await board.at(new Date(midnight - 1)).score('a')]).toEqual([null, 15])
    vi.setSystemTime(midnight + 2 * 86_400_000)
    expect(await board.at(midnight - 1).top(1)).toEqual([])
    await expect(board.at(midnight - 1).set('a', 1)).rejects.toMatchObject({ code: 'OUT_OF_RANGE' })
  })

  it('reports an evicted sorted set until the board is deleted', async () => {
    const board = (await open()).sink.leaderboard('board', form)
    await times(40, (n) => board.set(n, n))
    const [, [lost]] = await server.call<[string, string[]]>('scan', 0, 'count', 1000, 'type', 'zset')
    await server.call('del', lost)
    await expect(board.top(40)).rejects.toMatchObject({ code: 'BUCKET_LOST' })
    await board.delete()
    expect(await board.top(40)).toEqual([])
    for (const key of await keys()) expect(await server.call('pttl', key)).not.toBe(-1)
  })

  it('stores accepted increments when the sink closes', async () => {
    const { sink } = await open()
    const accepted = times(20, () => sink.leaderboard('board', form).increment('a'))
    await sink.close()
    await accepted
    expect(await (await open()).sink.leaderboard('board', form).score('a')).toBe(20)
  })
})

it('works on a plain sorted set, and leaves it plain', async () => {
  const { sink, redis } = await open()
  await redis.zadd('board', 1, 'a', 'inf', 'b', '-inf', 'c')
  const board = sink.leaderboard('board')
  await board.increment('a', 2)
  expect(await board.top(3)).toEqual([
    { member: 'b', score: Infinity, rank: 0 },
    { member: 'a', score: 3, rank: 1 },
    { member: 'c', score: -Infinity, rank: 2 },
  ])
  expect([await board.rank('c'), await board.rank('b'), await redis.zscore('board', 'a')]).toEqual([
    2,
    0,
    '3',
  ])
})

it('refuses to read a board in another form', async () => {
  const { sink, redis } = await open()
  await Promise.all([
    sink.leaderboard('ranged', RANGES).set('a', 1),
    sink.leaderboard('hashed').set('a', 1),
    redis.zadd('plain', 1, 'a'),
  ])
  for (const [key, options] of [
    ['ranged', {}],
    ['ranged', { ranges: [10, 20, 31] }],
    ['hashed', RANGES],
    ['plain', RANGES],
  ] as const)
    await expect(sink.leaderboard(key, options).top(1)).rejects.toMatchObject({ code: 'LAYOUT_CONFLICT' })
})

it.each([
  [{ ranges: [2, 1] }, /rising/],
  [{ ranges: [1], buckets: 2 }, /only one/],
  [{ period: 'day' }, /needs a "timeZone"/],
  [{ period: 'daily', timeZone: 'UTC' }, /day, week, month/],
  [{ period: 'day', timeZone: 'Mars/Olympus' }, /"timeZone" must be/],
  [{ retention: '1d' }, /need a "period"/],
  [{ period: 'day', timeZone: 'UTC', retention: 7 }, /with its unit/],
])('refuses the options %j', async (options, message) => {
  const { sink } = await open()
  expect(() => sink.leaderboard('board', options as any)).toThrow(message)
})

it('neither loses nor doubles a member whose writer dies while it crosses a boundary', async () => {
  const board = (await open()).sink.leaderboard('board', RANGES)
  for (let steps = 0, died = true; died; steps++) {
    await board.set('a', 5)
    const { sink, redis } = await open()
    const victim = sink.leaderboard('board', RANGES)
    await victim.size()
    const state = dieAfter(redis, steps)
    await victim.set('a', 25).catch(() => {})
    died = state.died
    expect(await board.top(5)).toEqual([{ member: 'a', score: steps === 0 ? 5 : 25, rank: 0 }])
  }
})

it.each([
  ['day', 'America/New_York', '2027-03-14T12:00Z', '2027-03-14', '2027-03-15T04:00Z'],
  ['day', 'America/Sao_Paulo', '2018-11-03T12:00Z', '2018-11-03', '2018-11-04T03:00Z'],
  ['week', 'UTC', '2027-01-03T23:59Z', '2026-W53', '2027-01-04T00:00Z'],
  ['week', 'Asia/Kathmandu', '2024-12-29T18:15Z', '2025-W01', '2025-01-05T18:15Z'],
  ['month', 'Pacific/Auckland', '2028-01-31T11:00Z', '2028-02', '2028-02-29T11:00Z'],
] as const)('finds the %s in %s at %s', (period, zone, time, label, end) => {
  expect(new Calendar(period, zone).spanAt(Date.parse(time))).toMatchObject({ label, end: Date.parse(end) })
})
