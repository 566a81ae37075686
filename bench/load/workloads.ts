import type { Cluster, Redis } from 'ioredis'
import type { Client } from './contenders.ts'
import { HOT_KEY, uniformKey, valueFor } from './data.ts'
import type { Workload } from './drivers.ts'
import { seededRandom } from './numbers.ts'

/** Stores its keys through `setup`, a connection that the contender does not see. */
type Prepare = (client: Client, setup: Redis | Cluster) => Promise<Workload>

const CALLS_PER_WRITE = 20
const numbered = (prefix: string, count: number): string[] =>
  Array.from({ length: count }, (_, n) => prefix + n)
const sameJson = (expected: unknown) => {
  const json = JSON.stringify(expected)
  return (reply: unknown) => JSON.stringify(reply) === json
}

export async function store(setup: Redis | Cluster, keys: string[]): Promise<string[]> {
  await Promise.all(keys.map((key) => setup.set(key, valueFor(key))))
  return keys.map((key) => valueFor(key))
}

function oneKey(key: string, bytes?: number): Prepare {
  return async (client, setup) => {
    const value = valueFor(key, bytes)
    await setup.set(key, value)
    return { call: () => client.get(key), isRight: (reply) => reply === value }
  }
}

function keysInTurn(count: number): Prepare {
  return async (client, setup) => {
    const keys = numbered('product:many:', count)
    const values = await store(setup, keys)
    return {
      call: (index) => client.get(keys[index % count] as string),
      isRight: (reply, index) => reply === values[index % count],
    }
  }
}

/** GETs of keys that `pick` chooses and that already hold their values. */
export function pickedKeys(get: Client['get'], pick: () => string): Workload {
  // Longer than any stretch of calls that can overtake one reply, as most of them need a round trip.
  const recent = new Array<string>(2 ** 16).fill('')
  return {
    call(index) {
      const key = pick()
      recent[index % recent.length] = key
      return get(key)
    },
    isRight: (reply, index) => reply === valueFor(recent[index % recent.length] as string),
  }
}

export const workloads = {
  get: oneKey(HOT_KEY),
  bigValue: oneKey('product:big', 2 * 2 ** 20),
  thousandKeys: keysInTurn(1000),

  async uniform(client) {
    const random = seededRandom()
    return pickedKeys(client.get, () => uniformKey(random))
  },

  async buffer(client, setup) {
    const value = Buffer.from(valueFor(HOT_KEY))
    await setup.set(HOT_KEY, value)
    return {
      call: () => client.get(HOT_KEY),
      isRight: (reply) => Buffer.isBuffer(reply) && value.equals(reply),
    }
  },

  async hgetall(client, setup) {
    const hash = Object.fromEntries(numbered('field', 20).map((field) => [field, valueFor(field, 50)]))
    await setup.hset('product:hash', hash)
    return { call: () => client.hgetall('product:hash'), isRight: sameJson(hash) }
  },

  async zrange(client, setup) {
    const members = numbered('member', 50).map((member) => valueFor(member, 20))
    await setup.zadd('product:ranking', ...members.flatMap((member, score) => [score, member]))
    return { call: () => client.zrange('product:ranking'), isRight: sameJson(members) }
  },

  async mget(client, setup) {
    const keys = numbered('product:many:', 10)
    return { call: () => client.mget(keys), isRight: sameJson(await store(setup, keys)) }
  },

  async pipeline(client, setup) {
    const keys = numbered('product:many:', 10)
    const values = await store(setup, keys)
    const replies = client.ioredis ? values.map((value) => [null, value]) : values
    return { call: () => client.pipeline(keys), isRight: sameJson(replies) }
  },

  /** A value names the call that wrote it, so a read shows whether it saw the write before it. */
  async writes(client, setup) {
    const key = `product:written:${process.pid}`
    await setup.set(key, valueFor('0:'))
    return {
      call: (index) => (index % CALLS_PER_WRITE ? client.get(key) : client.set(key, valueFor(`${index}:`))),
      isRight(reply, index) {
        const sinceWrite = index % CALLS_PER_WRITE
        // layered-loader's write has no reply.
        if (sinceWrite === 0) return reply === 'OK' || reply === undefined
        const writer = Number.parseInt(String(reply), 10)
        return reply === valueFor(`${writer}:`) && (client.lagsOwnWrites || writer >= index - sinceWrite)
      },
    }
  },
} satisfies Record<string, Prepare>
