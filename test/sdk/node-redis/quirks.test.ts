import { describe, expect, test } from 'vitest'
import { CACHE_ALL, SHARE_ALL, times } from '../../support/attached.ts'
import { opened } from '../../support/node-redis.ts'
import { outcome, scenesForFile } from './scene.ts'

const scenes = await scenesForFile()
const policies = [
  ['shared', SHARE_ALL],
  ['cached', CACHE_ALL],
]

describe.each(scenes)('$name', ({ kind, major, RESP, RESP_TYPES, create, open, direct }) => {
  test.each(policies)('a view with a type mapping shapes a %s read', async (_, policy) => {
    await Promise.all([direct('set', 'k', 'v'), direct('hset', 'h', 'f', 'v')])
    const reads = (client) => Promise.all([client.get('k'), client.hGetAll('h')])
    const story = async (client) => {
      for (let round = 0; round < 20; round++) await reads(client)
      return [await reads(client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer })), await reads(client)]
    }
    expect(await story((await open(policy)).redis)).toEqual(await story(await opened(create())))
  })

  test("warm loads what the client's own type mapping asks for", async () => {
    await Promise.all([direct('set', 'k', 'v'), direct('hset', 'h', 'f', 'v')])
    const typeMapping = { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.MAP]: Map }
    const { redis, sink } = await open(CACHE_ALL, { commandOptions: { typeMapping } })
    const bare = await opened(create({ commandOptions: { typeMapping } }))
    const reads = (client) => Promise.all([client.get('k'), client.hGetAll('h'), client.hGet('h', 'f')])
    await sink.warm(['k', 'h', ['hGet', 'h', 'f']])
    expect(await reads(redis)).toEqual(await reads(bare))
    // That pool maps a reply on its connection, but does not tell the transform of HGETALL.
    expect(sink.stats().cachedReads).toBe(kind === 'pool' && major === 5 && RESP === 2 ? 2 : 3)
  })

  if (kind === 'pool') {
    test('a pool takes no command after close(), also while reads are waiting', async () => {
      const { redis } = await open(SHARE_ALL)
      const reads = times(5, () => redis.get('k'))
      const closed = redis.close()
      expect(await outcome(redis.set('k', 'late'))).toBe('The client is closed')
      expect(await reads).toEqual(Array(5).fill(null))
      await closed
    })
    return
  }

  test.each(policies)('a %s read stays behind writes that are not awaited', async (_, policy) => {
    const { redis } = await open(policy)
    await times(10, () => redis.get('k'))
    const writes = times(30, () => redis.incr('k'))
    expect(await times(3, () => redis.get('k'))).toEqual(['30', '30', '30'])
    await writes
  })

  test.each(policies)('a %s EXISTS or MGET stays behind MSET and DEL', async (_, policy) => {
    const { redis } = await open(policy)
    await redis.exists('k')
    expect(await Promise.all([redis.mSet({ k: 'v' }), redis.mGet(['k'])])).toEqual(['OK', ['v']])
    expect(await Promise.all([redis.del('k'), redis.exists('k')])).toEqual([1, 0])
  })
})
