import type { Cluster, Redis } from 'ioredis'
import type { attach } from 'redis-heatsink'

export interface Endpoint {
  cluster: boolean
  seeds: { host: string; port: number }[]
}

export interface ClientOptions {
  contender: Contender
  endpoint: Endpoint
  /** Whether `get` answers with Buffers. */
  buffers?: boolean
}

/** Each method returns the library's own promise, so that no contender pays for an extra await. */
export interface Client {
  get(key: string): Promise<unknown>
  set(key: string, value: string): Promise<unknown>
  /** For keys that an application would keep out of its memory tier, where it has to choose. */
  coldGet(key: string): Promise<unknown>
  coldSet(key: string, value: string): Promise<unknown>
  hgetall(key: string): Promise<unknown>
  zrange(key: string): Promise<unknown>
  mget(keys: string[]): Promise<unknown>
  pipeline(keys: string[]): Promise<unknown>
  /** Set where a read may miss a write that was made before it but not awaited. */
  lagsOwnWrites?: boolean
  ioredis?: Redis | Cluster
  nodeRedis?: Parameters<typeof attach>[0]
  sink?: Sink
}

export type Sink = ReturnType<typeof attach>
type Connect = (options: ClientOptions) => Promise<Client>

// Libraries are imported on demand, so that a process holds only its own contender's code.
export async function connectIoredis({ cluster, seeds }: Endpoint, enableAutoPipelining = false) {
  const { Cluster, Redis } = await import('ioredis')
  const [seed] = seeds
  if (!seed) throw new Error('The endpoint names no server')
  const options = { enableAutoPipelining, lazyConnect: true }
  const redis = cluster ? new Cluster(seeds, options) : new Redis(seed.port, seed.host, options)
  await redis.connect()
  return redis
}

function ioredis(autopipelined: boolean): Connect {
  return async ({ endpoint, buffers }) => {
    const redis = await connectIoredis(endpoint, autopipelined)
    return {
      get: buffers ? (key) => redis.getBuffer(key) : (key) => redis.get(key),
      set: (key, value) => redis.set(key, value),
      coldGet: (key) => redis.get(key),
      coldSet: (key, value) => redis.set(key, value),
      hgetall: (key) => redis.hgetall(key),
      zrange: (key) => redis.zrange(key, '0', '-1'),
      mget: (keys) => redis.mget(keys),
      pipeline(keys) {
        const pipeline = redis.pipeline()
        for (const key of keys) pipeline.get(key)
        return pipeline.exec()
      },
      ioredis: redis,
    }
  }
}

function heatsink(connect: Connect, maxStale?: '1s'): Connect {
  return async (options) => {
    const { attach } = await import('redis-heatsink')
    const client = await connect(options)
    const redis = client.nodeRedis ?? (client.ioredis as Redis | Cluster)
    const sink = maxStale ? attach(redis, { rules: [{ match: 'product:*', maxStale }] }) : attach(redis)
    return { ...client, sink }
  }
}

function nodeRedis(cached: boolean): Connect {
  return async ({ endpoint: { cluster, seeds }, buffers }) => {
    const { createClient, createCluster, RESP_TYPES } = await import('redis')
    const options = {
      RESP: 3 as const,
      // Its cache serves only the type mapping that the client was created with.
      commandOptions: {
        timeout: undefined,
        ...(buffers && { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } }),
      },
      ...(cached && {
        clientSideCache: { maxEntries: 10_000, evictPolicy: 'FIFO' as const, recordStats: false },
      }),
    }
    const redis = cluster
      ? createCluster({ ...options, rootNodes: seeds.map((socket) => ({ socket })) })
      : createClient({ ...options, socket: seeds[0] })
    await redis.connect()
    const uncached = redis.withCommandOptions({ ...options.commandOptions, cache: false })
    return {
      get: (key) => redis.get(key),
      set: (key, value) => redis.set(key, value),
      coldGet: cached ? (key) => uncached.get(key) : (key) => redis.get(key),
      coldSet: (key, value) => redis.set(key, value),
      hgetall: (key) => redis.hGetAll(key),
      zrange: (key) => redis.zRange(key, 0, -1),
      mget: (keys) => redis.mGet(keys),
      // Calls made in one tick are its ordinary pipeline, and the only kind that its cache serves.
      pipeline: (keys) => Promise.all(keys.map((key) => redis.get(key))),
      lagsOwnWrites: cached,
      nodeRedis: redis,
    }
  }
}

const layeredLoader: Connect = async (options) => {
  const { Loader, RedisCache } = await import('layered-loader')
  const client = await ioredis(true)(options)
  const loader = new Loader<string>({
    inMemoryCache: { ttlInMsecs: 1000, maxItems: 10_000 },
    // Its types name its own copy of ioredis.
    asyncCache: new RedisCache<string>(client.ioredis as never, {
      prefix: '',
      separator: '',
      ttlInMsecs: undefined,
    }),
  })
  return {
    ...client,
    get: (key) => loader.get(key),
    set: (key, value) => loader.forceSetValue(key, value),
    lagsOwnWrites: true,
  }
}

export const contenders = {
  ioredis: { label: 'ioredis', connect: ioredis(false) },
  autopipelined: { label: 'ioredis, autopipelined', connect: ioredis(true) },
  nodeRedis: { label: 'node-redis', connect: nodeRedis(false) },
  nodeRedisCache: { label: 'node-redis, client-side cache', connect: nodeRedis(true) },
  layeredLoader: { label: 'layered-loader', connect: layeredLoader },
  noRule: { label: 'Heatsink, no rule', connect: heatsink(ioredis(false)) },
  maxStale: { label: 'Heatsink, `maxStale: 1s`', connect: heatsink(ioredis(false), '1s') },
  noRuleAutopipelined: { label: 'Heatsink, no rule, autopipelined', connect: heatsink(ioredis(true)) },
  maxStaleAutopipelined: {
    label: 'Heatsink, `maxStale: 1s`, autopipelined',
    connect: heatsink(ioredis(true), '1s'),
  },
  noRuleNodeRedis: { label: 'Heatsink, no rule, node-redis', connect: heatsink(nodeRedis(false)) },
  maxStaleNodeRedis: {
    label: 'Heatsink, `maxStale: 1s`, node-redis',
    connect: heatsink(nodeRedis(false), '1s'),
  },
}

export type Contender =
  | 'ioredis'
  | 'autopipelined'
  | 'nodeRedis'
  | 'nodeRedisCache'
  | 'layeredLoader'
  | 'noRule'
  | 'maxStale'
  | 'noRuleAutopipelined'
  | 'maxStaleAutopipelined'
  | 'noRuleNodeRedis'
  | 'maxStaleNodeRedis'

export const USUAL_CONTENDERS: Contender[] = [
  'ioredis',
  'autopipelined',
  'nodeRedis',
  'nodeRedisCache',
  'layeredLoader',
  'noRule',
  'maxStale',
]

export const connect: Connect = (options) => contenders[options.contender].connect(options)

export function sinkOf({ sink }: Client): Sink {
  if (!sink) throw new Error('This job needs a contender with Heatsink attached')
  return sink
}
