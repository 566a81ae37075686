import { randomUUID } from 'node:crypto'
import { toKey } from '../../redis/key.ts'
import type { Request } from '../../redis/resp/request-parser.ts'
import { command, isError, type Wire } from '../../redis/resp/wire.ts'
import type { Session } from '../session.ts'
import { Connection, LOST } from '../upstream/connection.ts'
import { isRedirected, MOVING } from '../upstream/router.ts'
import { addressOf } from '../upstream/topology.ts'
import type { Entry } from './table.ts'

/** A subscription has any number of replies, so a PING with this text follows it and marks their end. */
const MARK = randomUUID()
const PING = command('PING', [MARK])
const CONFIRMATION = /^[*>]3\r\n\$\d+\r\n(s|p|)(?:un)?subscribe\r\n.*:(\d+)\r\n$/s
/** A server in this state refuses the PING too, so the mark would never come. */
const UNAVAILABLE = /^-(BUSY|LOADING|MASTERDOWN) /

const isMark = (frame: Wire): boolean =>
  frame.endsWith(`${MARK}\r\n`) || (isError(frame) && /^-NOPERM .*'ping'/.test(frame))

/** A client's channels, on connections of their own. What arrives there goes to the client as it is. */
export class Subscriptions {
  /** A subscribed RESP2 connection may do little else, which Redis itself is left to say. */
  takesAll = false
  private readonly session: Session
  private connections: Map<string, Connection> | undefined
  /** Redis counts shard channels apart from the others, on each node. */
  private counts: Map<string, number> | undefined

  constructor(session: Session) {
    this.session = session
  }

  get any(): boolean {
    return [...(this.counts?.values() ?? [])].some((count) => count > 0)
  }

  async run({ name }: Entry, { args, frame }: Request): Promise<Wire> {
    const { map } = this.session.host.lanes.topology
    const sharded = name === 'ssubscribe' || name === 'sunsubscribe'
    const open = [...(this.connections?.keys() ?? [])]
    // Every other command goes where the client is subscribed, so that it is refused there.
    const usual = /subscribe$/.test(name)
      ? open[0]
      : [...(this.counts ?? [])].find(([, count]) => count > 0)?.[0].slice(1)
    const node =
      sharded && args[0] !== undefined ? map.nodeOf(toKey(args[0])) : (usual ?? map.nodeOf(undefined))
    const nodes = name === 'sunsubscribe' && args.length === 0 && open.length > 0 ? open : [node]
    const ends = await Promise.all(nodes.map((each) => this.connectionTo(each).ask(frame + PING)))
    return ends.find((end) => !isMark(end) || LOST.test(end)) ?? ''
  }

  close(): void {
    const { connections } = this
    this.connections = this.counts = undefined
    this.takesAll = false
    this.session.host.lanes.topology.listeners.delete(this.remapped)
    for (const connection of connections?.values() ?? []) connection.close()
  }

  private connectionTo(node: string): Connection {
    const { client, host, identity } = this.session
    this.connections ??= new Map()
    const { connections } = this
    const connection: Connection =
      connections.get(node) ??
      new Connection(addressOf(node), identity, host.lanes, {
        // Messages may have been missed. A client that loses its connection knows that, and subscribes again.
        closed: () => this.connections === connections && client.finish('quitting'),
        pushed: (frame) => {
          if (isMark(frame)) return false
          if (UNAVAILABLE.test(frame)) {
            connection.close(frame.slice(1, frame.indexOf(' ')))
            return true
          }
          const [, kind, count] = CONFIRMATION.exec(frame) ?? []
          if (count) this.count(`${kind === 's' ? 's' : '-'}${node}`, Number(count))
          client.push(isRedirected(frame) ? MOVING : frame)
          return true
        },
      })
    connections.set(node, connection)
    host.lanes.topology.listeners.add(this.remapped)
    return connection
  }

  private count(kind: string, count: number): void {
    this.counts ??= new Map()
    this.counts.set(kind, count)
    this.takesAll = this.session.identity.protocol === 2 && this.any
  }

  private readonly remapped = (): void => {
    const { nodes } = this.session.host.lanes.topology.map
    for (const [node, connection] of this.connections ?? []) if (!nodes.includes(node)) connection.close()
  }
}
