import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, it } from 'vitest'
import { forTest } from '../faults/scene.ts'
import { CACHE_ALL, serverForFile } from '../support/attached.ts'
import { manualClock } from '../support/clock.ts'
import { until } from '../support/until.ts'
import { isRedis6, NO_TRACKING } from '../support/version.ts'
import { startWire } from '../support/wire.ts'
import { dial, frameOf, OK, proxyFor } from './support.ts'

const server = await serverForFile({ args: ['--lua-time-limit', '5'] })
const blocked = (count: number) =>
  until(async () => (await server.info('clients')).blocked_clients === `${count}`)

it("keeps a transaction apart from other clients' commands", async () => {
  const front = await proxyFor(server.url)
  const [a, b] = [await front.client(), await front.client()]
  expect(await a.all('MULTI', 'INCR n')).toEqual([OK, '+QUEUED\r\n'])
  expect(await b.value('INCR n')).toBe(1)
  expect(await a.value('EXEC')).toEqual([2])
})

it('reads from Redis under WATCH, and aborts after a write', async () => {
  const front = await proxyFor(server.url, CACHE_ALL)
  const [a, b] = [await front.client('SET k 1'), await front.client()]
  await front.cached(a, 'GET k')
  const hits = front.total((stats) => stats.cachedReads)
  await a.all('WATCH k', 'GET k')
  expect(front.total((stats) => stats.cachedReads)).toBe(hits)
  await b.ask('SET k 2')
  expect((await a.all('MULTI', 'SET k 3', 'EXEC', 'GET k')).slice(2)).toEqual(['*-1\r\n', '$1\r\n2\r\n'])
})

it('runs none of a transaction that held a refused command', async () => {
  const client = await (await proxyFor(server.url)).client()
  expect((await client.all('MULTI', 'SET k 1', 'SELECT 1', 'EXEC'))[3]).toMatch(/^-EXECABORT/)
  expect(await client.value('EXISTS k')).toBe(0)
})

it('blocks only the client that asked, and keeps its later commands behind', async () => {
  const front = await proxyFor(server.url)
  const [a, b] = [await front.client(), await front.client()]
  const replies = a.all('BLPOP jobs 0', 'SET after 1')
  await blocked(1)
  expect(await b.all('EXISTS after', 'RPUSH jobs x')).toEqual([':0\r\n', ':1\r\n'])
  expect(await replies).toEqual(['*2\r\n$4\r\njobs\r\n$1\r\nx\r\n', OK])
})

it.each(['end', 'resetAndDestroy'])(
  'takes no element for a blocked client that left by %s',
  async (leave) => {
    const client = await (await proxyFor(server.url)).client()
    client.send('BLPOP jobs 0')
    await blocked(1)
    client.socket[leave]()
    await blocked(0)
    await server.call('rpush', 'jobs', 'x')
    expect(await server.call('llen', 'jobs')).toBe(1)
  },
)

it('runs the whole pipeline of a client that left without reading', async () => {
  const front = await proxyFor(server.url)
  const client = await front.client()
  client.socket.write(frameOf('INCR n').repeat(700), () => client.socket.destroy())
  await until(() => front.proxy.clients.size === 0)
  await until(async () => Number(await server.call('get', 'n')) === 700)
})

it.each([
  ['MULTI', 'RESET x', 'SET k 1', 'EXEC', 'EXISTS k'],
  ['HELLO 3.0', 'HELLO 0x3', 'GET k'],
  ['CLIENT', ...(isRedis6 ? ['PING'] : ['CLIENT ID x', 'CLIENT GETNAME x', 'CLIENT INFO x'])],
])('refuses a malformed command as Redis does: %s, %s', async (...lines) => {
  const [client, direct] = [await (await proxyFor(server.url)).client(), await dial(server)]
  expect(await client.all(...lines)).toEqual(await direct.all(...lines))
})

it('refuses to watch a key once it is split', async () => {
  const front = await proxyFor(server.url, { rules: [{ match: 'h', split: true }] })
  const [a, b] = [await front.client('HSET h f 1'), await front.client()]
  expect(await a.ask('WATCH h')).toBe(OK)
  await b.ask('HSET h f 2')
  expect(await a.all('MULTI', 'EXEC')).toEqual([OK, '*-1\r\n'])
  const args = ['--import', 'tsx', 'src/cli/main.ts', 'split', server.url, 'h', '--buckets', '2', '--yes']
  await promisify(execFile)(process.execPath, args)
  expect(await a.ask('WATCH other h')).toMatch(/^-LAYOUT_CONFLICT/)
  expect(await a.value('HGET h f')).toBe('2')
})

describe.each([2, 3])('RESP%i', (protocol) => {
  it.skipIf(isRedis6)('subscribes with the bytes that Redis gives', async () => {
    const front = await proxyFor(server.url)
    const clients = [await dial(front.address), await dial(server)]
    const both = async (count: number, ...lines: string[]) => {
      for (const client of clients) client.send(...lines)
      const [got, expected] = await Promise.all(clients.map((client) => client.take(count)))
      expect(got).toEqual(expected)
    }
    for (const client of clients) await client.ask(`HELLO ${protocol}`)
    await both(6, 'UNSUBSCRIBE', 'SUBSCRIBE', 'SUBSCRIBE a b', 'PSUBSCRIBE a*', 'SSUBSCRIBE s')
    await server.call('publish', 'a', 'one\r\n')
    await server.call('spublish', 's', 'two')
    await both(3)
    await both(3, 'PING', 'PING x', 'GET k')
    await both(6, 'UNSUBSCRIBE a b', 'PUNSUBSCRIBE', 'GET k', 'SUNSUBSCRIBE', 'GET k')
    await both(4, 'SUBSCRIBE a', 'RESET', 'GET k', 'PUBLISH none x')
    await until(async () => (await server.call('publish', 'a', 'x')) === 0)
  })
})

it('disconnects a subscriber that may have missed messages', async () => {
  const client = await (await proxyFor(server.url)).client('SUBSCRIBE a')
  await server.call('client', 'kill', 'type', 'pubsub')
  await client.closed
  expect(await client.take()).toEqual([])
})

it('does not leave a subscriber waiting on a server that is busy with a script', async () => {
  const client = await (await proxyFor(server.url)).client('SUBSCRIBE a')
  const [looping, other] = [await dial(server), await dial(server)]
  looping.send(['EVAL', 'while true do end', '0'])
  await until(async () => (await other.ask('PING')).startsWith('-BUSY'))
  const replies = await client.all('SUBSCRIBE b', 'PING')
  await other.ask('SCRIPT KILL')
  await looping.take()
  expect(replies).toEqual([expect.stringMatching(/^-OUTCOME_UNKNOWN .*BUSY/)])
})

it('forgets db, protocol, name and transaction at RESET', async () => {
  const client = await (await proxyFor(server.url)).client('HELLO 3 SETNAME shop', 'SELECT 1', 'SET k 1')
  expect(await client.value('CLIENT GETNAME')).toBe('shop')
  const replies = await client.all('MULTI', 'RESET', 'GET k', 'CLIENT GETNAME', 'QUIT', 'PING')
  expect(replies).toEqual([OK, '+RESET\r\n', '$-1\r\n', '$-1\r\n', OK])
})

it.each(['CLIENT REPLY OFF', 'CLIENT TRACKING ON', 'MONITOR', 'WAIT 1 0', 'SCRIPT DEBUG YES', 'SYNC'])(
  'refuses %s and carries on',
  async (line) => {
    const client = await (await proxyFor(server.url)).client()
    expect(await client.all(line, 'PING')).toEqual([expect.stringMatching(/through the proxy/), '+PONG\r\n'])
  },
)

it('shows a write at once on every connection and protocol, without tracking', async () => {
  await server.call('acl', 'setuser', 'untracked', 'on', '>pw', '~*', '+@all', ...NO_TRACKING)
  const front = await proxyFor(server.url, CACHE_ALL)
  const readers = [await front.client('AUTH untracked pw'), await front.client('HELLO 3 AUTH untracked pw')]
  const writer = await front.client('SET k 0')
  const large = 'x'.repeat(2 ** 21)
  for (const [expected, ...lines] of [
    ['1', 'SET k 1'],
    ['2', 'MULTI', 'INCR k', 'EXEC'],
    ['3', ['EVAL', "redis.call('incr', KEYS[1])", '1', 'k']],
    [null, 'FLUSHDB'],
    [large, ['SET', 'k', large]],
  ]) {
    for (const reader of readers) await front.cached(reader, 'GET k')
    await writer.all(...lines)
    for (const reader of readers) expect(await reader.value('GET k')).toBe(expected)
  }
})

describe('when the proxy cannot get another connection', () => {
  async function cutOff() {
    const wire = await forTest(startWire(server.port))
    const front = await proxyFor(`redis://${wire.host}:${wire.port}`, {}, { clock: manualClock() })
    const client = await front.client()
    wire.refuse()
    return client
  }

  it('runs no write in the wrong db behind a failed SELECT', async () => {
    expect(await (await cutOff()).all('SELECT 1', 'SET k 1')).toEqual([
      expect.stringMatching(/^-UPSTREAM_DOWN/),
    ])
    expect(await server.call('exists', 'k')).toBe(0)
  })

  it.each([[[]], [['BLPOP jobs 0']]])('runs no part of a transaction, after %j', async (before) => {
    const replies = await (await cutOff()).all(...before, 'MULTI', 'SET k 1', 'EXEC')
    expect(replies).toHaveLength(before.length + 1)
    expect(await server.call('exists', 'k')).toBe(0)
  })
})

it('ends a connection that changes its db under WATCH, before the next write', async () => {
  const client = await (await proxyFor(server.url)).client('WATCH k')
  expect(await client.all('SELECT 0', 'SELECT 1', 'SET k 1')).toEqual([
    OK,
    expect.stringMatching(/before WATCH/),
  ])
  expect(await server.call('exists', 'k')).toBe(0)
})
