import { describe, expect, test } from 'vitest'
import { CACHE_ALL, SHARE_ALL, sentDuring, times } from '../../support/attached.ts'
import { opened } from '../../support/node-redis.ts'
import { fillEveryType, MULTI_KEY_READS, SINGLE_KEY_READS } from '../../support/reads.ts'
import { outcome, scenesForFile } from './scene.ts'

const METHODS = [
  ['get', 'str'],
  ['GET', Buffer.from('str')],
  ['get', 'missing'],
  ['type', 'str'],
  ['strLen', 'str'],
  ['hGet', 'hash', 'b'],
  ['hGetAll', 'hash'],
  ['HGETALL', 'missing'],
  ['hmGet', 'hash', ['a', 'none']],
  ['sMembers', 'set'],
  ['sIsMember', 'set', '1'],
  ['lPosCount', 'list', 'a', 0],
  ['zScore', 'zset', 'c'],
  ['zScore', 'zset', 'third'],
  ['zmScore', 'zset', ['b', 'none']],
  ['zRange', 'zset', 0, -1],
  ['zRangeWithScores', 'zset', 0, -1],
  ['zRangeByScoreWithScores', 'zset', 0, 3],
]

describe.each(await scenesForFile())('$name', (scene) => {
  const { kind, RESP, major, RESP_TYPES: types, create, open, direct, send, serverOf, borrow } = scene
  const mappings = [
    { [types.BLOB_STRING]: Buffer, [types.MAP]: Map, [types.SET]: Set },
    { [types.SIMPLE_STRING]: Buffer, [types.NUMBER]: String, [types.DOUBLE]: String, [types.MAP]: Array },
  ]
  async function fill() {
    await fillEveryType({
      call: (name, key, ...args) =>
        name === 'mset'
          ? direct('set', key, args[0]).then(() => direct('set', args[1], args[2]))
          : direct(name, key, ...args),
    })
    await direct('zadd', 'zset', 1 / 3, 'third')
  }
  /** Tells apart what `toStrictEqual` does not: an object with no prototype, or a Buffer as one. */
  const shown = (reply) => [
    reply,
    reply && typeof reply === 'object' && Object.getPrototypeOf(reply) === null,
  ]

  test('every read from memory is what the bare client gives, under every type mapping', async () => {
    await fill()
    const views = [
      (client) => client,
      ...mappings.map((mapping) => (client) => client.withTypeMapping(mapping)),
    ]
    const bare = await opened(create())
    const { redis, cached } = await open(CACHE_ALL)
    const lines = SINGLE_KEY_READS.filter((line) => !/^(hlen|scard)/.test(line))
    const reads = [
      ...METHODS.map(([name, ...args]) => [`${name} ${args}`, (client) => client[name](...args)]),
      ...lines.map((line) => [line, (client) => send(client, ...line.split(' '))]),
    ]
    for (const [index, view] of views.entries()) {
      for (const [label, read] of reads) {
        const expected = shown(await read(view(bare)))
        expect(shown(await cached(() => read(view(redis)))), `${label}, view ${index}`).toEqual(expected)
        // Enough hits for the fill to have paid, or filling would pause.
        expect((await times(4, () => read(view(redis)))).map(shown)).toEqual(Array(4).fill(expected))
      }
    }
  })

  test("shared reads take the client's own type mapping", async () => {
    await fill()
    const options = { commandOptions: { typeMapping: mappings[0] } }
    const bare = await opened(create(options))
    const { redis, sink } = await open(SHARE_ALL, options)
    const reads = [
      ...METHODS.map(
        ([name, ...args]) =>
          (client) =>
            client[name](...args),
      ),
      ...MULTI_KEY_READS.map((line) => (client) => send(client, ...line.split(' '))),
    ]
    for (const read of reads)
      expect(await times(4, () => outcome(read(redis))), `${read}`).toEqual(
        Array(4).fill(await outcome(read(bare))),
      )
    expect(sink.stats().sharedReads).toBeGreaterThan(METHODS.length)
  })

  test('a hot key is found, shared, cached, and evicted by a write from elsewhere', async () => {
    await direct('set', 'item:1', 'old')
    const { redis, sink, cached, events } = await open({ rules: [{ match: 'item:*', maxStale: '10s' }] })
    for (let round = 0; round < 10; round++) await times(40, () => redis.get('item:1'))
    expect(sink.stats().sharedReads).toBeGreaterThan(30)
    expect(await cached(() => redis.get('item:1'))).toBe('old')
    const server = await serverOf('item:1')
    expect((await sentDuring(server, () => times(50, () => redis.get('item:1')))).get).toBeUndefined()
    expect((await sentDuring(server, () => sink.exact(() => redis.get('item:1')))).get).toBe(1)
    // The clock stands still, so only tracking can show this.
    await direct('set', 'item:1', 'new')
    await expect.poll(() => redis.get('item:1')).toBe('new')
    expect(sink.hotKeys()[0]).toMatchObject({ key: 'item:1', node: `${server.host}:${server.port}` })
    expect(events.warning).toEqual([])
  })

  test('a write on a borrowed connection evicts, and its reads come from Redis', async () => {
    const { redis, sink, cached } = await open(CACHE_ALL)
    await direct('set', 'k', '1')
    await cached(() => redis.get('k'))
    await borrow(redis, 'k', async (connection) => {
      await connection.watch('k')
      const { cachedReads } = sink.stats()
      const value = await connection.get('k')
      expect(sink.stats().cachedReads).toBe(cachedReads)
      await connection
        .multi()
        .set('k', `${Number(value) + 1}`)
        .exec()
    })
    expect(await redis.get('k')).toBe('2')
    expect(await cached(() => redis.get('k'))).toBe('2')
  })

  test('a pipeline is served from memory, but not past its own write', async () => {
    const { redis, cached } = await open(CACHE_ALL)
    await direct('set', '{t}a', '1')
    await direct('hset', '{t}h', 'f', 'v')
    const reads = () => redis.multi().get('{t}a').hGetAll('{t}h')
    expect(await cached(() => reads().execAsPipeline(), 2)).toEqual(['1', { f: 'v' }])
    expect(await reads().incr('{t}a').get('{t}a').execAsPipeline()).toEqual(['1', { f: 'v' }, 2, '2'])
  })

  test('a call with an abort signal is never shared, and fails once that has fired', async () => {
    const { redis, sink, cached } = await open(CACHE_ALL)
    const bare = await opened(create())
    const stop = new AbortController()
    const read = (client) => outcome(client.withCommandOptions({ abortSignal: stop.signal }).get('k'))
    await times(5, () => read(redis))
    if (kind !== 'sentinel' || major > 5) expect(sink.stats().sharedReads).toBe(0)
    expect(await cached(() => read(redis))).toBe(null)
    stop.abort()
    expect(await read(redis)).toBe(await read(bare))
  })

  test('wrong arguments fail as on the bare client', async () => {
    const { redis, cached } = await open(CACHE_ALL)
    const bare = await opened(create())
    await cached(() => redis.get('7'))
    for (const [name, ...args] of [['get', 7], ['get'], ['hGet', '7', 1], ['set', '7', {}], ['mGet', []]])
      expect(await outcome(redis[name](...args)), `${name} ${args}`).toEqual(
        await outcome(bare[name](...args)),
      )
  })

  test.runIf(RESP === 3)(
    "the client's own cache keeps the keys without a rule, except under exact()",
    async () => {
      const clientSideCache = { maxEntries: 100 }
      const policy = { rules: [{ match: 'ours', pin: true, maxStale: '10s' }] }
      const { redis, sink, cached } = await open(policy, kind === 'pool' ? {} : { clientSideCache }, {
        clientSideCache,
      })
      await direct('set', 'theirs', '1')
      const server = await serverOf('theirs')
      await redis.get('theirs')
      expect((await sentDuring(server, () => times(300, () => redis.get('theirs')))).get).toBeUndefined()
      expect((await sentDuring(server, () => sink.exact(() => redis.get('theirs')))).get).toBe(1)
      await cached(() => redis.get('ours'))
      await redis.set('ours', '2')
      expect(await redis.get('ours')).toBe('2')
      expect(redis.clientSideCache.size()).toBe(1)
    },
  )
})
