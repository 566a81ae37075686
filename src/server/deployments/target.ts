import { X509Certificate } from 'node:crypto'
import { createSecureContext, type SecureContextOptions } from 'node:tls'
import { HeatsinkError } from '../../base/errors.ts'
import { type ConnectOptions, connect, type Deployment as Topology } from '../../inspect/connect/connect.ts'
import { parseRedisUrl, printAddress, printUrl } from '../../inspect/connect/url.ts'
import { ApiError } from '../http/errors.ts'
import type { Connection } from './schemas.ts'

/** What the functions of `inspect` take. */
export interface Target {
  /** Without user and password. */
  url: string
  options: ConnectOptions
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
]
const MAX_MESSAGE = 1000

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
export function targetFor({ url, tlsCa, tlsCert, tlsKey, ...login }: Connection): Target {
  return { url, options: { ...login, tlsPem: { ca: tlsCa, cert: tlsCert, key: tlsKey }, env: {} } }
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

/** Connects once, and gives the addresses found. */
export async function tryConnection(connection: Connection): Promise<string[]> {
  checkPem(connection)
  const target = targetFor(connection)
  try {
    const topology = await connect(target.url, { ...target.options, timeout: '3s' })
    topology.close()
    return addressesOf(topology)
  } catch (error) {
    if (!(error instanceof HeatsinkError)) throw error
    throw new HeatsinkError(error.code, faultText(error.message, target))
  }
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
