import { Cluster } from 'ioredis'
import { afterAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest'
import { slotOf } from '../../src/redis/slots.ts'
import { forTest } from '../faults/scene.ts'
import { CACHE_ALL } from '../support/attached.ts'
import { startCluster, startRedis, startSentinel } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { isRedis6 } from '../support/version.ts'
import { startWire } from '../support/wire.ts'
import { OK, proxyFor } from './support.ts'

const cluster = await startCluster({ primaries: 2 })
afterAll(() => cluster.stop())
const { url } = cluster.nodes[0]
const KEYS = Array.from({ length: 40 }, (_, n) => `key:${n}`)

describe('in front of a Cluster', () => {
  beforeEach(async () => void (await Promise.all(cluster.nodes.map((node) => node.call('flushall')))))
  const filled = async (policy = {}) => {
    const front = await proxyFor(url, policy)
    return { front, client: await front.client(...KEYS.map((key) => `SET ${key} ${key}`)) }
  }

  it.each([{}, CACHE_ALL])(
    'splits commands across slots, and keeps their order, under %j',
    async (policy) => {
      const { client } = await filled(policy)
      expect(await client.value(['MGET', 'none', ...KEYS, 'key:0'])).toEqual([null, ...KEYS, 'key:0'])
      expect(
        await client.all(
          'EXISTS key:0 key:1 key:0 none',
          'DEL key:0 key:1',
          'UNLINK key:1 key:2',
          'MGET key:0 key:2',
        ),
      ).toEqual([':3\r\n', ':2\r\n', ':1\r\n', '*2\r\n$-1\r\n$-1\r\n'])
      for (const line of ['MSET a 1 b 2', 'RENAME key:3 key:4', 'SUNION a b'])
        expect(await client.ask(line)).toMatch(/^-CROSSSLOT/)
    },
  )

  it('answers a split read from Redis under WATCH', async () => {
    const { front, client } = await filled(CACHE_ALL)
    await front.cached(client, 'MGET key:0 key:1')
    const hits = front.total((stats) => stats.cachedReads)
    await client.all('WATCH key:0', 'MGET key:0 key:1')
    expect(front.total((stats) => stats.cachedReads)).toBe(hits)
  })

  it('covers every node with SCAN, KEYS, DBSIZE and FLUSHALL', async () => {
    const { client } = await filled()
    const found = []
    let cursor = '0'
    do {
      const [next, keys] = await client.value(`SCAN ${cursor} MATCH key:* COUNT 7`)
      found.push(...keys)
      cursor = next
    } while (cursor !== '0')
    expect(found.sort()).toEqual(KEYS.toSorted())
    expect((await client.value('KEYS *')).sort()).toEqual(found)
    expect(await client.all('DBSIZE', 'FLUSHALL', 'DBSIZE')).toEqual([':40\r\n', OK, ':0\r\n'])
    expect(await client.value('INFO')).toMatch(/^(redis|server)_mode:standalone/m)
  })

  it.skipIf(isRedis6)('loads scripts and functions on every node', async () => {
    const { client } = await filled()
    const sha = await client.value(['SCRIPT', 'LOAD', "return redis.call('get', KEYS[1])"])
    const library =
      "#!lua name=shop\nredis.register_function('read', function(k) return redis.call('get', k[1]) end)"
    await client.ask(['FUNCTION', 'LOAD', library])
    for (const key of KEYS)
      for (const call of [`EVALSHA ${sha}`, 'FCALL read'])
        expect(await client.value(`${call} 1 ${key}`)).toBe(key)
  })

  it('runs a transaction in one slot, and none of one across slots', async () => {
    const { client } = await filled()
    for (const tag of ['{a}', '{b}']) {
      const replies = await client.all('MULTI', 'PING', `INCR ${tag}1`, `INCR ${tag}2`, 'EXEC')
      expect(replies[4]).toBe('*3\r\n+PONG\r\n:1\r\n:1\r\n')
    }
    const replies = await client.all('MULTI', 'INCR a', 'INCR b', 'EXEC', 'EXISTS a b')
    expect(replies.slice(2).join('')).toMatch(/^-CROSSSLOT.*\r\n-EXECABORT.*\r\n:0\r\n$/)
  })

  it.skipIf(isRedis6)('blocks and subscribes on any node', async () => {
    const { front, client } = await filled()
    for (const name of ['a', 'b']) {
      const [popper, listener] = [await front.client(), await front.client(`SSUBSCRIBE ${name}`)]
      const popped = popper.value(`BLPOP ${name} 0`)
      await client.all(`RPUSH ${name} x`, `SPUBLISH ${name} y`)
      expect(await popped).toEqual([name, 'x'])
      expect((await listener.take())[0]).toMatch(/smessage.*y\r\n$/s)
    }
  })

  it('shows a cluster client one node', async () => {
    const { front } = await filled()
    const redis = new Cluster([front.address])
    onTestFinished(() => redis.disconnect())
    expect(await Promise.all(KEYS.map((key) => redis.get(key)))).toEqual(KEYS)
    expect(redis.nodes().map(({ options }) => options.port)).toEqual([front.address.port])
  })

  it('follows ASK and MOVED, and keeps a pipeline in order while the slot moves', async () => {
    const { front, client } = await filled()
    const key = '{moving}n'
    const from = await cluster.primaryOf(key)
    const to = cluster.nodes.find((node) => node !== from)
    let count = await client.value(`INCR ${key}`)
    const burst = async () => {
      const replies = await client.all(...Array(600).fill(`INCR ${key}`))
      expect(replies.join('')).toBe(replies.map(() => `:${++count}\r\n`).join(''))
    }
    const move = await cluster.beginMove(slotOf(key), to)
    await Promise.all([burst(), move.moveKeys()])
    await burst()
    const finished = move.finish()
    while (!front.proxy.lanes.topology.map.nodeOf(key).endsWith(`:${to.port}`)) await burst()
    await Promise.all([burst(), finished])
    expect(await to.call('get', key)).toBe(`${count}`)
  })
})

async function failOver(url: string, primary, promote) {
  const front = await proxyFor(url, CACHE_ALL)
  const client = await front.client('SET k old')
  await until(async () => (await primary.call('set', 'k', 'old')) && primary.call('wait', 1, 1000))
  await front.cached(client, 'GET k')
  const promoted = await promote()
  await promoted.call('set', 'k', 'new')
  await expect.poll(() => client.value('GET k')).toBe('new')
  expect(await client.ask('SET k newer')).toBe(OK)
  expect(await promoted.call('get', 'k')).toBe('newer')
}

it('follows a Cluster failover after the primary has crashed', async () => {
  const failing = await forTest(startCluster({ primaries: 2, replicas: 1 }))
  const primary = await failing.primaryOf('k')
  await failOver(primary.url, primary, () => primary.kill().then(() => failing.failover(primary)))
})

it('follows a Sentinel failover while the old primary still answers', async () => {
  const group = await forTest(startSentinel())
  const { host, port } = group.sentinel
  await failOver(`redis+sentinel://${host}:${port}/${group.name}`, group.primary, group.failover)
})

it('reports a write whose reply was lost, and never sends it again', async () => {
  const server = await forTest(startRedis())
  const wire = await forTest(startWire(server.port))
  const client = await (await proxyFor(`redis://${wire.host}:${wire.port}`)).client()
  wire.holdReplies()
  const reply = client.ask('INCR n')
  await until(() => server.call('get', 'n'))
  wire.refuse()
  wire.cut()
  expect(await reply).toMatch(/^-OUTCOME_UNKNOWN/)
  expect(await client.ask('INCR n')).toMatch(/^-UPSTREAM_DOWN/)
  wire.releaseReplies()
  wire.accept()
  await expect.poll(() => client.value('GET n')).toBe('1')
})

it('does not let one node of a cluster answer SCRIPT KILL for all', async () => {
  const client = await (await proxyFor(url)).client()
  for (const reply of await client.all('SCRIPT KILL', 'FUNCTION KILL'))
    expect(reply).toMatch(/connect to the node/)
})
