import { once } from 'node:events'
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net'
import { createServer as createTlsServer, type SecureContextOptions } from 'node:tls'
import { Agent } from '../agent/agent.ts'
import type { ServerSettings } from '../agent/options.ts'
import type { DirectiveMessage } from '../agent/to-agent.ts'
import { type Clock, systemClock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import { noop } from '../base/noop.ts'
import type { Random } from '../base/random.ts'
import type { Emit, Events } from '../engine/events.ts'
import { Warnings } from '../engine/warnings.ts'
import type { ConnectOptions } from '../inspect/connect/connect.ts'
import { type Address, printAddress } from '../inspect/connect/url.ts'
import type { Policy } from '../policy/policy.ts'
import { failure } from '../redis/resp/wire.ts'
import { Client, type ClientHost } from './client.ts'
import { hotKeysOf, mergeHotKeys, type ProxyHotKey } from './hot-keys.ts'
import { type Changed, Lanes } from './lanes.ts'
import { BUFFERED_BYTES, DRAIN_MS, MAX_CONNECTIONS, UNAUTHENTICATED_MS } from './limits.ts'
import type { Outbox } from './outbox.ts'
import { Session, type SessionHost } from './session.ts'
import { Topology } from './upstream/topology.ts'

const FULL = failure('ERR max number of clients reached')
const BACKLOG = 4096

/** The other workers of the same proxy. */
export interface Peers {
  drop(changed: Changed): Promise<unknown>
  hotKeys(user: string): Promise<ProxyHotKey[]>
  /** Workers must agree on which keys are kept, so one that cannot reach the server follows the others. */
  directed(directive: DirectiveMessage): void
}

export interface ProxyOptions {
  url: string
  upstream?: ConnectOptions
  listen: Address
  policy: Policy
  /** With a `ca`, clients need a certificate from it. */
  tls?: Pick<SecureContextOptions, 'cert' | 'key' | 'ca'> | undefined
  announce?: string | undefined
  maxConnections?: number | undefined
  peers?: Peers | undefined
  /** `heatsink serve`. The workers of one proxy are one cohort. */
  server?: (ServerSettings & { cohort: string }) | undefined
  /** Gets no key's value and no password. */
  log(level: 'info' | 'warn' | 'error', message: string): void
  clock?: Clock
  random?: Random
}

/** Throws if the policy asks for something that only an attached client can do. */
export function checkPolicy(policy: Policy): Policy {
  const rule = policy.settings.rules.find(({ livesOn, copiesOn }) => livesOn ?? copiesOn)
  if (!rule) return policy
  const fix = 'the proxy has one upstream, so run a second proxy for the dedicated Redis'
  throw new HeatsinkError(
    'INVALID_POLICY',
    `The rule for ${JSON.stringify(rule.match)} has livesOn or copiesOn; ${fix}.`,
  )
}

/** One worker: a listening socket, its clients, and their lanes to Redis. */
export class ProxyServer implements ClientHost, SessionHost {
  readonly lanes: Lanes
  readonly outbox: Outbox
  readonly clock: Clock
  readonly announce: string | undefined
  readonly clients: Set<Client> = new Set()
  readonly agent: Agent | undefined
  private readonly options: ProxyOptions
  private readonly server: Server
  private readonly heavy = new Set<Client>()
  private accepted = 0
  private weighing = false
  private emptied: () => void = noop

  static async start(options: ProxyOptions): Promise<ProxyServer> {
    checkPolicy(options.policy)
    const proxy = new ProxyServer(options, await Topology.discover(options.url, options.upstream ?? {}))
    if (await proxy.wouldLendCertificate()) {
      proxy.close()
      throw new HeatsinkError(
        'INVALID_ARGUMENT',
        "Redis asks only for a certificate, so every client would get in with the proxy's. Require certificates with --listen-ca, or give Redis's default user a password.",
      )
    }
    await once(proxy.server.listen({ ...options.listen, backlog: BACKLOG }), 'listening').catch((error) => {
      proxy.close()
      throw new HeatsinkError(
        'INVALID_ARGUMENT',
        `Cannot listen on ${printAddress(options.listen)} (${error.code}).`,
      )
    })
    proxy.server.on('error', (error) => proxy.failed(error))
    return proxy
  }

  private constructor(options: ProxyOptions, topology: Topology) {
    const { policy, tls, peers, clock = systemClock, random = Math.random } = options
    const emit: Emit = (name, ...args) => {
      if (name !== 'warning') return
      const [{ message, remedy }] = args as Events['warning']
      options.log('warn', `${message} ${remedy}`)
    }
    this.options = options
    this.clock = clock
    this.announce = options.announce
    this.lanes = new Lanes({ topology, policy, clock, random, emit, tellPeers: peers?.drop })
    this.outbox = this.lanes.outbox
    this.agent =
      options.server &&
      new Agent(options.server, policy, {
        kind: 'proxy',
        cohort: options.server.cohort,
        clock,
        random,
        warnings: new Warnings((warning) => emit('warning', warning)),
        engines: () => [...this.lanes.all.values()].map(({ engine }) => engine),
        nodes: () => topology.map.primaries.map(({ node }) => node),
        setPolicy: (layered) => this.lanes.setPolicy(checkPolicy(layered)),
        directed: peers?.directed,
      })
    const sockets = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 }
    const accept = (socket: Socket): void => this.accept(socket)
    this.server = tls
      ? createTlsServer({ ...sockets, ...tls, requestCert: !!tls.ca, handshakeTimeout: 10_000 }, accept)
      : createServer({ ...sockets, pauseOnConnect: true }, accept)
    // Sockets that are still in their TLS handshake are not clients yet.
    this.server.maxConnections = 2 * this.maxConnections
  }

  get address(): Address {
    const { address, port } = this.server.address() as AddressInfo
    return { host: address, port }
  }

  setPolicy(policy: Policy): void {
    if (this.agent) this.agent.setOwnPolicy(policy)
    else this.lanes.setPolicy(checkPolicy(policy))
  }

  /** This worker's alone. */
  ownHotKeys(user: string): ProxyHotKey[] {
    return [...this.lanes.all.values()].filter((lane) => lane.user === user).flatMap(hotKeysOf)
  }

  async hotKeys(user: string): Promise<string> {
    const others = (await this.options.peers?.hotKeys(user)) ?? []
    return JSON.stringify(mergeHotKeys([...this.ownHotKeys(user), ...others]))
  }

  /** Takes no new clients, and ends each of the others once it is owed nothing. */
  async drain(ms: number = DRAIN_MS): Promise<void> {
    this.server.close()
    for (const client of this.clients) client.finish('draining')
    if (this.clients.size > 0) {
      await new Promise<void>((resolve) => {
        this.emptied = resolve
        setTimeout(resolve, ms).unref()
      })
    }
    this.close()
  }

  close(): void {
    this.server.close()
    for (const client of this.clients) client.destroy()
    this.agent?.close()
    this.lanes.close()
    this.lanes.topology.close()
  }

  backedUp(client: Client): void {
    this.heavy.add(client)
    if (this.weighing) return
    this.weighing = true
    this.outbox.add({ flush: () => this.weigh() })
  }

  closed(client: Client): void {
    this.clients.delete(client)
    this.heavy.delete(client)
    if (this.clients.size === 0) this.emptied()
  }

  failed(error: Error): void {
    this.options.log('error', error.stack ?? error.message)
  }

  private get maxConnections(): number {
    return this.options.maxConnections ?? MAX_CONNECTIONS
  }

  private async wouldLendCertificate(): Promise<boolean> {
    if (!this.lanes.tls?.cert || this.options.tls?.ca) return false
    return !(await this.lanes.verify({ login: [], db: '0', protocol: 2 })).refusal
  }

  private accept(socket: Socket): void {
    if (this.clients.size >= this.maxConnections) {
      socket.on('error', noop).write(FULL)
      socket.destroySoon()
      return
    }
    let session!: Session
    const client = new Client(socket, this, (self) => {
      session = new Session(this, self, ++this.accepted)
      return session
    })
    this.clients.add(client)
    const patience = setTimeout(() => session.authenticated || client.destroy(), UNAUTHENTICATED_MS).unref()
    client.socket.once('close', () => clearTimeout(patience))
  }

  private weigh(): void {
    this.weighing = false
    const sizes = [...this.heavy].map((client) => ({ client, bytes: client.bufferedBytes }))
    let total = 0
    for (const { client, bytes } of sizes.sort((a, b) => a.bytes - b.bytes)) {
      total += bytes
      if (bytes === 0) this.heavy.delete(client)
      if (total <= BUFFERED_BYTES) continue
      this.options.log(
        'warn',
        `Closed the client at ${client.socket.remoteAddress}: it left ${bytes} bytes waiting.`,
      )
      client.destroy()
    }
  }
}
