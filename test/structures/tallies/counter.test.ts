import { describe, expect, it } from 'vitest'
import { opener, sentDuring, serverForFile, times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { openOverWire, scriptsIn } from './stage.ts'

const server = await serverForFile()
const open = opener(clients[0].Redis, server)
const keys = async (pattern = '*') => (await server.call<string[]>('keys', pattern)).sort()

describe.each(clients)('$name', ({ Redis }) => {
  it.each([{}, { keyPrefix: 'app:', stringNumbers: true, enableAutoPipelining: true }])(
    'counts with %j',
    async (options) => {
      const { sink } = await opener(Redis, server)({}, options)
      const views = sink.counter('views', { buckets: 4 })
      expect(await views.get()).toBe(0)
      expect(await keys()).toEqual([])
      void views.increment(5)
      void views.decrement(2)
      expect(await views.get()).toBe(3)
      expect(await keys(`${options.keyPrefix ?? ''}heatsink:*`)).toHaveLength(5)
    },
  )
})

it('merges the increments of handles that are opened again and again', async () => {
  const { sink } = await open()
  await sink.counter('views').increment()
  const sent = await sentDuring(server, () => times(1000, () => sink.counter('views').increment()))
  expect(scriptsIn(sent)).toBe(1)
  expect(await sink.counter('views').get()).toBe(1001)
})

it('counts a resent increment once', async () => {
  const { sink, losingReply } = await openOverWire(server)
  const views = sink.counter('views')
  await views.increment()
  await losingReply(() => times(10, () => views.increment(2)))
  expect(await views.get()).toBe(21)
})

it('keeps one receipt for a writer that waits, and sweeps old ones', async () => {
  const { sink } = await open()
  for (let n = 0; n < 20; n++) await sink.counter('views').increment()
  const [bucket] = await keys('*:0')
  const receipts = async () =>
    (await server.call<string[]>('hkeys', bucket)).filter((field) => field.startsWith('r:'))
  expect(await receipts()).toHaveLength(1)
  await server.call('eval', "redis.call('HSET', KEYS[1], 'r:old:0', cmsgpack.pack(1, 1000, 1))", 1, bucket)
  await (await open()).sink.counter('views').increment()
  expect(await receipts()).toHaveLength(2)
  expect(await receipts()).not.toContain('r:old:0')
})

it('stores accepted increments when the sink closes, even before the counter exists', async () => {
  const { sink } = await open()
  const accepted = times(50, () => sink.counter('views').increment())
  await sink.close()
  await accepted
  await expect(sink.counter('views').increment()).rejects.toMatchObject({ code: 'CLOSED' })
  expect(await (await open()).sink.counter('views').get()).toBe(50)
})

it('is exact or refuses', async () => {
  const views = (await open()).sink.counter('views')
  await times(3, () => views.increment(Number.MAX_SAFE_INTEGER))
  await expect(views.get()).rejects.toMatchObject({ code: 'OUT_OF_RANGE' })
  expect(await views.getBigInt()).toBe(3n * BigInt(Number.MAX_SAFE_INTEGER))
  await expect(views.increment(2 ** 53)).rejects.toMatchObject({ code: 'OUT_OF_RANGE' })
  for (const by of [0.5, Number.NaN, '1', null])
    await expect(views.increment(by as any)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  await server.call('hset', (await keys('*:0'))[0], 'value', String(2n ** 63n - 1n))
  await expect(views.increment()).rejects.toMatchObject({ code: 'OUT_OF_RANGE' })
})

it('names what is wrong with a name or an option', async () => {
  const { sink } = await open()
  expect(() => sink.counter('')).toThrow(/must not be empty/)
  expect(() => sink.counter('\ud800')).toThrow(/surrogate/)
  expect(() => sink.counter('a', { bucket: 2 } as any)).toThrow(/did you mean "buckets"/)
  expect(() => sink.counter('a', { buckets: 0 })).toThrow(/from 1 to 1024/)
})

it('refuses a conflicting layout, and adopts a stored one', async () => {
  const { sink } = await open()
  await sink.counter('views', { buckets: 4 }).increment()
  await expect(sink.counter('views', { buckets: 8 }).get()).rejects.toMatchObject({ code: 'LAYOUT_CONFLICT' })
  expect(await sink.counter('views').get()).toBe(1)
  await server.call('set', 'heatsink:layout:counter:next', '{"version":2}')
  await expect(sink.counter('next').increment()).rejects.toMatchObject({ code: 'LAYOUT_CONFLICT' })
})

it.each(['*:2', '*:layout:*'])('reports the loss of %s until the counter is deleted', async (pattern) => {
  await (await open()).sink.counter('views', { buckets: 4 }).increment()
  await server.call('del', ...(await keys(pattern)))
  const views = (await open()).sink.counter('views', { buckets: 4 })
  await expect(views.get()).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  await views.delete()
  expect(await keys()).toEqual([])
})

it('is created once by racing processes, and starts again after another deletes it', async () => {
  const counters = await times(4, async () => (await open()).sink.counter('views', { buckets: 3 }))
  await Promise.all(counters.map((views) => views.increment()))
  expect(await counters[0].get()).toBe(4)
  await counters[0].delete()
  expect(await counters[1].get()).toBe(0)
  await counters[2].increment(7)
  expect(await counters[3].get()).toBe(7)
})
