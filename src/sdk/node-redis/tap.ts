import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Engine, Settled } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import type { Call } from '../../engine/overload/call.ts'
import { type CommandSpec, keysOf } from '../../redis/commands.ts'
import { type Argument, toKey } from '../../redis/key.ts'
import { applicant, type Kit } from '../admission.ts'
import { Batches } from './batches.ts'
import { spansSlots } from './cluster.ts'
import { argsOf, Command, kitOf, specOf } from './command.ts'
import { Connections, type Lease } from './connections.ts'
import { AS_IS, type Front, type Pass } from './front.ts'
import { intentOf, performSeveral, type Single } from './intents.ts'
import type { NodeRedisLink } from './link.ts'
import { measurable } from './shapes.ts'
import type { Options, Task } from './types.ts'

/** Where the application has aimed a command. */
export interface Aim {
  /** The key that a cluster routes by. */
  key?: Argument | undefined
  wantsPrimary?: boolean | undefined
  /** Set if it was called on one of the client's connections, not on the client. */
  lease?: Lease | undefined
}

export interface Way extends Aim {
  send(pass: Pass): Promise<unknown>
}

const DIRECT: Pass = { direct: true }
const UNLINK: Pass = { unlink: true }

/** Shows the engine every command that goes to Redis, whichever way the application sends it. */
export class Tap {
  readonly engine: Engine
  readonly link: NodeRedisLink
  readonly front: Front
  readonly kit: Kit<Command>
  readonly connections: Connections
  readonly batches: Batches
  private readonly hasOwnCache: boolean

  constructor(engine: Engine, link: NodeRedisLink) {
    this.engine = engine
    this.link = link
    this.front = link.front
    this.kit = kitOf(link)
    this.connections = new Connections(this)
    this.batches = new Batches(this)
    this.hasOwnCache = this.front.self.clientSideCache !== undefined
  }

  /** A task that node-redis has made of a command or a batch. `dispatch` gets a task its connection. */
  task(
    task: Task,
    dispatch: (task: Task) => Promise<unknown>,
    aim: Aim,
    options?: Options,
  ): Promise<unknown> {
    const { front } = this
    const intent = intentOf(task, options)
    if (intent && 'line' in intent) {
      // Spreading `aim` would cost a tenth of the command.
      const { key, wantsPrimary, lease } = aim
      return this.single(intent, {
        key,
        wantsPrimary,
        lease,
        send: (pass) => dispatch(front.known(task, pass)),
      })
    }
    if (!intent) {
      this.engine.barrier()
      return dispatch(front.unknown(task))
    }
    return this.batches.run(intent, {
      ...aim,
      send: (commands) =>
        dispatch(front.unknown((connection) => performSeveral(connection, intent, commands))) as Promise<
          unknown[]
        >,
    })
  }

  single(intent: Single, way: Way): Promise<unknown> {
    const { engine } = this
    if (engine.closed) return way.send(AS_IS)
    const spec = specOf(intent.line)
    const args = argsOf(spec, intent.line)
    const answer = spec.read && !way.lease && this.offer(spec, args, intent, way)
    if (answer) return answer
    const call = engine.gate.active && engine.gate.callFor(spec, args)
    const pass = this.hasOwnCache && spec.effect === 'read' && this.isOurs(spec, args) ? DIRECT : AS_IS
    return call ? this.admit(intent, call, way, pass) : this.pass(spec, args, way, pass)
  }

  /** The application has issued a command that now goes to Redis. Waiting reads must have been sent. */
  issued(spec: CommandSpec, args: readonly Argument[], { key, lease }: Aim): Settled | undefined {
    const { engine, front } = this
    if (lease) lease.follow(spec)
    const ownSession = lease !== undefined && front.lends
    if (spec.effect === 'transaction' && ownSession) return undefined
    const settled = engine.issued(spec, args)
    if ((spec.effect !== 'transaction' && spec.name !== 'reset') || ownSession) return settled
    const routed = front.clustered && key !== undefined ? front.nodeOf(toKey(key)) : undefined
    engine.session.closing(spec.name, lease?.address ?? routed)
    return spec.name === 'watch' || spec.name === 'multi' ? this.connections.opening(spec, args) : settled
  }

  /** The form of a read whose caller may be given an answer from elsewhere. */
  formOf(spec: CommandSpec, intent: Single, { lease }: Aim): Form | undefined {
    const { options } = intent
    const refuses = lease || options?.cache === false || options?.chainId || options?.abortSignal?.aborted
    return refuses ? undefined : this.link.forms.of(spec, intent)
  }

  /** A shared read is sent with the client's options, so its caller must have asked for nothing else. */
  mayShare(options: Options | undefined): boolean {
    const usual = this.link.options
    if (!options) return true
    const { abortSignal, asap, timeout, rejectInFlight } = options
    return !abortSignal && !asap && timeout === usual.timeout && rejectInFlight === usual.rejectInFlight
  }

  /** Otherwise the read goes on as a command. */
  isOffered(form: Form, args: readonly Argument[]): boolean {
    const { routes, gate, closed } = this.engine
    if (closed || routes.takes(form, args) || gate.translates(form.spec, args)) return false
    if (this.hasOwnCache && !this.isOurs(form.spec, args)) return false
    const { clustered, unroutedWrites } = this.front
    // EXISTS and MGET take the slow way of DEL and MSET on the bare client, and so stay behind them.
    return !(clustered && form.spec.read.multiKey && (unroutedWrites > 0 || spansSlots(args)))
  }

  /** A client with a cache of its own keeps the keys that have no rule. */
  private isOurs(spec: CommandSpec, args: readonly Argument[]): boolean {
    const { scopes, policy, bypassed } = this.engine
    if (scopes.current()?.exact) return true
    return !bypassed && keysOf(spec, args).some((key) => policy.ruleFor(key) !== undefined)
  }

  private offer(spec: CommandSpec, args: Argument[], intent: Single, aim: Aim): Promise<unknown> | undefined {
    const { engine, front } = this
    const { reader, hotKeys } = engine
    const [key] = args
    if (key === undefined) return undefined
    const mayBeHot = reader.seesAll || (hotKeys.size > 0 && (spec.name === 'mget' || hotKeys.get(toKey(key))))
    const form = mayBeHot && this.formOf(spec, intent, aim)
    if (!form || !this.isOffered(form, args)) return undefined
    if (this.mayShare(intent.options) && !(aim.wantsPrimary && front.usesReplicas))
      return reader.offer(form, args)
    if (!engine.policy.caches || !reader.isOpen()) return undefined
    const now = engine.clock.now()
    const hit = reader.recall(form, args, now)
    return hit && reader.deliver(hit.value, now)
  }

  private pass(spec: CommandSpec, args: readonly Argument[], way: Way, pass: Pass): Promise<unknown> {
    this.engine.sharing.flush()
    const settled = this.issued(spec, args, way)
    if (!settled) return way.send(pass)
    return way.send(pass).then(
      (reply) => {
        settled(true, measurable(reply))
        return reply
      },
      (error) => {
        settled(false)
        throw error
      },
    )
  }

  private admit(intent: Single, call: Call, way: Way, pass: Pass): Promise<unknown> {
    const { engine } = this
    const { lease } = way
    const elsewhere = call.keys.some((key) => engine.policy.routeOf(key))
    if (elsewhere && call.spec.name === 'watch') {
      // node-redis notices a lost WATCH only on the client that both sent it and runs the transaction.
      const message = 'WATCH of a key that lives on a dedicated Redis must be sent on the dedicated client'
      return Promise.reject(new HeatsinkError('ROUTE_REFUSED', message))
    }
    if (lease?.inMulti && this.front.lends) {
      if (!elsewhere && !engine.gate.translator?.concerns(call))
        return this.pass(call.spec, call.args, way, pass)
      // After a malformed command, Redis itself refuses the EXEC.
      this.front.during(AS_IS, () => lease.connection.sendCommand(['GET'])).catch(noop)
      const message =
        'A split or routed key cannot be used in a MULTI that is sent command by command; use multi()'
      return Promise.reject(new HeatsinkError('IN_TRANSACTION', message))
    }
    const command = new Command(intent)
    command.form = this.formOf(call.spec, intent, way)
    const { apply } = applicant(engine, this.kit, command, call)
    const leave = lease?.waitAtGate()
    if (leave) command.listeners.push(leave)
    engine.gate.submit([call], 'single', ([verdict = {}]) => {
      if (!apply(verdict)) return
      leave?.()
      this.pass(call.spec, call.args, way, command.unlinked ? UNLINK : pass).then(
        command.resolve,
        command.reject,
      )
    })
    return command.promise
  }
}
