import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Settled } from '../../engine/engine.ts'
import type { Call } from '../../engine/overload/call.ts'
import { commandSpec } from '../../redis/commands.ts'
import { callsFor } from '../admission.ts'
import { Pipelines } from '../pipelines.ts'
import type { PipelineResult } from '../results.ts'
import { argsOf, Command, faultIn, specOf } from './command.ts'
import { AS_IS } from './front.ts'
import { performSeveral, type Several, single } from './intents.ts'
import type { NodeRedisLink } from './link.ts'
import { measurable } from './shapes.ts'
import type { Aim, Tap } from './tap.ts'
import type { Queued } from './types.ts'

export interface BatchWay extends Aim {
  send(commands: readonly Queued[]): Promise<unknown[]>
}

const MULTI = commandSpec('multi')
const EXEC = commandSpec('exec')

/** What `multi()` builds, whether it is then run as a transaction or as a pipeline. */
export class Batches {
  /** The lists that the engine knows of, so that their connection does not show them again. */
  readonly known: WeakSet<readonly Queued[]> = new WeakSet()
  private readonly tap: Tap
  private readonly pipelines: Pipelines<Command>

  constructor(tap: Tap) {
    this.tap = tap
    this.pipelines = new Pipelines(tap.engine, tap.kit)
  }

  run(batch: Several, way: BatchWay): Promise<unknown[]> {
    const { engine, kit } = this.tap
    if (engine.closed) return way.send(batch.commands)
    const atomic = batch.method === '_executeMulti'
    const mayServe = !atomic && !way.lease && this.pipelines.mayServe
    if (!mayServe && !engine.gate.active) return this.send(batch, [...batch.commands], way)

    const commands = batch.commands.map(({ args }) => {
      const command = new Command(single(args, batch.options)).quietly()
      if (!atomic) command.form = this.tap.formOf(command.spec, command.intent, way)
      return command
    })
    const sendRest = (rest: readonly Command[]): Promise<PipelineResult[]> => this.sendRest(batch, rest, way)
    const served = mayServe && this.pipelines.serve(commands, sendRest)
    if (served) return served.then(repliesOf)
    const calls = callsFor(engine, kit, commands)
    if (!calls) return this.send(batch, [...batch.commands], way)
    const leave = way.lease?.waitAtGate() ?? noop
    const whole = atomic || calls.some(({ spec }) => spec.effect === 'transaction')
    const replies = whole
      ? this.admitWhole(batch, commands, calls, way)
      : this.pipelines.admit(commands, calls, sendRest).then(repliesOf)
    return replies.finally(leave)
  }

  /** Sends all of a transaction, or none of it. */
  private admitWhole(batch: Several, commands: Command[], calls: Call[], way: BatchWay): Promise<unknown[]> {
    const { engine, front, link } = this.tap
    const { gate } = engine
    const { lease } = way
    const watched = front.lends && lease?.connection.isWatching ? lease.connection : undefined
    const atomic = batch.method === '_executeMulti'
    const all = atomic ? [gate.describe(MULTI, []), ...calls, gate.describe(EXEC, [])] : calls
    return new Promise((resolve, reject) => {
      gate.submit(all, 'transaction', ([given = {}]) => {
        const spans = watched && !(given instanceof Error) && given.via
        const message =
          'One transaction cannot span two servers: its keys live on a dedicated Redis, and its WATCH does not'
        const verdict = spans ? new HeatsinkError('ROUTE_REFUSED', message) : given
        if (verdict instanceof Error) {
          // EXEC would have ended the WATCH.
          if (watched) front.during(AS_IS, () => watched.unwatch()).catch(noop)
          reject(verdict)
          return
        }
        const { via, done } = verdict
        for (const [index, command] of commands.entries())
          command.unlinked = gate.unlinks(calls[index] as Call)
        const queued = commands.map(queuedOf)
        const options = { ...batch.options, typeMapping: link.forms.mappingOf(batch.options) }
        const sent = via
          ? ((via as NodeRedisLink).front.run(
              calls.flatMap(({ keys }) => keys)[0] ?? '',
              false,
              (connection) => performSeveral(connection, { ...batch, rest: [], options }, queued),
            ) as Promise<unknown[]>)
          : this.send(batch, queued, way)
        if (done) {
          sent.then(
            (replies) => done(replies.find((reply) => reply instanceof Error)),
            (error) => done(faultIn(error)),
          )
        }
        resolve(sent)
      })
    })
  }

  /** node-redis fails a whole pipeline with its first error, and tells nothing of the other commands. */
  private sendRest(batch: Several, commands: readonly Command[], way: BatchWay): Promise<PipelineResult[]> {
    return this.send(batch, commands.map(queuedOf), way).then(
      (replies) =>
        commands.map((command, index): PipelineResult => {
          command.resolve(replies[index])
          return [null, replies[index]]
        }),
      (error) =>
        commands.map((command): PipelineResult => {
          command.reject(error)
          return [error]
        }),
    )
  }

  private send({ method }: Several, commands: readonly Queued[], way: BatchWay): Promise<unknown[]> {
    const { tap } = this
    const { engine, front } = tap
    const atomic = method === '_executeMulti'
    const watched = atomic && !front.lends ? engine.session.watchedKeys() : []
    engine.sharing.flush()
    const opened = atomic ? tap.issued(MULTI, [], way) : undefined
    const listeners = commands.map(({ args: line }): Settled | undefined => {
      const spec = specOf(line)
      return tap.issued(spec, argsOf(spec, line), way)
    })
    if (atomic) tap.issued(EXEC, [], way)
    opened?.(true)
    this.known.add(commands)
    const sent = way.send(commands)
    if (watched.length === 0 && !listeners.some(Boolean)) return sent
    return sent.then(
      (replies) => {
        for (const [index, settled] of listeners.entries())
          settled?.(!(replies[index] instanceof Error), measurable(replies[index]))
        return replies
      },
      (error) => {
        for (const settled of listeners) settled?.(false)
        // A transaction that never left, for a full queue or a timeout, has not ended its WATCH.
        if (watched.length > 0 && tap.connections.anyWatching)
          for (const key of watched) engine.session.opening('watch', [key])
        throw error
      },
    )
  }
}

function queuedOf({ intent: { line }, args, unlinked }: Command): Queued {
  return { args: unlinked ? ['UNLINK', ...args] : line }
}

function repliesOf(results: readonly PipelineResult[]): unknown[] {
  return results.map(([error, value]) => {
    if (error) throw error
    return value
  })
}
