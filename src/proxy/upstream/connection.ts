import { connect as connectTcp, type Socket } from 'node:net'
import { type ConnectionOptions, connect as connectTls } from 'node:tls'
import type { Address } from '../../inspect/connect/url.ts'
import type { Argument } from '../../redis/key.ts'
import { MAX_REPLY_BYTES, ReplyFramer } from '../../redis/resp/reply-framer.ts'
import { command, failure, isError, type Wire } from '../../redis/resp/wire.ts'
import type { Flushable, Outbox } from '../outbox.ts'
import { descriptorOf, readsInto, write } from '../sockets.ts'

/** Sent without waiting for the turn to end, so that Redis works while the proxy reads on. */
const EARLY_FLUSH_BYTES = 4096
const KEEP_ALIVE_MS = 15_000

const TOO_LARGE = failure(
  `ERR The reply is over the proxy's limit of ${MAX_REPLY_BYTES} bytes; read it in pages`,
)
/** The errors that stand for a lost connection. */
export const LOST: RegExp = /^-?(UPSTREAM_DOWN|OUTCOME_UNKNOWN) /

export interface Receiver {
  receive(frame: Wire): void
}

/** The receivers of one connection, in the order of sending. */
interface Waiting {
  receiver: Receiver
  next: Waiting | undefined
}

/** Everything about a connection that decides what a command does or how its reply looks. */
export interface Identity {
  /** The arguments of AUTH, or none. */
  login: readonly Argument[]
  db: string
  protocol: 2 | 3
}

export interface Network {
  tls: ConnectionOptions | undefined
  timeoutMs: number
  outbox: Outbox
}

export interface ConnectionEvents {
  closed?(connection: Connection): void
  /** Sees each frame first, and returns true for one that answers no command. */
  pushed?(frame: Wire): boolean
}

/** One connection to one server. It never reconnects, so no command is ever sent twice. */
export class Connection implements Flushable {
  /** The error that commands get once it is closed. */
  ended: Wire | undefined
  /** It got past its login at some time. */
  opened = false
  /** Replies that are owed. */
  pending = 0
  /** Counts reads, by which silence is told. */
  reads = 0
  private readonly label: string
  private readonly socket: Socket
  private readonly outbox: Outbox
  private readonly events: ConnectionEvents
  private readonly framer = new ReplyFramer((frame) => this.take(frame ?? TOO_LARGE))
  private readonly opening: NodeJS.Timeout
  private first: Waiting | undefined
  private last: Waiting | undefined
  private loginRepliesDue: number
  private descriptor = -1
  private out: Wire = ''
  private scheduled = false

  constructor(
    { host, port }: Address,
    { login, db, protocol }: Identity,
    network: Network,
    events: ConnectionEvents = {},
  ) {
    this.label = `${host}:${port}`
    this.outbox = network.outbox
    this.events = events
    const greeting = [
      login.length > 0 && command('AUTH', login),
      protocol === 3 && command('HELLO', ['3']),
      db !== '0' && command('SELECT', [db]),
    ].filter((frame) => frame !== false)
    this.loginRepliesDue = greeting.length
    const onread = readsInto((bytes, length) => this.read(bytes.toString('latin1', 0, length)))
    const options = { host, port, onread }
    this.socket = network.tls ? connectTls({ ...network.tls, ...options }) : connectTcp(options)
    this.opening = setTimeout(() => this.close('it did not answer in time'), network.timeoutMs).unref()
    this.socket
      .setNoDelay(true)
      .setKeepAlive(true, KEEP_ALIVE_MS)
      .once(network.tls ? 'secureConnect' : 'connect', () => {
        if (greeting.length > 0) this.socket.write(greeting.join(''), 'latin1')
        else this.open()
      })
      .on('error', (error: NodeJS.ErrnoException) => this.close(error.code ?? error.message))
      .on('close', () => this.close('it closed the connection'))
  }

  send(frame: Wire, receiver: Receiver): void {
    if (this.ended !== undefined) {
      const { ended } = this
      queueMicrotask(() => receiver.receive(ended))
      return
    }
    const waiting: Waiting = { receiver, next: undefined }
    if (this.last) this.last.next = waiting
    else this.first = waiting
    this.last = waiting
    this.pending++
    this.out += frame
    if (this.out.length >= EARLY_FLUSH_BYTES) this.write()
    else if (!this.scheduled) {
      this.scheduled = true
      this.outbox.add(this)
    }
  }

  ask(frame: Wire): Promise<Wire> {
    return new Promise((receive) => this.send(frame, { receive }))
  }

  flush(): void {
    this.scheduled = false
    this.write()
  }

  /** Redis then ends a blocked command and closes, and a reply that it has already sent still arrives. */
  hangUp(): void {
    this.write()
    if (this.opened) this.socket.end()
    else this.close()
  }

  close(why = 'the proxy closed the connection'): void {
    const where = `Redis at ${this.label}`
    this.end(
      failure(`UPSTREAM_DOWN Cannot reach ${where}: ${why}. The command was not sent.`),
      failure(`OUTCOME_UNKNOWN Lost ${where}: ${why}. The command may or may not have run.`),
    )
  }

  private end(unsent: Wire, unknown: Wire): void {
    if (this.ended !== undefined) return
    this.ended = unsent
    this.out = ''
    clearTimeout(this.opening)
    this.socket.destroy()
    let waiting = this.first
    this.first = this.last = undefined
    this.pending = 0
    this.events.closed?.(this)
    for (; waiting; waiting = waiting.next) waiting.receiver.receive(this.opened ? unknown : unsent)
  }

  private open(): void {
    clearTimeout(this.opening)
    this.opened = true
    this.descriptor = descriptorOf(this.socket)
    this.write()
  }

  /** Nothing is sent behind a login that may yet fail: it would run as the default user, or in db 0. */
  private write(): void {
    if (!this.opened || this.out === '') return
    write(this.socket, this.descriptor, this.out)
    this.out = ''
  }

  private read(chunk: Wire): void {
    this.reads++
    try {
      this.framer.push(chunk)
    } catch (error) {
      this.close((error as Error).message)
    }
  }

  private take(frame: Wire): void {
    if (this.ended !== undefined) return
    if (this.loginRepliesDue > 0) {
      if (isError(frame)) this.end(frame, frame)
      else if (--this.loginRepliesDue === 0) this.open()
      return
    }
    if (this.events.pushed?.(frame)) return
    const { first } = this
    if (!first) {
      this.close('it sent a reply that no command asked for')
      return
    }
    this.first = first.next
    // A link that was promoted to the old generation would otherwise keep every later one alive.
    first.next = undefined
    if (--this.pending === 0) this.last = undefined
    first.receiver.receive(frame)
  }
}
