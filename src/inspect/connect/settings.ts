import { readFile } from 'node:fs/promises'
import { isIP } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import { HeatsinkError } from '../../base/errors.ts'
import { secretFromEnv } from '../../base/secret.ts'
import { type Duration, parseDuration } from '../../policy/units.ts'
import type { RedisUrl } from './url.ts'

/** The command line's connection options have the same names. */
export interface ConnectOptions {
  /** Wins over the URL, which wins over HEATSINK_REDIS_USERNAME. */
  username?: string
  /** Wins over the URL, which wins over HEATSINK_REDIS_PASSWORD. */
  password?: string
  /** For the Sentinels themselves, as are HEATSINK_SENTINEL_USERNAME and HEATSINK_SENTINEL_PASSWORD. */
  sentinelUsername?: string
  sentinelPassword?: string
  /** Paths of PEM files. */
  tlsCa?: string
  tlsCert?: string
  tlsKey?: string
  /** The same as PEM text, where no file may be read. */
  tlsPem?: { ca?: string; cert?: string; key?: string }
  /** The name that the servers' certificates must carry, where that is not their address. */
  tlsServername?: string
  /** How long to wait for a connection or a reply. The default is 10s. */
  timeout?: Duration
  /** The default is `process.env`. */
  env?: Record<string, string | undefined>
}

const NAMES: Record<keyof ConnectOptions, true> = {
  username: true,
  password: true,
  sentinelUsername: true,
  sentinelPassword: true,
  tlsCa: true,
  tlsCert: true,
  tlsKey: true,
  tlsPem: true,
  tlsServername: true,
  timeout: true,
  env: true,
}

/** For a call that takes these among its own options, and refuses unknown ones. */
export const CONNECT_OPTION_NAMES = Object.keys(NAMES)

export interface Login {
  username?: string
  password?: string
}

export interface Settings {
  login: Login
  sentinelLogin: Login
  tls?: ConnectionOptions
  timeoutMs: number
  db: number
}

export async function resolveSettings(url: RedisUrl, options: ConnectOptions): Promise<Settings> {
  const { env = process.env, timeout = '10s' } = options
  const timeoutMs = Math.ceil(parseDuration(timeout) ?? 0)
  if (timeoutMs < 1 || timeoutMs > 3.6e6) {
    throw new HeatsinkError('INVALID_ARGUMENT', 'timeout must be from 1ms to 1h with its unit, such as 10s.')
  }
  return {
    login: {
      username: options.username || url.username || env.HEATSINK_REDIS_USERNAME || undefined,
      password: options.password || url.password || secretFromEnv('HEATSINK_REDIS_PASSWORD', env),
    },
    sentinelLogin: {
      username: options.sentinelUsername || env.HEATSINK_SENTINEL_USERNAME || undefined,
      password: options.sentinelPassword || secretFromEnv('HEATSINK_SENTINEL_PASSWORD', env),
    },
    tls: await resolveTls(url, options),
    timeoutMs,
    db: url.db ?? 0,
  }
}

async function resolveTls(url: RedisUrl, options: ConnectOptions): Promise<ConnectionOptions | undefined> {
  const { tlsCa, tlsCert, tlsKey, tlsPem = {}, tlsServername } = options
  if (!url.tls) {
    if (!(tlsCa || tlsCert || tlsKey || tlsPem.ca || tlsPem.cert || tlsPem.key || tlsServername))
      return undefined
    throw new HeatsinkError('INVALID_ARGUMENT', 'TLS options need a URL that starts with rediss.')
  }
  if (!(tlsCert || tlsPem.cert) !== !(tlsKey || tlsPem.key)) {
    throw new HeatsinkError('INVALID_ARGUMENT', 'A client certificate needs both --tls-cert and --tls-key.')
  }
  const [ca = tlsPem.ca, cert = tlsPem.cert, key = tlsPem.key] = await Promise.all(
    [tlsCa, tlsCert, tlsKey].map(readPem),
  )
  // Nodes often announce bare addresses, while their certificate carries the name that the user gave.
  const named = url.seeds.map(({ host }) => host).find((host) => !isIP(host))
  return { ca, cert, key, servername: tlsServername ?? (url.sentinelName ? undefined : named) }
}

export async function readPem(path: string | undefined): Promise<string | undefined> {
  if (!path) return undefined
  // The contents of a private key, given in place of its path, must not reach an error.
  if (path.includes('-----BEGIN')) {
    throw new HeatsinkError('INVALID_ARGUMENT', 'TLS options take the path of a PEM file, not its contents.')
  }
  const bytes = await readFile(path).catch((error) => {
    throw new HeatsinkError('BAD_FILE', `Cannot read ${path} (${error.code}).`)
  })
  const text = new TextDecoder().decode(bytes)
  if (text.includes('-----BEGIN')) return text
  throw new HeatsinkError('BAD_FILE', `${path} is not a PEM file in UTF-8: it has no "-----BEGIN" line.`)
}
