import { beforeEach, describe, expect, test } from 'vitest'
import { SHAREABLE_READS } from '../../src/redis/commands.ts'
import {
  CACHE_ALL,
  connect,
  opener,
  SHARE_ALL,
  sentDuring,
  serverForFile,
  times,
} from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { cacheableReads, fillEveryType, MULTI_KEY_READS, SINGLE_KEY_READS } from '../support/reads.ts'

const server = await serverForFile()
beforeEach(() => fillEveryType(server))

const [ioredis6] = clients
const setups = [
  ...clients,
  ...clients.map((c) => ({
    ...c,
    name: `${c.name}, autopipelined`,
    options: { enableAutoPipelining: true },
  })),
  { ...ioredis6, name: 'ioredis 6, RESP2', options: { protocol: 2 } },
  { ...ioredis6, name: 'ioredis 6, RESP3 replies', options: { replyMapping: 'resp3' } },
  { ...ioredis6, name: 'ioredis 6, string numbers', options: { stringNumbers: true } },
]

function* callsOf(lines, { major, options }) {
  for (const line of lines) {
    const [name, ...args] = line.split(' ')
    const upper = name.toUpperCase()
    yield { name, what: line, on: (redis) => redis[name](...args) }
    yield { name, what: `Buffer ${line}`, on: (redis) => redis[`${name}Buffer`](...args) }
    yield { name, what: `call ${line}`, on: (redis) => redis.call(upper, args) }
    // A bare ioredis 5 loses the command's name when it autopipelines callBuffer.
    if (major === 5 && options?.enableAutoPipelining) continue
    yield { name, what: `callBuffer ${line}`, on: (redis) => redis.callBuffer(name, ...args) }
  }
}

/** Changes everything in a reply that a caller could change. */
function spoil(reply) {
  if (reply instanceof Buffer) reply.fill(0)
  else if (reply && typeof reply === 'object') {
    for (const item of Object.values(reply)) spoil(item)
    reply[0] = 'spoiled'
  }
}

test('these tests name every read that may be shared', () => {
  const named = new Set([...SINGLE_KEY_READS, ...MULTI_KEY_READS].map((line) => line.split(' ')[0]))
  expect(named).toEqual(new Set(SHAREABLE_READS))
})

describe.each(setups)('$name', (setup) => {
  const { Redis, options } = setup
  const open = opener(Redis, server)

  test('each read is shared, and every caller gets a reply of its own, equal to the bare one', async () => {
    const bare = await connect(Redis, server, options)
    const { redis } = await open(SHARE_ALL, options)
    for (const { name, what, on } of callsOf([...SINGLE_KEY_READS, ...MULTI_KEY_READS], setup)) {
      const expected = await on(bare)
      const sent = await sentDuring(server, async () => {
        for (const reply of await times(8, () => on(redis))) {
          expect(reply, what).toStrictEqual(expected)
          spoil(reply)
        }
      })
      expect(sent[name], what).toBeLessThanOrEqual(2)
    }
  })

  test('each read of one key is cached, and a caller cannot change the cached reply', async () => {
    const bare = await connect(Redis, server, options)
    const { redis, cached } = await open(CACHE_ALL, options)
    const lines = await cacheableReads(server)
    for (const { what, on } of callsOf(lines, setup)) {
      const expected = await on(bare)
      await cached(() => on(redis))
      const sent = await sentDuring(server, async () => {
        for (let hit = 0; hit < 5; hit++) {
          const reply = await on(redis)
          expect(reply, what).toStrictEqual(expected)
          spoil(reply)
        }
      })
      expect(sent, what).toEqual({})
    }
  })
})
