import { HeatsinkError } from '../base/errors.ts'
import type { Adapter } from './adapter.ts'
import { ioredisAdapter } from './ioredis/adapter.ts'
import { isIoredis } from './ioredis/types.ts'
import { nodeRedisAdapter } from './node-redis/adapter.ts'

/** A client or cluster of ioredis 5 or 6 or of iovalkey, or a client, pool, cluster or Sentinel of node-redis 5 or 6. */
export interface RedisClient {
  sendCommand(...args: never[]): unknown
}

const SUPPORTED =
  'attach() takes a Redis or a Cluster of ioredis 5 or 6 or of iovalkey, or what createClient, ' +
  'createClientPool, createCluster or createSentinel of node-redis 5 or 6 returns'

export function adapterFor(client: unknown): Adapter {
  const adapter = isIoredis(client) ? ioredisAdapter(client) : nodeRedisAdapter(client)
  if (adapter) return adapter
  throw new HeatsinkError('UNSUPPORTED_CLIENT', `${SUPPORTED}. ${adviceOn(client)}`)
}

/** Looks like a client, as against a record of clients. */
export function isClient(value: unknown): boolean {
  return typeof (value as Partial<RedisClient> | null | undefined)?.sendCommand === 'function'
}

function adviceOn(client: unknown): string {
  const has = (name: string): boolean => typeof Object(client)[name] === 'function'
  if (has('then')) return 'This is a promise; await it first'
  if (typeof client !== 'object' || client === null) return 'Create the client first, and pass that'
  if (has('release') && has('_execute')) return 'This is a lease; attach the Sentinel client that gave it'
  if (client.constructor?.name === 'RedisLegacyClient')
    return 'This is the legacy() view of a client; attach the client itself, which covers the view'
  return 'Any other client can connect through `heatsink proxy`'
}
