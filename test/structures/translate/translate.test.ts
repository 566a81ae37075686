import fc from 'fast-check'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { Policy } from '../../../src/policy/policy.ts'
import { ProxyServer } from '../../../src/proxy/proxy.ts'
import { attach } from '../../../src/sdk/attach.ts'
import { clients } from '../../support/clients.ts'
import { startCluster, startRedis } from '../../support/servers.ts'
import { clientOf, fieldsOf, toolOf } from '../buckets/stage.ts'

const [server, cluster] = await Promise.all([startRedis(), startCluster()])
afterAll(() => Promise.all([server.stop(), cluster.stop()]))

const [six, five] = clients
const policy = { rules: [{ match: 'big:*', split: true, pin: true }] }
let keys = 0

async function attached(where, options = {}, library = six) {
  const redis = await clientOf(where, options, library)
  const sink = attach(redis, policy)
  onTestFinished(() => sink.close())
  return Object.assign(redis, { sink })
}

async function proxied(where, options = {}) {
  const proxy = await ProxyServer.start({
    url: (where.nodes?.[0] ?? where).url,
    listen: { host: '127.0.0.1', port: 0 },
    policy: new Policy(policy),
    log() {},
  })
  onTestFinished(() => proxy.close())
  return clientOf(proxy.address, options)
}

const member = fc.oneof(fc.nat(11).map(String), fc.constant(Buffer.from([0xff, 0])))
const members = fc.array(member, { minLength: 1, maxLength: 4 })
const number = fc.constantFrom('1', '-3', '2.5', '0.1', '40')
const score = fc.oneof(number, fc.constantFrom('inf', '-inf'))
const pairs = (first, second) => fc.array(fc.tuple(first, second), { minLength: 1, maxLength: 3 })
const flags = fc.constantFrom([], ['NX'], ['xx', 'CH'], ['GT'], ['NX', 'XX'])
const form = (name, ...args) => fc.tuple(...args).map((given) => [name, ...given.flat(2)])
const ON_ANY = [
  ...['exists', 'type', 'persist'].map((name) => form(name)),
  form('expire', fc.constant('100000')),
  form('ttl'),
]
const COMMANDS = {
  hash: [
    ...['hget', 'hexists', 'hstrlen'].map((name) => form(name, member)),
    ...['hmget', 'hdel'].map((name) => form(name, members)),
    ...['hset', 'hmset'].map((name) => form(name, pairs(member, number))),
    ...['hsetnx', 'hincrby', 'hincrbyfloat'].map((name) => form(name, member, number)),
    form('hlen'),
    form('sadd', member),
  ],
  set: [
    ...['sadd', 'srem', 'smismember'].map((name) => form(name, members)),
    form('sismember', member),
    form('scard'),
    form('hget', member),
  ],
  zset: [
    form('zadd', flags, pairs(score, member)),
    form('zadd', flags, fc.constant('INCR'), score, member),
    form('zincrby', score, member),
    form('zscore', member),
    ...['zmscore', 'zrem'].map((name) => form(name, members)),
    form('zcard'),
  ],
}
const FIRST = { hash: ['hset', 'kept', '1'], set: ['sadd', 'kept'], zset: ['zadd', '1', 'kept'] }
const WHOLE = { hash: ['hgetall'], set: ['smembers'], zset: ['zrange', '0', '-1', 'WITHSCORES'] }

/** Sends the commands without waiting for any, and gives each reply or error message. */
async function outcomes(redis, key, commands, pipelined) {
  const results = pipelined
    ? await redis.pipeline(commands.map(([name, ...args]) => [name, key, ...args])).exec()
    : await Promise.all(
        commands.map(([name, ...args]) =>
          redis[name](key, ...args).then(
            (value) => [null, value],
            (error) => [error],
          ),
        ),
      )
  return results.map(([error, value], at) => {
    const [name] = commands[at]
    if (name === 'smembers') value?.sort()
    return [name, error?.message ?? (name === 'ttl' && value > 0 ? `a positive ${typeof value}` : value)]
  })
}

const resp3 = { protocol: 3, replyMapping: 'resp3' }
const auto = { enableAutoPipelining: true }

describe.each([
  ['ioredis 6, RESP2', server, attached, { protocol: 2 }, six],
  ['ioredis 6, RESP3, autopipelined', server, attached, { ...resp3, ...auto }, six],
  ['ioredis 5, stringNumbers, autopipelined', server, attached, { stringNumbers: true, ...auto }, five],
  ['ioredis 6 Cluster, RESP3', cluster, attached, { redisOptions: resp3 }, six],
  ['ioredis 5 Cluster, autopipelined', cluster, attached, auto, five],
  ['the proxy, RESP2', server, proxied, { protocol: 2 }, six],
  ['the proxy on a cluster, RESP3', cluster, proxied, resp3, six],
])('through %s', (_, where, open: any, options, library) => {
  test.each(['hash', 'set', 'zset'])('a %s answers as a plain key does, while it is split', async (kind) => {
    const redis = await open(where, options, library)
    const bare = await clientOf(open === proxied ? server : where, options, library)
    const tool = await toolOf(where)
    const id = ++keys
    let round = 0
    const compare = async (commands) => {
      const pipelined = round++ % 2 === 1
      const expected = await outcomes(bare, `plain:${id}`, commands, pipelined)
      expect(await outcomes(redis, `big:${id}`, commands, pipelined)).toEqual(expected)
    }
    const random = (...others) =>
      fc.sample(fc.oneof(...COMMANDS[kind], ...ON_ANY, ...others), { seed: id * 1000 + round, numRuns: 20 })

    for (const buckets of [undefined, 4, 7]) {
      await compare([FIRST[kind]])
      let moving = buckets !== undefined
      const moved = buckets && tool.split(`big:${id}`, buckets).finally(() => (moving = false))
      // Commands that are not translated keep their place while the key is plain.
      const others = buckets ? [] : [fc.constant(WHOLE[kind])]
      do await compare(random(...others))
      while (moving)
      await moved
      for (let i = 0; i < 2; i++) await compare(random(...others))
    }
    expect(await tool.redis.type(`big:${id}`)).toBe('string')
    await compare([['del'], ['exists'], ['unlink'], ['ttl'], FIRST[kind], ['type']])
    expect(await tool.redis.type(`big:${id}`)).toBe(kind)
  })
})

describe.each([
  ['an attached client', attached],
  ['the proxy', proxied],
])('through %s', (_, open) => {
  async function splitHash(fields = 20) {
    const [redis, tool, key] = [await open(server), await toolOf(server), `big:${++keys}`]
    await redis.hset(key, fieldsOf(fields))
    await tool.split(key, 4)
    return { redis, tool, key }
  }

  test('what cannot be exact is refused, and changes nothing', async () => {
    const { redis, key } = await splitHash()
    for (const attempt of [
      () => redis.hgetall(key),
      () => redis.get(key),
      () => redis.set(key, 'x'),
      () => redis.rename(key, 'other'),
      () => redis.expire(key, 10, 'NX'),
      () => redis.zadd(key, 1, 'a', 'x', 'b'),
      () => redis.eval("return redis.call('DEL', KEYS[1])", 1, key),
      () => redis.multi().set(`${key}-beside`, 1).del(key).exec(),
      ...(open === attached ? [() => redis.watch(key)] : []),
    ])
      await expect(attempt()).rejects.toThrow(/is split into buckets/)
    expect([await redis.hlen(key), await redis.exists(`${key}-beside`)]).toEqual([20, 0])
  })

  test('transactions and scripts keep their place on a plain key', async () => {
    const [redis, key] = [await open(server), `big:${++keys}`]
    const replies = await Promise.all([
      redis.hset(key, 'n', 1),
      redis.multi().hincrby(key, 'n', 1).exec(),
      redis.hincrby(key, 'n', 1),
      redis.eval("return redis.call('HINCRBY', KEYS[1], 'n', 1)", 1, key),
      redis.hget(key, 'n'),
    ])
    expect(replies).toEqual([1, [[null, 2]], 3, 4, '4'])
  })

  test('a scan gives every match, also across a change of layout', async () => {
    const { redis, tool, key } = await splitHash(3000)
    const seen = new Set()
    let [cursor, steps] = ['0', 0]
    do {
      const [next, items] = await redis.hscan(key, cursor, 'MATCH', 'f1*', 'COUNT', 200)
      for (let at = 0; at < items.length; at += 2) seen.add(items[at])
      expect(BigInt(next) < 2n ** 63n).toBe(true)
      if (++steps === 6) await tool.split(key, 3)
      cursor = next
    } while (cursor !== '0')
    expect(seen).toEqual(new Set(Object.keys(fieldsOf(3000)).filter((field) => field.startsWith('f1'))))
  })

  test('an emptied key is missing, and loses its time to live', async () => {
    const { redis, key } = await splitHash(2)
    const commands = [['expire', 100], ['hdel', 'f0', 'f1'], ['type'], ['ttl'], ['hset', 'a', 1], ['ttl']]
    const replies = await outcomes(redis, key, [...commands, ['pexpireat', 0], ['hlen']], true)
    expect(replies.map(([, reply]) => reply)).toEqual([1, 2, 'none', -2, 1, -1, 1, 0])
  })

  test('DEL of several keys takes the buckets, and later commands wait for it', async () => {
    const { redis, tool, key } = await splitHash()
    await redis.set('small', 1)
    const replies = [redis.exists('small', key, key), redis.del('small', key, 'none'), redis.get('small')]
    expect(await Promise.all(replies)).toEqual([3, 2, null])
    expect((await tool.liveKeys()).filter((name) => name.includes(`${key}:`))).toEqual([])
  })

  test('SELECT and QUIT wait for the commands before them', async () => {
    const { redis, key } = await splitHash()
    const replies = [redis.hset(key, 'a', 1), redis.hlen(key), redis.select(1), redis.hlen(key), redis.quit()]
    expect(await Promise.all(replies)).toEqual([1, 21, 'OK', 0, 'OK'])
  })
})

test('translation outlasts a bypass, and closing the sink finishes what it accepted', async () => {
  const [redis, tool, key] = [
    await attached(server, { keyPrefix: 'big:' }),
    await toolOf(server),
    `${++keys}`,
  ]
  await redis.sadd(key, 'a', 'b')
  await tool.split(`big:${key}`, 2)
  redis.sink.bypass()
  const replies = Promise.all([redis.sadd(key, 'c'), redis.scard(key), redis.sismember(key, 'c')])
  await redis.sink.close()
  expect(await replies).toEqual([1, 3, 1])
})

test('a rule cannot both translate and cache', () => {
  expect(() => new Policy({ rules: [{ match: 'a', split: true, maxStale: '1s' }] })).toThrow(
    /has split beside/,
  )
})
