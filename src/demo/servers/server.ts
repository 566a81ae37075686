import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { findRedisServer } from './binary.ts'
import { freePort, HOST } from './ports.ts'
import { ServerProcess } from './process.ts'

export interface ServerOptions {
  /** More command-line arguments, such as `['--maxmemory', '10mb']`. */
  args?: string[]
  /** More lines for the configuration file. */
  config?: string[]
  /** A self-signed certificate and its key, as PEM. With one, the server speaks only TLS. */
  certificate?: { cert: string; key: string }
}

const BASE_CONFIG = [`bind ${HOST}`, 'save ""', 'repl-diskless-sync-delay 0', 'repl-ping-replica-period 1']
const TLS_CONFIG = [
  'port 0',
  'tls-cert-file cert.pem',
  'tls-key-file key.pem',
  'tls-ca-cert-file cert.pem',
  'tls-auth-clients no',
  'tls-replication yes',
  'tls-cluster yes',
]
const PORT_ATTEMPTS = 5

/** A Redis server on a free loopback port that saves nothing and ends with this process. */
export class PrivateServer {
  readonly host = HOST
  port = 0
  /** The `tls` option for a client of this server. */
  readonly tls: { ca: string } | undefined
  /** The value of `--requirepass`, if it was given. */
  readonly password: string | undefined
  readonly #binary: string
  readonly #args: string[]
  readonly #process = new ServerProcess()
  #admin: Redis | undefined

  static async start(options: ServerOptions = {}): Promise<PrivateServer> {
    const server = new PrivateServer(await findRedisServer(), options)
    try {
      await server.#configure(options)
      await server.#launchOnFreePort()
      return server
    } catch (error) {
      await server.stop()
      throw error
    }
  }

  private constructor(binary: string, { args = [], certificate }: ServerOptions) {
    this.#binary = binary
    this.#args = args
    this.tls = certificate && { ca: certificate.cert }
    this.password = args.includes('--requirepass') ? args[args.indexOf('--requirepass') + 1] : undefined
  }

  get pid(): number {
    return this.#process.pid
  }

  get running(): boolean {
    return this.#process.running
  }

  get url(): string {
    return `${this.tls ? 'rediss' : 'redis'}://${this.host}:${this.port}`
  }

  /** Runs a command on an admin connection. Replies have their RESP2 shape. */
  async call<Reply = unknown>(command: string, ...args: (string | number | Buffer)[]): Promise<Reply> {
    if (!this.running) throw new Error(`The server on port ${this.port} is not running.`)
    if (!this.#admin || this.#admin.status === 'end') this.#admin = this.#connect()
    return (await this.#admin.call(command, args)) as Reply
  }

  /** The fields of one INFO section. */
  async info(section: string): Promise<Record<string, string>> {
    const text = await this.call<string>('info', section)
    return Object.fromEntries(Array.from(text.matchAll(/^([^#:\r\n]+):(.*)$/gm), (field) => field.slice(1)))
  }

  /** Calls so far by lower-case command name. A command that never ran is absent. */
  async commandCalls(): Promise<Record<string, number>> {
    return Object.fromEntries(
      Object.entries(await this.info('commandstats')).map(([name, stats]) => [
        name.replace('cmdstat_', ''),
        Number(/calls=(\d+)/.exec(stats)?.[1]),
      ]),
    )
  }

  /** Freezes the process: its connections stay open and nothing is answered. */
  pause(): void {
    this.#process.signal('SIGSTOP')
  }

  resume(): void {
    this.#process.signal('SIGCONT')
  }

  /** Ends the process as a crash would. `restart` brings it back. */
  async kill(): Promise<void> {
    this.#admin?.disconnect()
    await this.#process.kill()
    this.#admin = undefined
  }

  /** Kills the server if it runs, and starts it again on the same port. */
  async restart(): Promise<void> {
    await this.kill()
    await this.#launch()
  }

  /** Ends the server for good and removes its files. */
  async stop(): Promise<void> {
    await this.kill()
    await this.#process.dispose()
  }

  async #configure({ config = [], certificate }: ServerOptions): Promise<void> {
    const write = (name: string, text: string) => writeFile(join(this.#process.dir, name), text)
    await write(
      'redis.conf',
      `${[...BASE_CONFIG, ...(certificate ? TLS_CONFIG : []), ...config].join('\n')}\n`,
    )
    if (!certificate) return
    await write('cert.pem', certificate.cert)
    await write('key.pem', certificate.key)
  }

  async #launchOnFreePort(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      this.port = await freePort()
      try {
        return await this.#launch()
      } catch (error) {
        // Another process can take the port between our check and the server's bind.
        if (attempt === PORT_ATTEMPTS || !/already in use/i.test((error as Error).message)) throw error
      }
    }
  }

  #launch(): Promise<void> {
    const port = [this.tls ? '--tls-port' : '--port', String(this.port)]
    return this.#process.start(this.#binary, [join(this.#process.dir, 'redis.conf'), ...port, ...this.#args])
  }

  // Sends no command of its own, so it works where INFO or CLIENT is renamed, and counts stay exact.
  #connect(): Redis {
    const { host, port, tls, password } = this
    const quiet = { protocol: 2, enableReadyCheck: false, disableClientInfo: true } as const
    const admin = new Redis({
      host,
      port,
      tls,
      password,
      ...quiet,
      retryStrategy: null,
      disconnectTimeout: 0,
    })
    // A failure also rejects the call that met it.
    return admin.on('error', () => {})
  }
}

export async function stopAll(servers: PrivateServer[]): Promise<void> {
  await Promise.all(servers.map((server) => server.stop()))
}
