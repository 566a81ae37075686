import { Redis, type RedisOptions } from 'ioredis'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { isDenied } from '../../redis/errors.ts'
import type { Settings } from './settings.ts'
import { type Address, printAddress } from './url.ts'

export type Info = Record<string, string>

/** The fields of an INFO reply. */
export function parseInfo(text: string): Info {
  return Object.fromEntries(Array.from(text.matchAll(/^([^#:\r\n]+):(.*)$/gm), (field) => field.slice(1)))
}

/** A connection that fails fast: nothing is queued, retried or sent twice. */
export function clientOptions({ login, tls, timeoutMs, db }: Settings) {
  return {
    ...login,
    tls,
    db,
    protocol: 2,
    connectionName: 'heatsink',
    connectTimeout: timeoutMs,
    commandTimeout: timeoutMs,
    disconnectTimeout: 0,
    lazyConnect: true,
    enableReadyCheck: false,
    disableClientInfo: true,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    retryStrategy: null,
  } satisfies RedisOptions
}

/** One server of a deployment. */
export class RedisNode {
  readonly host: string
  readonly port: number
  /** `host:port` */
  readonly address: string
  readonly role: 'primary' | 'replica'
  readonly #settings: Settings
  readonly #opened = new Set<Redis>()
  #shared: Promise<Redis> | undefined
  #closed = false

  constructor(address: Address, role: RedisNode['role'], settings: Settings) {
    this.host = address.host
    this.port = address.port
    this.address = printAddress(address)
    this.role = role
    this.#settings = settings
  }

  /** The node's shared RESP2 connection, in the URL's db. Opened on first use, and again after it is lost. */
  connection(): Promise<Redis> {
    const forget = () => {
      this.#shared = undefined
    }
    if (!this.#shared) {
      this.#shared = this.open()
      this.#shared.then((redis) => redis.once('close', forget), forget)
    }
    return this.#shared
  }

  /** A connection of the caller's own, for SELECT or MONITOR. It ends with the deployment, if not before. */
  async open(db = this.#settings.db): Promise<Redis> {
    if (this.#closed) throw new HeatsinkError('CLOSED', `The connection to ${this.address} was closed.`)
    const { host, port } = this
    const options = { ...clientOptions(this.#settings), host, port, db, readOnly: this.role === 'replica' }
    const redis = new Redis(options)
    this.#opened.add(redis)
    redis.once('end', () => this.#opened.delete(redis))
    // A refused AUTH or SELECT is only an event, and the reason for a lost socket is too.
    let fault: Error | undefined
    redis.on('error', (error) => {
      fault ??= error
    })
    try {
      await redis.connect()
      await redis.ping().catch((error) => {
        if (error.name !== 'ReplyError' || /^(NOAUTH|DENIED)/.test(error.message)) throw error
      })
      if (fault) throw fault
      return redis
    } catch (error) {
      redis.disconnect()
      throw this.#explain(fault ?? (error as Error))
    }
  }

  /** The fields of one INFO section, or of the default ones. Nothing where INFO is denied. */
  async info(section?: string): Promise<Info | undefined> {
    const redis = await this.connection()
    try {
      return parseInfo(await (section ? redis.info(section) : redis.info()))
    } catch (error) {
      if (isDenied(error)) return undefined
      throw error
    }
  }

  close(): void {
    this.#closed = true
    this.#shared?.catch(noop)
    for (const redis of this.#opened) redis.disconnect()
  }

  // No `cause`: the client's error holds the arguments of AUTH, and a server may echo them.
  #explain({ message }: Error): HeatsinkError {
    const { tls, login } = this.#settings
    if (/^(NOAUTH|WRONGPASS)|invalid password|unknown command .auth/i.test(message)) {
      const problem = login.password ? 'refused the user or password' : 'needs a password'
      const fix =
        'Set HEATSINK_REDIS_PASSWORD and HEATSINK_REDIS_USERNAME (HEATSINK_SENTINEL_* for a Sentinel)'
      return new HeatsinkError('DENIED', `${this.address} ${problem}. ${fix}.`)
    }
    let hint = ''
    if (/certificate required|alert/i.test(message)) hint = ' It may want --tls-cert and --tls-key.'
    else if (/altnames/i.test(message)) hint = ' Give the name on its certificate with --tls-servername.'
    else if (/certificate/i.test(message)) hint = ' Give the certificate of its authority with --tls-ca.'
    else if (/ECONNRESET|closed|timed ?out|wrong version/i.test(message)) {
      hint = tls ? ' If it does not use TLS, write redis://.' : ' If it uses TLS, write rediss://.'
    }
    const reason = message.trim().replace(/\.$/, '') || 'no address of it answers'
    return new HeatsinkError('CONNECT_FAILED', `Cannot connect to ${this.address}: ${reason}.${hint}`)
  }
}
