import { describe, expect, it } from 'vitest'
import { CACHE_ALL, SHARE_ALL, serverForFile } from '../support/attached.ts'
import { seededRandom } from '../support/clock.ts'
import { cacheableReads, fillEveryType, MULTI_KEY_READS, SINGLE_KEY_READS } from '../support/reads.ts'
import { dial, type Line, proxyFor } from './support.ts'

const [behind, direct] = await Promise.all([serverForFile(), serverForFile()])
const SEED = Number(process.env.PROPERTY_SEED ?? 1)
const BATCHES = 25 * Number(process.env.PROPERTY_RUNS ?? 6)

const KEYS = [
  'str',
  'str2',
  'hash',
  'list',
  'set',
  'set2',
  'zset',
  'missing',
  'é',
  Buffer.from([255, 13, 10, 0]),
]
const VALUES = ['', '1', '-7', '1.5', 'a', 'b', 'zwölf', '\r\n+OK\r\n', Buffer.from([200, 0, 36])]
const READS = [...SINGLE_KEY_READS, ...MULTI_KEY_READS, 'lpos list z', 'lindex list 99', 'zscore zset none']
/** K is any key, and V any value. */
const OTHERS =
  `set K V|set str V|set str2 V get|append str V|incr K|incrbyfloat str2 0.1|del K|unlink K K|getdel K
mset K V K V|rename K K|hset hash V V|hdel hash V|rpush list V V|lpop list|lpop K 2|sadd set 7|srem set 2|sadd set2 1 3
zadd zset 1e100 V|zadd zset -0.1 b|zadd zset -inf a|zincrby zset 0.1 b|zpopmin K|zrank zset b withscore|ttl K|dbsize
get|get K K|hget K|mget|lrange list x y|set K|nonsense V|echo V|ping|ping V|GeT K|object encoding K|blpop K x
watch K|unwatch|exec|discard|select 99|select x|client getname|client setname shop|publish news V|script exists 0`.split(
    /[|\n]/,
  )
const SCRIPT = "return {redis.call('type', KEYS[1]), redis.call('set', KEYS[1], ARGV[1]), false, 3}"

function batchFrom(random: () => number): Line[] {
  const pick = (items) => items[Math.floor(random() * items.length)]
  const filled = (text: string) =>
    text.split(' ').map((word) => (word === 'K' ? pick(KEYS) : word === 'V' ? pick(VALUES) : word))
  const read = () => filled(random() < 0.8 ? pick(READS) : pick(READS).replace(/ \w+/, ' K'))
  const some = (most: number, make) => Array.from({ length: 1 + random() * most }, make).flat()
  const queued = () => [
    random() < 0.5 ? read() : filled(pick(OTHERS.filter((it) => !/^(select|client)/.test(it)))),
  ]
  const step = () => {
    const roll = random()
    if (roll < 0.03) return [['multi'], ...some(4, queued), [pick(['exec', 'exec', 'discard'])]]
    if (roll < 0.04) return [['unwatch'], ['select', '1'], read(), filled('set K V'), ['select', '0']]
    if (roll < 0.05) return [['eval', SCRIPT, '1', pick(KEYS), pick(VALUES)]]
    if (roll < 0.2)
      return [filled(pick(OTHERS))].flatMap((it) => (it[0] === 'select' ? [['unwatch'], it] : [it]))
    const line = read()
    return some(3, () => [line])
  }
  return [...some(20, step), ['unwatch']]
}

describe.each([2, 3])('RESP%i', (protocol) => {
  it.each([
    ['no rule', {}, undefined],
    ['shared reads', SHARE_ALL, 'sharedReads'],
    ['cached reads', CACHE_ALL, 'cachedReads'],
  ])('random commands get the bytes that Redis gives, with %s', async (_, policy, proof) => {
    const front = await proxyFor(behind.url, policy)
    const [through, bare] = [await front.client(`HELLO ${protocol}`), await dial(direct)]
    await bare.ask(`HELLO ${protocol}`)
    const random = seededRandom(SEED * 10 + protocol)
    for (let batch = 0; batch < BATCHES; batch++) {
      if (batch % 15 === 0) {
        await Promise.all([through.ask('FLUSHALL'), bare.ask('FLUSHALL')])
        await Promise.all([behind, direct].map(fillEveryType))
        // Tracking may tell of those writes late, and a write of its own is seen at once.
        await through.ask('SWAPDB 2 3')
      }
      const lines = batchFrom(random)
      const labelled = async (client) =>
        (await client.all(...lines)).map((reply, at) => `${lines[at]} -> ${reply}`)
      const [got, expected] = await Promise.all([through, bare].map(labelled))
      expect(got).toEqual(expected)
    }
    if (proof) expect(front.total((stats) => stats[proof])).toBeGreaterThan(0)
    expect(front.logged).toEqual([])
  })

  it('every read has the same bytes from memory', async () => {
    await fillEveryType(behind)
    const front = await proxyFor(behind.url, CACHE_ALL)
    const [through, bare] = [await front.client(`HELLO ${protocol}`), await dial(behind)]
    await bare.ask(`HELLO ${protocol}`)
    for (const read of [...(await cacheableReads(behind)), 'mget str missing str2']) {
      // Several times, since the engine stops caching a key whose entries are hardly used.
      const replies = [await front.cached(through, read), ...(await through.all(read, read, read, read))]
      expect(replies, read).toEqual(Array(5).fill(await bare.ask(read)))
    }
  })
})

it('reads inline commands as Redis does', async () => {
  const lines = [
    'PING\n',
    '\r\n  set  a\t"x\\x41\\n\\"y" \r\n',
    'get a\r\n',
    "echo 'it\\'s \\n'\r\n",
    'echo ""\r\n',
    'echo pre"fix b"\r\n',
    'echo \xff\xfe\r\n',
    '*1\r\n$4\r\nPING\r\n',
    'echo "open\r\n',
  ]
  const front = await proxyFor(behind.url)
  const [got, expected] = await Promise.all(
    [front.address, direct].map(async (address) => {
      const client = await dial(address)
      client.write(lines.join(''))
      await client.closed
      return client.take(lines.length)
    }),
  )
  expect(got).toEqual(expected)
  expect(got).toHaveLength(lines.length)
})
