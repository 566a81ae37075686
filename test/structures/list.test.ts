import fc from 'fast-check'
import { Cluster, Redis } from 'ioredis'
import { describe, expect, test } from 'vitest'
import { attachForTest, forSuite, opener, ready, serverForFile, times } from '../support/attached.ts'
import { startCluster } from '../support/servers.ts'

const server = await serverForFile()
const open = opener(Redis, server)
const numbered = (from, count) => Array.from({ length: count }, (_, n) => `item ${from + n}`)

async function all(list) {
  const items = []
  for await (const item of list.items()) items.push(item)
  return items
}

describe('on a cluster', () => {
  const cluster = forSuite(() => startCluster())
  const openOnCluster = async () => attachForTest(await ready(new Cluster(cluster.current.seeds)))

  test('a list equals LPUSH and LTRIM, under flushed scripts and killed connections', async () => {
    const [a, b] = [await openOnCluster(), await openOnCluster()]
    const step = fc.record({ pushes: fc.nat(900), byB: fc.boolean(), fault: fc.nat(9) })
    let run = 0
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(1, 70, 500, 1700),
        fc.array(step, { maxLength: 8 }),
        async (keep, steps) => {
          const name = `feed:{${run++}}`
          let [model, pushed] = [[], 0]
          for (const { pushes, byB, fault } of steps) {
            const items = numbered(pushed, pushes)
            pushed += pushes
            const pushing = (byB ? b : a).sink.list(name, { keep }).push(...items)
            for (const node of cluster.current.nodes) {
              if (fault === 0) await node.call('script', 'flush')
              if (fault === 1) await node.call('client', 'kill', 'type', 'normal')
            }
            await pushing
            model = [...items.toReversed(), ...model].slice(0, keep)
            const list = (byB ? a : b).sink.list(name, { keep })
            expect(await all(list)).toEqual(model)
            expect(await list.size()).toBe(model.length)
          }
        },
      ),
      { seed: 7, numRuns: 12 },
    )
  })
})

test('no key outgrows a page, and delete leaves none', async () => {
  const { sink, redis } = await open()
  const list = sink.list('log', { keep: 2000 })
  await times(9000, (n) => list.push(`item ${n}`))
  expect((await list.page({ limit: 2 })).items).toEqual(['item 8999', 'item 8998'])
  const pages = await redis.keys('*:list:log:[0-9]*')
  expect(await Promise.all(pages.map((key) => redis.llen(key)))).toEqual([500, 500, 500, 500, 500])
  await sink.list('log', { keep: 1 }).delete()
  expect(await redis.keys('*:list:*')).toEqual([])
  expect(await list.page()).toEqual({ items: [], next: null })
})

test('pushes between two pages neither repeat nor skip an item', async () => {
  const list = (await open({}, { keyPrefix: 'app:' })).sink.list('feed', { keep: 100 })
  void list.push('a', 'b', 'c')
  const first = await list.page({ limit: 2 })
  await list.push('d')
  expect(first.items).toEqual(['c', 'b'])
  expect(await list.page({ limit: 2, before: first.next })).toEqual({ items: ['a'], next: null })
})

test('every key of a list with a ttl expires', async () => {
  const { sink, redis } = await open()
  await sink.list('feed', { keep: 600, ttl: '1h' }).push(...numbered(0, 700))
  const keys = await redis.keys('*:list:*')
  expect(keys).toHaveLength(3)
  for (const key of keys) expect(await redis.pttl(key)).toBeGreaterThan(3_000_000)
})

test.each(['head', '0'])('the loss of its key %s is an error', async (suffix) => {
  const { sink, redis } = await open()
  const list = sink.list('feed', { keep: 10 })
  await list.push('a')
  await redis.del(await redis.keys(`*:list:feed:${suffix}`))
  await expect(list.page()).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  await expect(list.push('b')).rejects.toThrow(/The list "feed" has lost/)
  await list.delete()
  await list.push('c')
  expect(await all(list)).toEqual(['c'])
})

test('another keep and bad arguments are refused, and close stores what was accepted', async () => {
  const { sink } = await open()
  const list = sink.list('feed', { keep: 10 })
  await list.push('a')
  await expect(sink.list('feed', { keep: 20 }).page()).rejects.toThrow(/stored with keep: 10/)
  await expect(list.push('b', 5)).rejects.toThrow(/must be text/)
  expect(() => sink.list('feed')).toThrow(/"keep" must be a whole number/)
  void list.push('c')
  await sink.close()
  expect(await all((await open()).sink.list('feed', { keep: 10 }))).toEqual(['c', 'a'])
})
