import type { Socket } from 'node:net'
import type { Clock } from '../base/clock.ts'
import { noop } from '../base/noop.ts'
import { ProtocolError, type Request, RequestParser } from '../redis/resp/request-parser.ts'
import { failure, type Wire } from '../redis/resp/wire.ts'
import * as limits from './limits.ts'
import type { Flushable, Outbox } from './outbox.ts'
import { descriptorOf, startReading, write } from './sockets.ts'
import type { Receiver } from './upstream/connection.ts'

export interface Dispatcher {
  readonly authenticated: boolean
  readonly inTransaction: boolean
  /** False if the command must wait for every earlier reply. It is then offered again. */
  dispatch(request: Request, now: number): boolean
  /** Ends the connection if it waits for something that may never come, such as a list's next element. */
  stopWaiting(departed: boolean): void
  close(): void
}

export interface ClientHost {
  outbox: Outbox
  clock: Clock
  /** It holds enough memory to count against the limit for all clients. */
  backedUp(client: Client): void
  closed(client: Client): void
  failed(error: Error): void
}

/** The place of one reply in its client's order. */
export class Slot implements Receiver {
  frame: Wire | undefined = undefined
  next: Slot | undefined = undefined
  readonly client: Client

  constructor(client: Client) {
    this.client = client
  }

  receive(frame: Wire): void {
    this.frame = frame
    this.client.received(frame.length)
  }
}

/** One client's socket: its commands in, its replies out in the same order, and back-pressure between them. */
export class Client implements Flushable {
  readonly socket: Socket
  /** Replies that are owed. */
  pending = 0
  private readonly descriptor: number
  private readonly host: ClientHost
  private readonly dispatcher: Dispatcher
  private readonly parser = new RequestParser(limits.UNAUTHENTICATED_REQUEST)
  private first: Slot | undefined
  private last: Slot | undefined
  private window = limits.FIRST_WINDOW
  /** Of replies that wait behind an earlier one. */
  private heldBytes = 0
  private out: Wire = ''
  private stalled: Request | undefined
  /** A command is changing the connection, so no other starts. */
  private exclusive = false
  private scheduled = false
  /** `draining` ends it between commands, `ending` once its input is used up, and `quitting` takes no more. */
  private state: 'open' | 'draining' | 'ending' | 'quitting' | 'closed' = 'open'

  constructor(accepted: Socket, host: ClientHost, dispatcherFor: (client: Client) => Dispatcher) {
    this.socket = startReading(accepted, (bytes, length) => this.read(bytes, length))
    this.descriptor = descriptorOf(this.socket)
    this.host = host
    this.dispatcher = dispatcherFor(this)
    this.socket
      .on('drain', () => this.schedule())
      .on('end', () => this.finish('ending'))
      .on('error', noop)
      .on('close', () => this.left())
  }

  get bufferedBytes(): number {
    return this.parser.size + this.unreadBytes
  }

  get isClosed(): boolean {
    return this.state === 'closed'
  }

  /** A reply that is known at once. */
  reply(frame: Wire): void {
    if (this.first) this.expect().receive(frame)
    else this.push(frame)
  }

  /** A frame that waits for no reply, such as a published message. */
  push(frame: Wire): void {
    this.out += frame
    this.schedule()
  }

  expect(): Slot {
    const slot = new Slot(this)
    if (this.last) this.last.next = slot
    else this.first = slot
    this.last = slot
    this.pending++
    return slot
  }

  /** No later command starts until this reply is known. */
  replyAlone(task: Promise<Wire>, slot: Slot = this.expect()): void {
    this.exclusive = true
    task.then(
      (frame) => {
        this.exclusive = false
        slot.receive(frame)
      },
      (error) => this.crash(error),
    )
  }

  received(bytes: number): void {
    if (this.state === 'closed') return
    this.heldBytes += bytes
    if (bytes * this.window > limits.WINDOW_BYTES) this.window = Math.ceil(limits.WINDOW_BYTES / bytes)
    else if (this.window < limits.MAX_WINDOW) this.window++
    for (let slot = this.first; slot?.frame !== undefined; slot = this.first) {
      this.out += slot.frame
      this.heldBytes -= slot.frame.length
      this.pending--
      this.first = slot.next
      slot.next = undefined
    }
    if (!this.first) this.last = undefined
    this.schedule()
  }

  flush(): void {
    this.scheduled = false
    if (this.state === 'closed') return
    if (this.socket.destroyed) this.out = ''
    // While the socket is backed up, joining costs nothing, and a write would copy.
    if (this.out !== '' && !this.socket.writableNeedDrain) {
      write(this.socket, this.descriptor, this.out)
      this.out = ''
    }
    if (this.unreadBytes > limits.OUTPUT_BYTES) this.host.backedUp(this)
    if (this.stalled || this.parser.size > 0) this.pump()
    if (this.socket.isPaused()) this.checkInput()
    if (this.state !== 'open') this.endIfDone()
  }

  finish(state: 'draining' | 'ending' | 'quitting'): void {
    if (this.state === 'closed' || this.state === 'quitting') return
    this.state = state
    this.schedule()
  }

  destroy(): void {
    if (this.state === 'closed') return
    this.state = 'closed'
    this.out = ''
    this.first = this.last = undefined
    this.socket.destroy()
    this.dispatcher.close()
    this.host.closed(this)
  }

  private get unreadBytes(): number {
    return this.out.length + this.heldBytes + this.socket.writableLength
  }

  private get takesCommands(): boolean {
    return !this.exclusive && this.state !== 'quitting' && this.state !== 'closed'
  }

  private schedule(): void {
    if (this.scheduled) return
    this.scheduled = true
    this.host.outbox.add(this)
  }

  private read(bytes: Buffer, length: number): void {
    if (this.state === 'quitting') return
    this.parser.push(bytes, length)
    this.pump()
    if (this.parser.size > limits.UNAUTHENTICATED_INPUT_BYTES) this.checkInput()
  }

  private pump(): void {
    const { parser, dispatcher } = this
    const now = this.host.clock.now()
    const room = limits.OUTPUT_BYTES - this.socket.writableLength
    try {
      while (this.takesCommands && this.pending < this.window && this.out.length + this.heldBytes < room) {
        parser.limits = dispatcher.authenticated ? limits.REQUEST : limits.UNAUTHENTICATED_REQUEST
        const request = this.stalled ?? parser.next()
        if (!request) return
        this.stalled = dispatcher.dispatch(request, now) ? undefined : request
        if (this.stalled) return
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.crash(error as Error)
      else {
        this.reply(failure(`ERR Protocol error: ${error.message}`))
        this.finish('quitting')
      }
    }
  }

  private checkInput(): void {
    const { size } = this.parser
    const most = this.dispatcher.authenticated ? limits.INPUT_BYTES : limits.UNAUTHENTICATED_INPUT_BYTES
    if (size > most) this.socket.pause()
    else this.socket.resume()
    if (size > limits.OUTPUT_BYTES) this.host.backedUp(this)
  }

  private endIfDone(): void {
    if (this.state !== 'quitting') this.dispatcher.stopWaiting(this.state === 'ending')
    if (this.isClosed || this.pending > 0 || this.out !== '' || this.socket.writableNeedDrain) return
    if (this.state === 'draining' && (this.parser.size > 0 || this.dispatcher.inTransaction)) return
    if (this.socket.destroyed) this.destroy()
    else this.socket.destroySoon()
  }

  /** Redis runs a pipeline that it has read even if the sender is gone, so the window must not cut it short. */
  private left(): void {
    const { size } = this.parser
    const hasInput = size > 0 || this.stalled !== undefined
    if (hasInput && size <= limits.LEFTOVER_BYTES && this.state !== 'quitting') this.finish('ending')
    else this.destroy()
  }

  /** A fault in the proxy costs one connection, not all of them. */
  private crash(error: Error): void {
    this.host.failed(error)
    this.destroy()
  }
}
