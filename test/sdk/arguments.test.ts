import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import {
  attachForTest,
  CACHE_ALL,
  connect,
  opener,
  ready,
  serverForFile,
  times,
} from '../support/attached.ts'
import { clients, valkeyClient } from '../support/clients.ts'
import { tempFolder } from '../support/folders.ts'
import { fillEveryType } from '../support/reads.ts'
import { startRedis } from '../support/servers.ts'

const server = await serverForFile()
const outcome = (reply) => reply.catch(({ name, message }) => ({ name, message }))

const CALLS = [
  ['get'],
  ['get', undefined],
  ['get', null],
  ['get', ''],
  ['get', 7],
  ['get', 7n],
  ['get', ['str']],
  ['get', []],
  ['get', 'str', 'extra'],
  ['get', 'str', undefined],
  ['get', { toString: () => 'str' }],
  ['get', new Uint8Array([55])],
  ['get', 'lone\ud800'],
  ['get', 'x'.repeat(5000)],
  ['mget'],
  ['mget', ['str'], 'str2', [7]],
  ['mget', 'str', 'hash', null],
  ['mget', [['str', 'str2']]],
  ['exists', 'str', 'str'],
  ['hget', 'hash'],
  ['hget', 'hash', 'a b'],
  ['hget', 'hash', Buffer.from('a')],
  ['hmget', 'hash', ['a', 'b']],
  ['hmget', 'hash', 'a b'],
  ['lrange', 'list', 0.5, 1],
  ['zcount', 'zset', Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY],
  ['call', 'get', ['str']],
  ['call', 'GeT', 'str'],
]

describe.each([...clients, valkeyClient])('$name', ({ Redis }) => {
  test.each([{}, { keyPrefix: 'app:' }, { enableAutoPipelining: true }])(
    'unusual and wrong arguments end as on the bare client, with %o',
    async (options) => {
      const bare = await connect(Redis, server, options)
      await fillEveryType({ call: (name, ...args) => bare[name](...args) })
      await bare.mset('', 'empty', 7, 'seven', 'lone\ufffd', 'replaced')
      const { redis, sink } = await opener(Redis, server)(CACHE_ALL, options)
      await sink.warm(['str'])
      for (const [index, [name, ...args]] of CALLS.entries()) {
        const expected = await outcome(bare[name](...args))
        for (let round = 0; round < 5; round++) {
          const replies = await times(3, () => outcome(redis[name](...args)))
          expect(replies, `call ${index}`).toEqual(Array(3).fill(expected))
        }
      }
    },
  )

  test('an argument transformer that is set after attach applies to hot keys', async () => {
    const { redis } = await opener(Redis, server)(CACHE_ALL)
    await fillEveryType(server)
    Redis.Command.setArgumentTransformer('get', ([key]) => [`${key}2`])
    onTestFinished(() => void delete Redis.Command._transformer.argument.get)
    expect(await times(5, () => redis.get('str'))).toEqual(Array(5).fill('other'))
  })

  test('a client on a Unix socket is tracked through it', async () => {
    const path = join(tempFolder(), 'redis.sock')
    const local = await startRedis({ args: ['--unixsocket', path] })
    onTestFinished(() => local.stop())
    const { redis, sink, cached } = attachForTest(await ready(new Redis(path)), CACHE_ALL)
    await cached(() => redis.get('k'))
    expect(sink.stats().tracking.nodes).toEqual([{ node: path, state: 'active' }])
  })
})
