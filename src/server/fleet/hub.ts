import type { IncomingMessage } from 'node:http'
import { STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import { WebSocketServer } from 'ws'
import { AGENT_PATH, MAX_TO_AGENT_BYTES, MAX_TO_SERVER_BYTES, SILENCE_MS } from '../../agent/protocol.ts'
import type { DirectiveMessage } from '../../agent/to-agent.ts'
import type { Hello } from '../../agent/to-server.ts'
import { afterIo, type Clock } from '../../base/clock.ts'
import { noop } from '../../base/noop.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { ApiError, asApiError } from '../http/errors.ts'
import type { Directive, Governance } from '../policy/governance.ts'
import { Member, type MemberHost } from './member.ts'

const MAX_AGENTS = 10_000
const PING_MS = 3000
const LOG_MS = 10_000

export interface HubParts {
  core: Core
  deployments: Deployments
  governance: Governance
  steady: Clock
  /** What the agents of this deployment have reported is no longer the same. */
  changed(deployment: string): void
}

/** The agents that are connected to this server, each kept on the directive that is meant for it. */
export class Hub implements MemberHost {
  /** Those that have a deployment, by id. */
  readonly members: Map<string, Member> = new Map()
  readonly clock: Clock
  readonly steady: Clock
  private readonly parts: HubParts
  private readonly connected = new Set<Member>()
  private readonly sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_TO_SERVER_BYTES,
  })
  private loggedAt = Number.NEGATIVE_INFINITY

  private constructor(parts: HubParts) {
    this.parts = parts
    this.clock = parts.core.clock
    this.steady = parts.steady
  }

  static async start(parts: HubParts): Promise<Hub> {
    const { core, governance, deployments, steady } = parts
    const hub = new Hub(parts)
    core.api.app.server.on('upgrade', (request, socket, head) => void hub.upgrade(request, socket, head))
    governance.on('change', () => hub.direct(hub.members.values()))
    // One that was removed while it had agents comes back with them.
    deployments.on('change', () => {
      const names = new Set(deployments.list().map(({ name }) => name))
      for (const member of hub.members.values())
        if (!names.has(member.deployment as string)) hub.introduced(member, member.hello as Hello)
    })
    await core.changes.follow('tokens', async () => {
      await core.access.reload()
      for (const member of hub.connected)
        if (!core.access.isValid(member.actor))
          member.refuse('Its token was revoked. Give it another with the agent role.')
    })
    // After the sockets have been read, in case it was this process that stood still.
    const stop = steady.every(PING_MS, () => afterIo(() => hub.ping()))
    core.jobs.signal.addEventListener('abort', () => {
      stop()
      for (const { socket } of hub.connected) socket.terminate()
    })
    return hub
  }

  introduced(member: Member, hello: Hello): void {
    const { core, deployments, changed } = this.parts
    void core.jobs.run('admitting an agent', async () => {
      let deployment: string
      try {
        deployment = await deployments.resolve({ name: hello.deployment, nodes: hello.nodes })
      } catch (error) {
        const known = asApiError(error)
        if (known) return member.refuse(known.message)
        // Without its database, the server can still serve an agent that it has placed before.
        if (member.deployment === undefined) member.socket.terminate()
        throw error
      }
      if (!member.isOpen || member.hello !== hello) return
      const twin = this.members.get(hello.id)
      if (twin && twin !== member) {
        if (twin.actor.tokenHash !== member.actor.tokenHash) return member.refuse('Another agent has its id.')
        // Its old connection, whose end this server has not seen.
        twin.socket.terminate()
        this.leave(twin)
      }
      if (member.deployment !== deployment) {
        if (member.deployment !== undefined) changed(member.deployment)
        member.deployment = deployment
        member.revision = undefined
      }
      this.members.set(hello.id, member)
      changed(deployment)
      this.direct([member])
    })
  }

  reported({ deployment }: Member): void {
    if (deployment !== undefined) this.parts.changed(deployment)
  }

  refused(member: Member, reason: string): void {
    this.leave(member)
    const now = this.steady.now()
    if (now - this.loggedAt < LOG_MS) return
    this.loggedAt = now
    const { actor, hello } = member
    this.parts.core.log.warn(
      { token: actor.name, service: hello?.service },
      `Disconnected an agent. ${reason}`,
    )
  }

  /** `json` is shared by all who are sent it. An agent that does not read is dropped, and starts afresh. */
  send({ socket }: Member, json: Buffer): void {
    if (socket.bufferedAmount > MAX_TO_AGENT_BYTES) socket.terminate()
    else socket.send(json, { binary: false }, noop)
  }

  private async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { access, jobs } = this.parts.core
    socket.on('error', noop)
    try {
      if (request.url !== AGENT_PATH)
        throw new ApiError('NOT_FOUND', `Only ${AGENT_PATH} takes an Upgrade header.`)
      const actor = await access.admit(request, 'agent')
      if (jobs.signal.aborted || this.connected.size >= MAX_AGENTS)
        throw new ApiError('UNAVAILABLE', `The server is stopping, or has its ${MAX_AGENTS} agents.`)
      this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
        const member = new Member(webSocket, actor, this)
        this.connected.add(member)
        webSocket.on('error', noop).on('close', () => {
          this.connected.delete(member)
          this.leave(member)
        })
      })
    } catch (error) {
      const { status = 500, code = 'INTERNAL', message = 'The server failed.' } = asApiError(error) ?? {}
      const body = JSON.stringify({ code, message })
      const headers = `Connection: close\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}`
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () =>
        socket.destroy(),
      )
    }
  }

  private leave(member: Member): void {
    const { hello, deployment } = member
    if (!hello || deployment === undefined || this.members.get(hello.id) !== member) return
    this.members.delete(hello.id)
    this.parts.changed(deployment)
  }

  private direct(members: Iterable<Member>): void {
    const now = this.clock.now()
    const messages = new Map<string, Buffer>()
    for (const member of members) {
      const { cohort, service } = member.hello as Hello
      const deployment = member.deployment as string
      const directive = this.parts.governance.directiveFor({ id: cohort, service, deployment })
      if (member.revision === directive.revision) continue
      member.revision = directive.revision
      const id = `${directive.revision} ${deployment}`
      const json = messages.get(id) ?? Buffer.from(JSON.stringify(messageOf(directive, deployment, now)))
      messages.set(id, json)
      this.send(member, json)
    }
  }

  private ping(): void {
    const now = this.steady.now()
    for (const member of this.connected) {
      if (now - member.heardAt > SILENCE_MS) member.socket.terminate()
      // One that has not said hello is not kept alive.
      else if (member.hello && member.isOpen) member.socket.ping()
    }
  }
}

function messageOf(
  { revision, version, policy, overlays }: Directive,
  deployment: string,
  now: number,
): DirectiveMessage {
  return {
    type: 'directive',
    deployment,
    revision,
    version,
    policy: { ...policy },
    overlays: overlays.map(({ id, rules, warm, until }) => ({ id, rules, warm, leftMs: until - now })),
  }
}
