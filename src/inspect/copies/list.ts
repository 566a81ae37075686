import { HeatsinkError } from '../../base/errors.ts'
import { type Question, scopeOf, type Viewer, viewerOf } from '../../engine/copies/identity.ts'
import { storedName } from '../../engine/copies/layout.ts'
import { isDenied } from '../../redis/errors.ts'
import { type Key, parseKey, printKey, toArgument } from '../../redis/key.ts'
import { type ConnectOptions, connect, type Deployment } from '../connect/connect.ts'
import { primariesIn, shardOf } from './place.ts'

export interface CopyInfo {
  node: string
  /** The name of the hash that holds it. */
  name: string
  /** The ACL user whose reads it serves. */
  user: string
  /** Its own token, which changes whenever it is made anew. */
  version: string
  /** Since it was reserved. Every reply in it was read from the original after that. */
  ageMs: number
  expiresInMs: number
  /** The distinct reads that it holds or that are being filled. */
  replies: number
  bytes: number
}

export interface CopyList {
  key: string
  /** Where the original lives. */
  node: string
  copies: CopyInfo[]
}

export interface ListOptions extends ConnectOptions {
  /** The URL of the dedicated Redis that holds the copies. */
  on?: string
  /** Default: every user, or where they may not be listed, the one that connects. */
  user?: string
}

const FIELDS = ['version', 'born', 'expires', 'replies', 'bytes']

/** Finds a key's copies by their names, so it scans nothing and reads no value. */
export async function listCopies(url: string, printed: string, options: ListOptions = {}): Promise<CopyList> {
  const { on, user, ...connection } = options
  const key = parseKey(printed)
  const deployment = await connect(url, connection)
  let site = deployment
  try {
    const { primary } = shardOf(deployment, key)
    const redis = await primary.connection()
    const ask: Question = (name, ...args) => redis.call(name, ...args)
    const viewer = await viewerOf(ask, on !== undefined)
    const users = user === undefined ? await ask('acl', 'users').catch(() => [viewer.user]) : [user]
    if (on !== undefined) site = await connect(on, connection)
    const copies: CopyInfo[] = []
    for (const each of users as string[])
      copies.push(...(await copiesOf(site, key, { ...viewer, user: each })))
    return { key: printKey(key), node: primary.address, copies }
  } catch (error) {
    if (!isDenied(error)) throw error
    const fix = 'Allow +client|info +info +time +hmget and ~heatsink:copy:* for this user.'
    throw new HeatsinkError('DENIED', `Redis refused to show the copies. ${fix}`)
  } finally {
    deployment.close()
    site.close()
  }
}

async function copiesOf(site: Deployment, key: Key, viewer: Viewer): Promise<CopyInfo[]> {
  const found = await Promise.all(
    primariesIn(site).map(async ({ node, tag }): Promise<CopyInfo[]> => {
      const name = storedName('copy', tag, scopeOf(viewer), key)
      const redis = await shardOf(site, tag).primary.connection()
      const [version, ...numbers] = await redis.hmget(toArgument(name), ...FIELDS)
      if (!version) return []
      const [born = 0, expires = 0, replies = 0, bytes = 0] = numbers.map(Number)
      const [seconds, microseconds] = await redis.time()
      const now = Number(seconds) * 1e6 + Number(microseconds)
      const ageMs = Math.round((now - born) / 1000)
      const expiresInMs = Math.max(Math.round((expires - now) / 1000), 0)
      return [{ node, name: printKey(name), user: viewer.user, version, ageMs, expiresInMs, replies, bytes }]
    }),
  )
  return found.flat()
}
