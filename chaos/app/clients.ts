import { Cluster, Redis } from 'ioredis'
import { noop } from '../../src/base/noop.ts'
import { HOST } from '../../src/demo/servers/ports.ts'
import type { RedisClient } from '../../src/index.ts'
import type { Library } from './plan.ts'

type Text = Promise<string | null>

/** The commands of the load, called by each library's own methods. */
export interface Commands {
  get(key: string): Text
  mget(keys: string[]): Promise<(string | null)[]>
  hget(key: string, field: string): Text
  hgetall(key: string): Promise<Record<string, string>>
  incrby(key: string, by: number): Promise<number>
  hincrby(key: string, field: string, by: number): Promise<number>
  setUntil(key: string, value: string, epochMs: number): Promise<unknown>
  eval(script: string, key: string): Promise<unknown>
}

export interface Connection {
  client: RedisClient
  commands: Commands
  close(): void
}

const RECONNECT_MS = 100

function commandsOf(redis: Redis | Cluster): Commands {
  return {
    get: (key) => redis.get(key),
    mget: (keys) => redis.mget(keys),
    hget: (key, field) => redis.hget(key, field),
    hgetall: (key) => redis.hgetall(key),
    incrby: (key, by) => redis.incrby(key, by),
    hincrby: (key, field, by) => redis.hincrby(key, field, by),
    setUntil: (key, value, epochMs) => redis.set(key, value, 'PXAT', epochMs),
    eval: (script, key) => redis.eval(script, 1, key),
  }
}

function connectionOf(redis: Redis | Cluster): Connection {
  // Each error also fails the calls that met it.
  redis.on('error', noop)
  return { client: redis, commands: commandsOf(redis), close: () => redis.disconnect() }
}

/** It never sends a command twice, so a command that ran twice was repeated by the server in front of Redis. */
export function connectPlainly(port: number): Connection {
  const once = { autoResendUnfulfilledCommands: false, maxRetriesPerRequest: 0 }
  return connectionOf(new Redis({ host: HOST, port, retryStrategy: () => RECONNECT_MS, ...once }))
}

/** Each process loads its own library only. Their types differ in name, not in what is used here. */
export async function connectToCluster(
  library: Library,
  relays: Record<number, number>,
): Promise<Connection> {
  const routes = Object.entries(relays).map(
    ([node, port]) => [`${HOST}:${node}`, { host: HOST, port }] as const,
  )
  const seeds = routes.map(([, relay]) => relay)
  const natMap = Object.fromEntries(routes)
  if (library === 'ioredis 6') return connectionOf(new Cluster(seeds, { natMap }))
  if (library === 'ioredis 5' || library === 'iovalkey') {
    const loaded = await (library === 'iovalkey' ? import('iovalkey') : import('ioredis5'))
    const options = { natMap, enableAutoPipelining: library === 'ioredis 5' }
    return connectionOf(new (loaded.Cluster as unknown as typeof Cluster)(seeds, options))
  }
  const loaded = await (library === 'node-redis 6' ? import('redis') : import('redis5'))
  const client = (loaded as unknown as typeof import('redis')).createCluster({
    rootNodes: seeds.map((socket) => ({ socket })),
    nodeAddressMap: natMap,
    defaults: { socket: { reconnectStrategy: RECONNECT_MS } },
  })
  await client.on('error', noop).connect()
  const commands: Commands = {
    get: (key) => client.get(key),
    mget: (keys) => client.mGet(keys),
    hget: (key, field) => client.hGet(key, field),
    hgetall: (key) => client.hGetAll(key),
    incrby: (key, by) => client.incrBy(key, by),
    hincrby: (key, field, by) => client.hIncrBy(key, field, by),
    setUntil: (key, text, value) => client.set(key, text, { expiration: { type: 'PXAT', value } }),
    eval: (script, key) => client.eval(script, { keys: [key] }),
  }
  return { client, commands, close: () => client.destroy() }
}
