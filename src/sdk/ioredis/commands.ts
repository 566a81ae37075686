import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import { type CommandSpec, commandSpec } from '../../redis/commands.ts'
import { toKey } from '../../redis/key.ts'
import { applicant, type Kit } from '../admission.ts'
import type { Hooks, Method } from '../hooks.ts'
import { Coalescer } from './coalescer.ts'
import { DemotionGuard } from './demotion.ts'
import { kitOf } from './kit.ts'
import type { IoredisLink } from './link.ts'
import { dropTraced, onSettled, settleWith } from './settle.ts'
import { addressOf, type Client, type Command } from './types.ts'

/** Commands pass `sendCommand` again after an offline queue, a reconnect, a redirection or an automatic pipeline. */
const SEEN = Symbol('heatsink.seen')
type Marked = Command & { [SEEN]?: CommandSpec }

const SUBSCRIBES = new Set(['subscribe', 'psubscribe', 'ssubscribe'])
const HANDSHAKE = new Set(['hello', 'auth', 'client', 'info', 'cluster', 'readonly'])

/** Shows the engine every command that goes to Redis, whichever way the application sends it. */
export class CommandTap {
  private readonly client: Client
  private readonly engine: Engine
  private readonly link: IoredisLink
  readonly kit: Kit<Command>
  readonly coalescer: Coalescer = new Coalescer()

  constructor(client: Client, engine: Engine, link: IoredisLink) {
    this.client = client
    this.engine = engine
    this.link = link
    this.kit = kitOf(this, link)
  }

  hookClient(hooks: Hooks): void {
    const tap = this
    hooks.add(
      'sendCommand',
      (under) =>
        function (this: Client, command: Marked, stream?: unknown, node?: { redis?: Client }) {
          if (!stream && !tap.link.clustered && tap.isOurs(command)) return tap.passOwn(under, this, command)
          const nothingNew =
            (stream && command[SEEN]?.read) || tap.isOurs(command) || isHandshake(this, command)
          if (nothingNew) return under.sendCommand.call(this, command, stream, node)
          const spec = tap.specOf(command)
          if (spec.read && !stream && !node && tap.answer(command)) return command.promise
          const gated = tap.engine.gate.active && !stream && !command[SEEN]
          if (gated && tap.admit(command, spec, () => tap.pass(under, command, spec, stream, node)))
            return command.promise
          return tap.pass(under, command, spec, stream, node)
        },
    )
  }

  /** For what is sent straight to a node of a cluster, such as FLUSHALL on each of `nodes()`. */
  hookNode(hooks: Hooks): void {
    const tap = this
    const demotion = new DemotionGuard(this.link.OwnCommand)
    hooks.add(
      'sendCommand',
      (under) =>
        function (this: Client, command: Marked, stream?: unknown) {
          demotion.before(this, command)
          if (tap.isOurs(command))
            return stream ? under.sendCommand.call(this, command, stream) : tap.passOwn(under, this, command)
          const spec = command[SEEN] ?? tap.specOf(command)
          const held = tap.hold(this, spec, stream)
          if (!command[SEEN] && !isHandshake(this, command)) {
            tap.sending(command, spec, stream, this)
          }
          const result = under.sendCommand.call(this, command, stream)
          if (!held) tap.coalescer.release()
          return result
        },
    )
  }

  /** The application has issued the command. Waiting reads must have been sent. */
  issued(command: Marked, spec: CommandSpec = this.specOf(command)): void {
    command[SEEN] = spec
    const settled = this.engine.issued(spec, command.args)
    if (settled) onSettled(command, settled)
  }

  /** The form of a read that ioredis built itself. */
  formOf(command: Command): Form | undefined {
    const binary = !command.replyEncoding
    const ordinary = command.constructor === this.link.Command && (binary || command.replyEncoding === 'utf8')
    return ordinary ? this.link.forms.get(command.name, binary) : undefined
  }

  specOf(command: Command): CommandSpec {
    const spec = commandSpec(command.name)
    // Over RESP2 a subscriber can no longer read, so subscribing changes what every read gives.
    const endsReads = spec.effect === 'none' && SUBSCRIBES.has(spec.name) && !this.link.clustered
    return endsReads && this.client.condition?.protocol !== 3 ? commandSpec('select') : spec
  }

  /** True if the gate has taken the command. It calls `send` if and when the command may go. */
  private admit(command: Command, spec: CommandSpec, send: () => unknown): boolean {
    const { engine } = this
    const call = engine.gate.callFor(spec, command.args)
    if (!call) return false
    const { apply } = applicant(engine, this.kit, command, call)
    engine.gate.submit([call], 'single', ([verdict = {}]) => {
      if (apply(verdict)) dropTraced(command, send())
    })
    return true
  }

  private pass(
    under: Record<'sendCommand', Method>,
    command: Marked,
    spec: CommandSpec,
    stream: unknown,
    node?: { redis?: Client },
  ): unknown {
    const { client, link } = this
    const held = !link.clustered && this.hold(client, spec, stream)
    this.sending(command, spec, stream, node?.redis)
    const result = under.sendCommand.call(client, command, stream, node)
    if (!held && !link.clustered) this.coalescer.release()
    return result
  }

  /** The gate sends the application's reads as commands of its own, and they must leave as cheaply. */
  private passOwn(under: Record<'sendCommand', Method>, connection: Client, command: Command): unknown {
    const spec = commandSpec(command.name)
    if (this.engine.gate.active) this.hold(connection, spec, undefined)
    const result = under.sendCommand.call(connection, command)
    if (spec.effect !== 'read') this.coalescer.release()
    return result
  }

  private hold(connection: Client, spec: CommandSpec, stream: unknown): boolean {
    if (!spec.read || stream || this.engine.bypassed) return false
    this.coalescer.hold(connection)
    return true
  }

  private isOurs(command: Command): boolean {
    return command.constructor === this.link.OwnCommand || this.engine.closed
  }

  /** Offers a read that came past the methods, through a subclass or a function bound before `attach`. */
  private answer(command: Marked): boolean {
    const { engine } = this
    const [key] = command.args
    if (command[SEEN] || key === undefined || this.client.options.enableAutoPipelining) return false
    const mayBeHot = engine.reader.seesAll || (engine.hotKeys.size > 0 && engine.hotKeys.get(toKey(key)))
    const form = mayBeHot && this.formOf(command)
    const offered = form && form.spec.name !== 'mget' && !engine.routes.takes(form, command.args)
    const answer =
      offered && !engine.gate.translates(form.spec, command.args) && engine.reader.offer(form, command.args)
    if (!answer) return false
    settleWith(command, answer)
    return true
  }

  private sending(command: Marked, spec: CommandSpec, stream: unknown, node: Client | undefined): void {
    const { engine } = this
    // A pipeline reaches the socket in one write after its last command. Anything sent in the middle would
    // be written before it but queued inside it, and get another command's reply.
    if (!stream) engine.sharing.flush()
    else if (!command[SEEN] && !command.pipelineIndex) engine.barrier()
    if (command[SEEN]) {
      const settled = engine.reissued(spec, command.args)
      if (settled) onSettled(command, settled)
    } else {
      this.issued(command, spec)
    }
    if (spec.effect === 'transaction' || spec.name === 'reset') {
      engine.session.closing(spec.name, node && addressOf(node))
    }
  }
}

/** What the client sends by itself to set a connection up as the last one was. */
function isHandshake({ status, condition }: Client, { name, args }: Command): boolean {
  return (
    status === 'connect' &&
    (HANDSHAKE.has(name) || (name === 'select' && Number(args[0]) === condition?.select))
  )
}
