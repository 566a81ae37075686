import { Cluster, Redis } from 'ioredis'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { clientOptions, type Info, RedisNode } from './node.ts'
import { type ConnectOptions, resolveSettings, type Settings } from './settings.ts'
import { clusterShards, type Shard, sentinelShard, standaloneShard } from './topology.ts'
import { type Address, parseRedisUrl, printUrl, type RedisUrl } from './url.ts'

export { type Info, parseInfo, RedisNode } from './node.ts'
export { CONNECT_OPTION_NAMES, type ConnectOptions } from './settings.ts'
export type { Shard, SlotRange } from './topology.ts'

export interface Deployment {
  kind: 'standalone' | 'sentinel' | 'cluster'
  /** Without user and password: safe to print. */
  url: string
  /** In slot order, as they were at `connect`. */
  shards: Shard[]
  /** Both are unknown where INFO is denied. */
  flavour: 'redis' | 'valkey' | undefined
  version: string | undefined
  /** The db that the URL names. */
  db: number | undefined
  /** A client that routes commands to primaries. It reconnects, but never resends an unanswered command. */
  client(): Promise<Redis | Cluster>
  /** Ends every connection that came from this deployment. */
  close(): void
}

/** Finds the servers behind a URL. The address of any node of a cluster means the whole cluster. */
export async function connect(url: string, options: ConnectOptions = {}): Promise<Deployment> {
  const parsed = parseRedisUrl(url)
  const settings = await resolveSettings(parsed, options)
  const watched = parsed.sentinelName && (await sentinelShard(parsed.seeds, parsed.sentinelName, settings))
  const seed = watched ? watched.primary : new RedisNode(parsed.seeds[0] as Address, 'primary', settings)
  try {
    const info = await seed.info()
    if ((info?.redis_mode ?? info?.server_mode) === 'sentinel') {
      const fix = `Write redis+sentinel://${seed.address}/<name of the primary>.`
      throw new HeatsinkError('INVALID_ARGUMENT', `${seed.address} is a Sentinel. ${fix}`)
    }
    if (watched) return deploymentOf('sentinel', [watched], parsed, info, settings)
    const shards = await clusterShards(seed, info, settings)
    if (!shards)
      return deploymentOf('standalone', [standaloneShard(seed, info, settings)], parsed, info, settings)
    seed.close()
    return deploymentOf('cluster', shards, parsed, info, settings)
  } catch (error) {
    seed.close()
    if (error instanceof HeatsinkError) throw error
    throw new HeatsinkError('CONNECT_FAILED', `Cannot inspect ${seed.address}: ${(error as Error).message}`)
  }
}

function deploymentOf(
  kind: Deployment['kind'],
  shards: Shard[],
  url: RedisUrl,
  info: Info | undefined,
  settings: Settings,
): Deployment {
  let client: Redis | Cluster | undefined
  let ready: Promise<unknown> | undefined
  return {
    kind,
    url: printUrl(url),
    shards,
    flavour: info && (info.valkey_version ? 'valkey' : 'redis'),
    version: info?.valkey_version ?? info?.redis_version,
    db: url.db,
    async client() {
      client ??= routedClient(kind, shards, url, settings).on('error', noop)
      ready ??= client.connect().catch((error) => {
        throw new HeatsinkError('CONNECT_FAILED', `Cannot connect to ${printUrl(url)}: ${error.message}`)
      })
      await ready
      return client
    },
    close() {
      client?.disconnect()
      for (const { primary, replicas } of shards) for (const node of [primary, ...replicas]) node.close()
    },
  }
}

const RETRIES = 10
const retryStrategy = (attempt: number) => (attempt <= RETRIES ? attempt * 100 : null)

function routedClient(kind: Deployment['kind'], shards: Shard[], url: RedisUrl, settings: Settings) {
  const options = clientOptions(settings)
  if (kind === 'cluster') {
    const seeds = shards.map(({ primary: { host, port } }) => ({ host, port }))
    return new Cluster(seeds, {
      redisOptions: options,
      lazyConnect: true,
      clusterRetryStrategy: retryStrategy,
      slotsRefreshTimeout: settings.timeoutMs,
      // With a delay, a command whose connection closed is sent again, and may then run twice.
      retryDelayOnFailover: 0,
      dnsLookup: (host, done) => done(null, host),
    })
  }
  const reconnecting = { ...options, retryStrategy, maxRetriesPerRequest: RETRIES }
  if (kind === 'standalone') return new Redis({ ...reconnecting, ...url.seeds[0] })
  return new Redis({
    ...reconnecting,
    sentinels: url.seeds,
    name: url.sentinelName,
    sentinelUsername: settings.sentinelLogin.username,
    sentinelPassword: settings.sentinelLogin.password,
    sentinelTLS: settings.tls,
    enableTLSForSentinelMode: url.tls,
    sentinelRetryStrategy: retryStrategy,
  })
}
