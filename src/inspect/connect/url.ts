import { HeatsinkError } from '../../base/errors.ts'

export interface Address {
  host: string
  port: number
}

export interface RedisUrl {
  tls: boolean
  /** One server, or the Sentinels. */
  seeds: Address[]
  /** The name under which Sentinel knows the primary. */
  sentinelName?: string
  db?: number
  username?: string
  password?: string
}

const SHAPE = /^(rediss?)(\+sentinel)?:\/\/(?:(.*)@)?([^/@?#]*)(?:\/([^@?#]*))?([?#].*)?$/is
const HOST = /^(?:\[([0-9a-f:.]+)\]|([\p{L}\p{N}_.-]+))(?::(\d{1,5}))?$/iu
const FORMS = 'redis://host:port, rediss://host:port or redis+sentinel://host:port,host:port/name'

export const printAddress = ({ host, port }: Address) => `${host.includes(':') ? `[${host}]` : host}:${port}`

/** Whether an argument was meant as a URL, as against a file name. */
export const looksLikeUrl = (text: string) => /^\s*[a-z][a-z0-9+.-]+:\/\//i.test(text)

// No message quotes the URL or a part of it: in a malformed one, any part may be the password.
function refuse(problem: string): never {
  throw new HeatsinkError('INVALID_ARGUMENT', `The Redis URL ${problem}. Write ${FORMS}.`)
}

/** Node's URL cannot hold several hosts, and its errors carry the whole input. */
export function parseRedisUrl(text: string): RedisUrl {
  if (typeof text !== 'string' || !text.trim()) refuse('is empty')
  const [, scheme, sentinel, userInfo, hosts, path = '', query] = SHAPE.exec(text.trim()) ?? []
  if (!scheme) refuse('is not in a known form')
  if (query) refuse('takes nothing after "?" or "#"')
  if (!hosts) refuse('names no host')
  const seeds = hosts.split(',').map((host) => parseAddress(host, sentinel ? 26379 : 6379))
  if (!sentinel && seeds.length > 1) refuse('names several hosts, and one node of a cluster is enough')

  const parts = path.split('/').filter(Boolean)
  const sentinelName = sentinel && decode(parts.shift() ?? refuse('lacks the name of the primary'))
  const [db] = parts
  if (parts.length > 1 || (db && !/^\d{1,9}$/.test(db))) refuse('may end only in the number of a db')
  const [, username, password] = /^([^:]*)(?::(.*))?$/s.exec(userInfo ?? '') ?? []
  return {
    tls: scheme.length === 'rediss'.length,
    seeds,
    sentinelName,
    db: db ? Number(db) : undefined,
    // As in redis-cli, a lone word before the "@" is the password.
    username: password === undefined ? undefined : decode(username ?? '') || undefined,
    password: decode(password ?? username ?? '') || undefined,
  }
}

/** The URL without its user and password: safe to print, and to paste into a command. */
export function printUrl({ tls, seeds, sentinelName, db }: RedisUrl): string {
  const scheme = `${tls ? 'rediss' : 'redis'}${sentinelName ? '+sentinel' : ''}`
  const path = [sentinelName && encodeURIComponent(sentinelName), db].filter((part) => part !== undefined)
  return [`${scheme}://${seeds.map(printAddress).join(',')}`, ...path].join('/')
}

function parseAddress(text: string, usualPort: number): Address {
  const [, ipv6, name, digits] = HOST.exec(text) ?? []
  const port = digits ? Number(digits) : usualPort
  if (port < 1 || port > 65535) refuse('has a port outside 1 to 65535')
  return { host: ipv6 ?? name ?? refuse('has a malformed host or port'), port }
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    return refuse('has a "%" that starts no escape (the character itself is %25)')
  }
}
