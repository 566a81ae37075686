import { hash } from 'node:crypto'
import type { WebSocket } from 'ws'
import { idOf, MAX_REPORTED_KEYS, MAX_TO_SERVER_BYTES, PROTOCOL, REFUSED } from '../../agent/protocol.ts'
import { type Hello, type KeyRow, type Status, type ToServer, toServer } from '../../agent/to-server.ts'
import type { Clock } from '../../base/clock.ts'
import { TokenBucket } from '../../engine/overload/allowance.ts'
import type { Limit } from '../../policy/overload.ts'
import type { Actor } from '../access/schemas.ts'
import type { AgentInfo } from './schemas.ts'
import type { Sum } from './sum.ts'

/** An agent sends at most 20 jumps and a few other messages a second. The bursts cover a stall of the server. */
const MESSAGES = { perSecond: 50, burst: 500 } as Limit
const BYTES = { perSecond: MAX_TO_SERVER_BYTES, burst: 8 * MAX_TO_SERVER_BYTES } as Limit
const MAX_REASON_LENGTH = 120
const CLOSE_MS = 1000

const NO_STATUS: Omit<Status, 'type'> = {
  appliedVersion: null,
  appliedRevision: null,
  refusal: null,
  warnings: [],
  warm: [],
}

export interface MemberHost {
  /** Unix milliseconds. */
  clock: Clock
  /** Monotonic, for what must not move with the time of day. */
  steady: Clock
  introduced(member: Member, hello: Hello): void
  reported(member: Member): void
  refused(member: Member, reason: string): void
}

/** One connected agent. Whatever it sends is checked here, before anything else sees it. */
export class Member {
  readonly socket: WebSocket
  readonly actor: Actor
  hello: Hello | undefined
  deployment: string | undefined
  /** Its latest report. */
  sum: Sum | undefined
  own: { digest: string; policy: object } | undefined
  /** Of the directive that it was sent last. */
  revision: string | undefined
  /** By the steady clock. */
  heardAt: number
  reportedAt = 0
  private readonly host: MemberHost
  private readonly connectedAt: number
  private readonly messages: TokenBucket
  private readonly bytes: TokenBucket
  private status = NO_STATUS
  private seenAt: number

  constructor(socket: WebSocket, actor: Actor, host: MemberHost) {
    this.socket = socket
    this.actor = actor
    this.host = host
    this.connectedAt = this.seenAt = host.clock.now()
    this.heardAt = host.steady.now()
    this.messages = new TokenBucket(MESSAGES, this.heardAt)
    this.bytes = new TokenBucket(BYTES, this.heardAt)
    socket.on('message', (data) => this.receive(data as Buffer))
    socket.on('ping', (data) => this.admits(data))
    socket.on('pong', (data) => this.admits(data))
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN
  }

  /** Undefined until it has a deployment. */
  info(): AgentInfo | undefined {
    const { hello, deployment, connectedAt, seenAt, status } = this
    if (!hello || deployment === undefined) return undefined
    const { id, kind, service, host, pid, version } = hello
    return { id, kind, service, deployment, host, pid, version, connectedAt, seenAt, ...status }
  }

  /** The agent shows `reason` to its application. */
  refuse(reason: string): void {
    if (!this.isOpen) return
    this.socket.close(REFUSED, reason.replace(/[^ -~]/g, '?').slice(0, MAX_REASON_LENGTH))
    setTimeout(() => this.socket.terminate(), CLOSE_MS).unref()
    this.host.refused(this, reason)
  }

  private admits({ length }: Buffer): boolean {
    const now = this.host.steady.now()
    if (this.messages.delay(1, false, now) + this.bytes.delay(length, false, now) > 0)
      this.refuse('It sent more than an agent may.')
    this.messages.take(1)
    this.bytes.take(length)
    this.heardAt = now
    return this.isOpen
  }

  private receive(data: Buffer): void {
    if (!this.admits(data)) return
    const message = read(data)
    const { hello, host } = this
    this.seenAt = host.clock.now()
    if (typeof message === 'string') {
      this.refuse(message)
    } else if (message.type === 'hello' && message.id === (hello ?? message).id) {
      this.hello = message
      host.introduced(this, message)
    } else if (!hello || message.type === 'hello') {
      this.refuse('It must say hello first, and keep its id.')
    } else if (message.type === 'status') {
      const { type: _, ...status } = message
      this.status = status
    } else if (message.type === 'own') {
      this.own = { digest: hash('sha1', data), policy: message.policy }
    } else if (message.type === 'report') {
      this.sum = { ...message, agents: 1, service: hello.service }
      this.reportedAt = this.heardAt
      host.reported(this)
    } else if (this.sum) {
      this.sum.keys = replacing(this.sum.keys, message.keys)
      host.reported(this)
    }
  }
}

/** The message, or what is wrong with it. */
function read(data: Buffer): ToServer | string {
  try {
    const json = JSON.parse(data.toString())
    if (json?.type === 'hello' && json.protocol !== PROTOCOL)
      return `The server speaks version ${PROTOCOL} of the protocol, and the agent another. Run the same release on both.`
    const { data: message, error } = toServer.safeParse(json)
    if (message?.type === 'own' && !isShallow(message.policy, 6)) return 'Its policy is nested too deeply.'
    return message ?? `It sent a message with a bad ${error?.issues[0]?.path.join('.') || 'type'}.`
  } catch {
    return 'It sent a message that is not JSON.'
  }
}

/** What is nested without limit cannot be turned back into JSON. */
function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true
  return depth > 0 && Object.values(value).every((item) => isShallow(item, depth - 1))
}

function replacing(rows: KeyRow[], jumped: KeyRow[]): KeyRow[] {
  const ids = new Set(jumped.map(idOf))
  return [...jumped, ...rows.filter((row) => !ids.has(idOf(row)))].slice(0, MAX_REPORTED_KEYS)
}
