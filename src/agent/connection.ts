import type { ClientRequest } from 'node:http'
import type { WebSocket } from 'ws'
import { afterIo, type Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import type { ServerStatus } from '../engine/report-types.ts'
import type { Warnings } from '../engine/warnings.ts'
import type { ServerSettings } from './options.ts'
import { MAX_TO_AGENT_BYTES, MAX_TO_SERVER_BYTES, REFUSED, SILENCE_MS } from './protocol.ts'
import { type ToAgent, toAgent } from './to-agent.ts'
import type { ToServer } from './to-server.ts'

const FIRST_RETRY_MS = 500
const MAX_RETRY_MS = 10_000
/** Node stays alive for a TCP connection that is still being made, whatever is unref'd, so this is short. */
const HANDSHAKE_MS = 3000

const STAYS = 'The application keeps its last policy, and the agent keeps trying.'
const TOKEN_REMEDY = 'Give it a token with the agent role, in server.token or HEATSINK_TOKEN.'

export interface ConnectionHost {
  clock: Clock
  random: Random
  warnings: Warnings
  opened(): void
  received(message: ToAgent): void
}

/** The agent's WebSocket. It reconnects by itself, never throws, and never keeps the process alive. */
export class Connection {
  state: ServerStatus['state'] = 'connecting'
  private readonly settings: ServerSettings
  private readonly host: ConnectionHost
  private socket: WebSocket | undefined
  private retryAt = Number.NEGATIVE_INFINITY
  private failures = 0
  private heardAt = 0
  private connectedAt = 0
  private closed = false

  constructor(settings: ServerSettings, host: ConnectionHost) {
    this.settings = settings
    this.host = host
  }

  /** Connects when it is time to, and drops a connection that has gone silent. */
  tick(now: number): void {
    const { socket } = this
    if (now >= this.retryAt) {
      this.retryAt = Number.POSITIVE_INFINITY
      this.open().catch((error) => this.lost('unreachable', error.code ?? 'the connection could not be made'))
    } else if (socket && now - this.heardAt > SILENCE_MS) {
      // If it was this process that stood still, the server's messages are waiting to be read.
      afterIo(() => {
        if (this.socket === socket && now - this.heardAt > SILENCE_MS)
          this.lost('unreachable', 'it stopped answering')
      })
    }
  }

  /** False if it was not sent. Nothing queues behind a server that does not read. */
  send(message: ToServer): boolean {
    const { socket } = this
    if (!socket || socket.readyState !== socket.OPEN || socket.bufferedAmount > MAX_TO_SERVER_BYTES)
      return false
    const text = JSON.stringify(message)
    if (Buffer.byteLength(text) <= MAX_TO_SERVER_BYTES) {
      socket.send(text)
      return true
    }
    if (!('keys' in message) || message.keys.length === 0) return false
    return this.send({ ...message, keys: message.keys.slice(0, message.keys.length >> 1) })
  }

  /** A fault of the agent's own. It is reported like any other trouble, and the application never sees it thrown. */
  failed({ name }: Error): void {
    if (this.socket) this.lost('unreachable', `the agent failed with a ${name}`)
  }

  close(): void {
    this.closed = true
    this.drop()
  }

  private async open(): Promise<void> {
    const { url, token } = this.settings
    if (!token || /[^ -~]/.test(token))
      return this.lost('refused', token ? 'The token is not plain text.' : 'It has no token.', TOKEN_REMEDY)
    const { WebSocket } = await import('ws')
    if (this.closed) return
    const socket = new WebSocket(url, {
      headers: { authorization: `Bearer ${token}` },
      handshakeTimeout: HANDSHAKE_MS,
      maxPayload: MAX_TO_AGENT_BYTES,
      perMessageDeflate: false,
      finishRequest: (request: ClientRequest) => request.on('socket', (tcp) => tcp.unref()).end(),
    })
    this.socket = socket
    this.heardAt = this.host.clock.now()
    const on = <Args extends unknown[]>(event: string, listener: (...args: Args) => void): void => {
      socket.on(event, (...args) => {
        if (this.socket !== socket) return
        this.heardAt = this.host.clock.now()
        try {
          listener(...(args as Args))
        } catch {
          this.lost('refused', 'A message from it could not be read.', 'Run the same release on both.')
        }
      })
    }
    on('open', () => this.host.opened())
    on('ping', () => {})
    on('message', (data: Buffer) => this.receive(toAgent.parse(JSON.parse(data.toString()))))
    on('unexpected-response', (_: unknown, { statusCode }: { statusCode: number }) => {
      if (statusCode === 401 || statusCode === 403)
        this.lost('refused', 'The token is unknown, revoked or of another role.', TOKEN_REMEDY)
      else this.lost('unreachable', `it answered HTTP ${statusCode} in place of a WebSocket`)
    })
    on('error', ({ code, message }: NodeJS.ErrnoException) => this.lost('unreachable', code ?? message))
    on('close', (code: number, reason: Buffer) => {
      if (code === REFUSED) this.lost('refused', String(reason).replace(/\p{Cc}/gu, ' '))
      else this.lost('unreachable', 'the connection closed')
    })
  }

  private receive(message: ToAgent): void {
    if (this.state !== 'connected') {
      this.state = 'connected'
      this.connectedAt = this.heardAt
      this.host.warnings.withdraw('server-unreachable')
      this.host.warnings.withdraw('server-refused')
    }
    this.host.received(message)
  }

  private lost(state: 'unreachable' | 'refused', cause: string, remedy = ''): void {
    const { clock, random, warnings } = this.host
    const wasConnected = this.state === 'connected'
    this.drop()
    if (this.closed) return
    // A server that accepts and then drops is backed away from like one that is down.
    if (wasConnected && clock.now() - this.connectedAt > MAX_RETRY_MS) this.failures = 0
    const pause = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, MAX_RETRY_MS)
    this.retryAt = clock.now() + pause * (0.25 + 0.75 * random())
    // One dropped connection, as in a restart, is not worth a warning unless the next attempt fails too.
    this.state = wasConnected && state === 'unreachable' ? 'connecting' : state
    if (this.state === 'connecting') return
    const server = `The Heatsink server at ${new URL(this.settings.url).host}`
    warnings.withdraw(state === 'refused' ? 'server-unreachable' : 'server-refused')
    warnings.raiseOnce(
      state === 'refused'
        ? {
            code: 'server-refused',
            message: `${server} does not take this agent. ${cause}`,
            remedy: `${remedy} ${STAYS}`.trim(),
          }
        : {
            code: 'server-unreachable',
            message: `${server} cannot be reached: ${cause}.`,
            remedy: `Check the URL, that heatsink serve runs there, and that what is between passes WebSockets. ${STAYS}`,
          },
    )
  }

  private drop(): void {
    const { socket } = this
    this.socket = undefined
    socket?.terminate()
  }
}
