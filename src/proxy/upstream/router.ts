import type { Clock } from '../../base/clock.ts'
import { noop } from '../../base/noop.ts'
import { printAddress } from '../../inspect/connect/url.ts'
import type { Key } from '../../redis/key.ts'
import { command, failure, isError, type Wire } from '../../redis/resp/wire.ts'
import { Connection, type Identity, type Network, type Receiver } from './connection.ts'
import { addressOf, type SlotMap, type Topology } from './topology.ts'

const MAX_REDIRECTIONS = 8
/** After a connection could not be made, commands fail at once for this long. */
const RETRY_MS = 100
const ASKING = command('ASKING', [])
const PING = command('PING', [])
const REDIRECTION = /^-(MOVED|ASK) \d+ (.*):(\d+)\r/

export const IGNORE: Receiver = { receive: noop }
export const MOVING: Wire = failure('TRYAGAIN The key is moving to another node, and the command did not run')
export const isRedirected = (frame: Wire): boolean => isError(frame) && REDIRECTION.test(frame)

export interface Upstream extends Network {
  topology: Topology
  clock: Clock
}

export interface RouterEvents {
  /** A connection has ended, or with none, the slot map has changed. */
  lost(connection: Connection | undefined, node?: string): void
  /** Commands here may wait without end, so a new slot map is not held up for them. */
  blocks: boolean
}

/**
 * Sends one identity's commands to the primaries of their keys, on one connection each.
 *
 * A new slot map could reorder a client's pipeline:
 * 1. SET is sent to the old owner of its slot.
 * 2. The map changes, and GET is sent to the new owner.
 * 3. SET comes back as MOVED, and follows it.
 * So new commands are held until everything that was sent under the old map has come back.
 */
export class Router {
  map: SlotMap
  private readonly upstream: Upstream
  private readonly identity: Identity
  private readonly events: RouterEvents
  private readonly connections = new Map<string, Connection>()
  private readonly retryAt = new Map<string, number>()
  /** Saves most commands a lookup. */
  private latest: { node: string; connection: Connection } | undefined
  private held: (() => void)[] | undefined
  private closed = false

  constructor(upstream: Upstream, identity: Identity, events: RouterEvents) {
    this.upstream = upstream
    this.identity = identity
    this.events = events
    this.map = upstream.topology.map
    upstream.topology.listeners.add(this.remap)
  }

  get isHolding(): boolean {
    return this.held !== undefined
  }

  all(): IterableIterator<Connection> {
    return this.connections.values()
  }

  /** Without `follow`, a redirection is the reply. */
  send(key: Key | undefined, frame: Wire, receiver: Receiver, follow = true): void {
    if (this.held) this.held.push(() => this.send(key, frame, receiver, follow))
    else if (follow && this.upstream.topology.clustered) this.follow(this.map.nodeOf(key), frame, receiver, 0)
    else this.connectionTo(this.map.nodeOf(key)).send(frame, receiver)
  }

  connectionTo(node: string): Connection {
    const { latest } = this
    if (latest?.node === node && latest.connection.ended === undefined) return latest.connection
    const connection = this.findOrConnect(node)
    if (this.map.nodes.length === 1) this.latest = { node, connection }
    return connection
  }

  close(): void {
    this.closed = true
    this.upstream.topology.listeners.delete(this.remap)
    for (const connection of this.connections.values()) connection.close()
  }

  private findOrConnect(node: string): Connection {
    const known = this.connections.get(node)
    if (known && (known.ended === undefined || this.upstream.clock.now() < (this.retryAt.get(node) ?? 0)))
      return known
    const connection = new Connection(addressOf(node), this.identity, this.upstream, {
      closed: () => {
        if (this.closed) return
        this.retryAt.set(node, connection.opened ? 0 : this.upstream.clock.now() + RETRY_MS)
        this.upstream.topology.hurry()
        this.events.lost(connection, node)
      },
    })
    this.connections.set(node, connection)
    if (this.closed) connection.close()
    return connection
  }

  private follow(node: string, frame: Wire, receiver: Receiver, redirections: number): void {
    this.connectionTo(node).send(frame, {
      receive: (reply) => {
        const redirection = isError(reply) && REDIRECTION.exec(reply)
        if (!redirection) return receiver.receive(reply)
        const [, kind, host, port] = redirection
        if (redirections === MAX_REDIRECTIONS) return receiver.receive(MOVING)
        const next = printAddress({ host: host || addressOf(node).host, port: Number(port) })
        if (kind === 'ASK') this.connectionTo(next).send(ASKING, IGNORE)
        else this.upstream.topology.hurry()
        this.follow(next, frame, receiver, redirections + 1)
      },
    })
  }

  private readonly remap = async (): Promise<void> => {
    const { nodes } = this.upstream.topology.map
    // A primary that was replaced may be dead, or still take writes that are then lost.
    const gone = this.upstream.topology.clustered
      ? []
      : this.map.nodes.filter((node) => !nodes.includes(node))
    for (const node of gone) this.connections.get(node)?.close('it is no longer the primary')
    if (this.held) return
    const held: (() => void)[] = []
    this.held = held
    if (!this.events.blocks)
      await Promise.all([...this.connections].map(([node, it]) => this.drain(node, it)))
    this.map = this.upstream.topology.map
    this.held = undefined
    for (const [node, connection] of this.connections) {
      if (this.map.nodes.includes(node)) continue
      connection.close('it is no longer a primary')
      this.connections.delete(node)
      this.retryAt.delete(node)
    }
    this.events.lost(undefined)
    for (const send of held) send()
  }

  private async drain(node: string, connection: Connection): Promise<void> {
    if (connection.pending === 0) return
    const stays = this.upstream.topology.map.nodes.includes(node)
    const patience = setTimeout(
      () => connection.close('it stopped answering'),
      stays ? this.upstream.timeoutMs : 500,
    )
    await connection.ask(PING)
    clearTimeout(patience)
  }
}
