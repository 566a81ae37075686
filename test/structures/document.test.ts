import { Cluster, Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { attachForTest, opener, ready, serverForFile } from '../support/attached.ts'
import { startCluster } from '../support/servers.ts'

const open = opener(Redis, await serverForFile())
const parts = { info: {}, reviews: {}, price: { ttl: '1m' } }
const product = { info: { title: 'Kettle' }, reviews: [], price: null }

test('parts are stored, read and updated apart, each with its TTL', async () => {
  const { sink, redis } = await open()
  const doc = sink.document('product:1', { parts })
  expect(await doc.read()).toBeNull()
  await doc.set(product)
  expect(await doc.read()).toEqual(product)
  await doc.set({ price: 0 })
  expect(await doc.get('price')).toBe(0)
  expect(await redis.get('heatsink:{doc:product:1}:v1:info')).toBe('{"title":"Kettle"}')
  expect(await redis.pttl(doc.keyOf('info'))).toBe(-1)
  expect(await redis.pttl(doc.keyOf('price'))).toBeGreaterThan(0)
  await doc.delete('price')
  expect(await doc.read('info', 'price')).toEqual({ info: product.info })
  await doc.delete()
  expect(await redis.dbsize()).toBe(0)
})

test('a rule caches one part, and a client reads its own writes', async () => {
  const rules = [{ match: '*{doc:product:*}:v1:info', pin: true, maxStale: '10s' }]
  const { sink, cached } = await open({ rules }, { keyPrefix: 'app:' })
  const doc = sink.document('product:1', { parts })
  await doc.set(product)
  expect(await cached(() => doc.read())).toEqual(product)
  void doc.set({ info: 'new' })
  expect(await doc.get('info')).toBe('new')
})

test('half a document, and a value that JSON would change, are errors', async () => {
  const { sink, redis } = await open()
  const doc = sink.document('product:1', { parts })
  await doc.set(product)
  for (const reviews of [undefined, [Number.NaN], new Map(), 1n])
    await expect(doc.set({ info: 'new', reviews })).rejects.toMatchObject({ code: 'BAD_VALUE' })
  await expect(doc.set({ info: 'new', colour: 'red' })).rejects.toThrow(/no part "colour"/)
  expect(await doc.read()).toEqual(product)
  await redis.del(doc.keyOf('reviews'))
  await expect(doc.read()).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  expect(() => sink.document('a', { parts: { a: { tll: '1s' } } })).toThrow(/did you mean "ttl"/)
})

test('any name works on a cluster', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.stop())
  const { sink } = attachForTest(await ready(new Cluster(cluster.seeds)))
  for (const name of ['plain', '}', '{}', 'user:{42}', '商品']) {
    await sink.document(name, { parts }).set({ ...product, info: name })
    expect(await sink.document(name, { parts }).read()).toEqual({ ...product, info: name })
  }
})

test('what JSON would turn into null or {} is refused', async () => {
  const doc = (await open()).sink.document('product:1', { parts })
  for (const info of [Promise.resolve(1), [undefined], { at: new Date(Number.NaN) }, /a/, new Error('a')])
    await expect(doc.set({ info })).rejects.toMatchObject({ code: 'BAD_VALUE' })
  await expect(doc.set(new Map([['info', 1]]) as never)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  await doc.set({ info: { at: new Date(0), unset: undefined, list: [null, true, 'a'] } })
  expect(await doc.get('info')).toEqual({ at: '1970-01-01T00:00:00.000Z', list: [null, true, 'a'] })
})
