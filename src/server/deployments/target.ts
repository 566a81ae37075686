import { X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import { createSecureContext, type SecureContextOptions } from 'node:tls'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { type ConnectOptions, connect, type Deployment as Topology } from '../../inspect/connect/connect.ts'
import { parseRedisUrl, printAddress, printUrl } from '../../inspect/connect/url.ts'
import { ApiError } from '../http/errors.ts'
import { canonical } from './entries.ts'
import type { Connection } from './schemas.ts'

/** What the functions of `inspect` take. */
export interface Target {
  /** Without user and password. */
  url: string
  options: ConnectOptions
  /** Addresses that this Redis itself announced. Never an agent's: the password is sent to them. */
  announced: string[]
}

/** The command line's advice, in the API's terms. */
const REWORDINGS: [RegExp, string][] = [
  [
    /Set HEATSINK_REDIS_PASSWORD[^)]*\)/g,
    'Give password and username (sentinelPassword and sentinelUsername for a Sentinel)',
  ],
  [/--tls-ca/g, 'tlsCa'],
  [/--tls-cert/g, 'tlsCert'],
  [/--tls-key/g, 'tlsKey'],
  [/--tls-servername/g, 'tlsServername'],
  [/access the '.*' key/g, 'access a key'],
]
const MAX_MESSAGE = 1000
const SPARE_SEEDS = 3
const TIMEOUT = '3s'

/** Moves the user and password out of the URL, so that the URL can be shown. */
export function separated(connection: Connection): Connection {
  const url = parseRedisUrl(connection.url)
  return {
    ...connection,
    url: printUrl(url),
    username: connection.username || url.username,
    password: connection.password || url.password,
  }
}

/** A caller picks the address, so neither the server's environment nor its files take part. */
export function targetFor(
  { url, tlsCa, tlsCert, tlsKey, ...login }: Connection,
  announced: string[] = [],
): Target {
  return { url, options: { ...login, tlsPem: { ca: tlsCa, cert: tlsCert, key: tlsKey }, env: {} }, announced }
}

/** A fault of Redis or of the connection, fit to show. Whatever answers at the address may echo a password. */
export function faultText(message: string, { options }: Target): string {
  let text = message
  for (const [advice, ours] of REWORDINGS) text = text.replace(advice, ours)
  for (const secret of [options.password, options.sentinelPassword])
    if (secret) text = text.replaceAll(secret, '***')
  return text.slice(0, MAX_MESSAGE).toWellFormed().replaceAll('\0', '')
}

/** The addresses under which an agent may know the deployment. */
export function addressesOf({ url, shards }: Topology): string[] {
  const { seeds, sentinelName } = parseRedisUrl(url)
  const nodes = shards.flatMap(({ primary, replicas }) =>
    [primary, ...replicas].map(({ address }) => address),
  )
  return [...new Set([...nodes, ...(sentinelName ? [`sentinel:${sentinelName}`] : seeds.map(printAddress))])]
}

/** Connects by the URL, or, where that is a cluster's node and is down, by another of its nodes. */
export async function reach(target: Target): Promise<{ topology: Topology; by: Target }> {
  const open = async (by: Target) => ({
    topology: await connect(by.url, { ...by.options, timeout: TIMEOUT }),
    by,
  })
  try {
    return await open(target)
  } catch (error) {
    for (const spare of (error as HeatsinkError).code === 'CONNECT_FAILED' ? sparesOf(target) : []) {
      const reached = await open(spare).catch(noop)
      if (reached?.topology.kind === 'cluster') return reached
      reached?.topology.close()
    }
    throw error
  }
}

/** The target by a URL that answers now, if any does. */
export async function answering(target: Target): Promise<Target> {
  const reached = sparesOf(target).length > 0 ? await reach(target).catch(noop) : undefined
  reached?.topology.close()
  return reached?.by ?? target
}

function sparesOf({ url, options, announced }: Target): Target[] {
  const {
    tls,
    seeds: [seed],
    sentinelName,
  } = parseRedisUrl(url)
  if (sentinelName || !seed) return []
  const tlsServername = options.tlsServername ?? (tls && !isIP(seed.host) ? seed.host : undefined)
  return announced
    .filter((address) => canonical(address) !== canonical(printAddress(seed)))
    .slice(-SPARE_SEEDS)
    .map((address) => ({
      url: `${tls ? 'rediss' : 'redis'}://${address}`,
      options: { ...options, tlsServername },
      announced,
    }))
}

/** The same error, fit to show. */
export function shown(error: unknown, target: Target): HeatsinkError {
  const code = error instanceof HeatsinkError ? error.code : 'CONNECT_FAILED'
  return new HeatsinkError(code, faultText((error as Error).message, target))
}

/** Connects once, and gives the addresses found. */
export async function tryConnection(connection: Connection): Promise<string[]> {
  checkPem(connection)
  const target = targetFor(connection)
  const { topology } = await reach(target).catch((error) => Promise.reject(shown(error, target)))
  topology.close()
  return addressesOf(topology)
}

function checkPem({ tlsCa, tlsCert, tlsKey }: Connection): void {
  const pair: SecureContextOptions = { cert: tlsCert, key: tlsKey }
  const checks: [string, () => unknown][] = [
    ['tlsCa is not a certificate', () => tlsCa && new X509Certificate(tlsCa)],
    ['tlsCert and tlsKey are not a certificate and its unencrypted key', () => createSecureContext(pair)],
  ]
  for (const [problem, check] of checks) {
    try {
      check()
    } catch {
      throw new ApiError('INVALID_ARGUMENT', `${problem}.`)
    }
  }
}
