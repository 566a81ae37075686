import { Cluster } from 'ioredis'
import { describe, expect, it } from 'vitest'
import { attachCopies, clusterClient, copiesRule } from '../copies/scene.ts'
import { forTest } from '../faults/scene.ts'
import { forSuite, serverForFile } from '../support/attached.ts'
import { manualClock } from '../support/clock.ts'
import { fillEveryType, SINGLE_KEY_READS } from '../support/reads.ts'
import { startCluster } from '../support/servers.ts'
import { startWire } from '../support/wire.ts'
import { dial, OK, proxyFor } from './support.ts'

const server = await serverForFile()
const ruled = (fields: object) => ({ rules: [{ match: 'k*', ...fields }] })

it('limits a key across connections, and runs none of a refused transaction', async () => {
  const front = await proxyFor(server.url, ruled({ limit: { perSecond: 1 } }), { clock: manualClock() })
  const [a, b] = [await front.client(), await front.client()]
  expect(await a.value('INCR k')).toBe(1)
  expect(await b.all('INCR k', 'INCR other')).toEqual([expect.stringMatching(/^-RATE_LIMITED /), ':1\r\n'])
  expect((await b.all('MULTI', 'INCR other', 'INCR k', 'EXEC'))[3]).toMatch(/^-RATE_LIMITED /)
  expect(await b.value('GET other')).toBe('1')
})

it("keeps a key's commands in order while they wait at a limit", async () => {
  const limit = { perSecond: 50, over: 'wait', maxWait: '1m' }
  const client = await (await proxyFor(server.url, ruled({ limit, pin: true, maxStale: '10s' }))).client()
  const counts = Array.from({ length: 35 }, (_, n) => `${n + 1}`)
  expect(await client.all(...counts.flatMap(() => ['INCR k', 'GET k']))).toEqual(
    counts.flatMap((n) => [`:${n}\r\n`, `$${n.length}\r\n${n}\r\n`]),
  )
})

it('guards a big collection, and unlinks it', async () => {
  await server.call('rpush', 'k', ...Array(20).keys())
  await server.call('config', 'resetstat')
  const client = await (
    await proxyFor(server.url, ruled({ guard: { maxElements: 5, unlink: true } }))
  ).client()
  expect(await client.all('LRANGE k 0 -1', 'LRANGE k 0 0', 'DEL k')).toEqual([
    expect.stringMatching(/^-GUARDED /),
    '*1\r\n$1\r\n0\r\n',
    ':1\r\n',
  ])
  expect(await server.commandCalls()).toMatchObject({ lrange: 1, unlink: 1 })
})

it('serves the last value under staleIfError, unless any client has written since', async () => {
  const wire = await forTest(startWire(server.port))
  const front = await proxyFor(`redis://${wire.host}:${wire.port}`, ruled({ staleIfError: '1h', pin: true }))
  const [reader, writer] = [await front.client(), await front.client('HELLO 3', 'MSET k1 old k2 old')]
  for (let round = 0; round < 5; round++) await reader.all('GET k1', 'GET k2')
  await writer.ask('SET k2 new')
  wire.refuse()
  wire.cut()
  expect(await reader.value('GET k1')).toBe('old')
  for (const line of ['GET k2', 'GET other'])
    expect(await reader.ask(line)).toMatch(/^-(UPSTREAM_DOWN|OUTCOME_UNKNOWN)/)
})

it('refuses a rule that needs a dedicated Redis', async () => {
  await expect(proxyFor(server.url, ruled({ livesOn: 'big' }))).rejects.toThrow(/second proxy/)
})

describe('copies', () => {
  const cluster = forSuite(async () => {
    const started = await startCluster({ primaries: 2 })
    const redis = new Cluster(started.seeds)
    const call = (name, ...args) =>
      name === 'mset' ? redis.set(args[0], args[1]) : redis.call(name, ...args)
    await fillEveryType({ call })
    redis.disconnect()
    return started
  })
  const policy = { rules: [copiesRule({ copies: 2 })] }

  it.each([2, 3])(
    'give RESP%i the bytes of the original, and the same to an attached client',
    async (protocol) => {
      const front = await proxyFor(cluster.current.nodes[0].url, policy)
      const client = await front.client(`HELLO ${protocol}`)
      const options = { redisOptions: { protocol } }
      const [bare, redis] = await Promise.all(
        [0, 1].map(() => clusterClient(Cluster, cluster.current, options)),
      )
      const app = attachCopies(redis, policy)
      const shaped = SINGLE_KEY_READS.filter((read) =>
        /^(get |type|hgetall hash|smembers|zm?score|hmget)|WITHSCORES/.test(read),
      )
      for (const [index, read] of shaped.entries()) {
        const [name, ...args] = read.split(' ')
        const original = await dial(await cluster.current.primaryOf(args[0]))
        const [, expected] = await original.all(`HELLO ${protocol}`, read)
        const checks = [
          async () =>
            expect(await app.copied(() => redis[name](...args)), read).toEqual(await bare[name](...args)),
          async () => expect(await front.copied(client, read), read).toBe(expected),
        ]
        // Whichever comes first makes the copy.
        for (const check of index % 2 === 0 || name === 'zrange' ? checks : checks.reverse()) await check()
      }
    },
  )

  it('are not read after a write on another protocol', async () => {
    const front = await proxyFor(cluster.current.nodes[0].url, policy)
    const [reader, writer] = [await front.client(), await front.client('HELLO 3', 'SET own old')]
    await front.copied(reader, 'GET own')
    expect(await writer.ask('SET own new')).toBe(OK)
    for (let n = 0; n < 50; n++) expect(await reader.value('GET own')).toBe('new')
  })
})
