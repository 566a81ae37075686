import { noop } from '../../base/noop.ts'
import { young } from '../../base/young.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Call } from '../../engine/overload/call.ts'
import { applicant } from '../admission.ts'
import type { CommandTap } from './commands.ts'
import type { IoredisLink } from './link.ts'
import type { Command, Pipeline } from './types.ts'

type Callback = (error: unknown, value?: unknown) => void

/**
 * With autopipelining, a command waits in a hidden pipeline and reaches `sendCommand` up to a round trip after
 * the application issued it. A write must take effect on the cache at once, so it is seen as it enters.
 */
export class AutoPipelines {
  private readonly engine: Engine
  private readonly link: IoredisLink
  private readonly tap: CommandTap
  /** The property under which ioredis keeps an automatic pipeline's callbacks, one for each command. */
  private callbacksKey: symbol | undefined

  constructor(engine: Engine, link: IoredisLink, tap: CommandTap) {
    this.engine = engine
    this.link = link
    this.tap = tap
  }

  isAutomatic(pipeline: Pipeline): boolean {
    this.callbacksKey ??= Object.getOwnPropertySymbols(pipeline).find(
      (key) => key.description === 'callbacks',
    )
    return this.callbacksKey !== undefined && this.callbacksKey in pipeline
  }

  /** For any new pipeline: ioredis marks it as automatic only after creating it. */
  hook(pipeline: Pipeline): void {
    const next = pipeline.sendCommand
    for (const command of pipeline._queue) if (this.callbacksOf(pipeline)) this.tap.issued(command)
    pipeline.sendCommand = young((command) => {
      const entering = this.entering(pipeline, command)
      return entering ? next.call(pipeline, entering) : pipeline
    })
  }

  private callbacksOf(pipeline: Pipeline): Callback[] | undefined {
    return this.isAutomatic(pipeline) ? Reflect.get(pipeline, this.callbacksKey as symbol) : undefined
  }

  /** The command that enters the pipeline, if any does. */
  private entering(pipeline: Pipeline, command: Command): Command | undefined {
    const { engine, link, tap } = this
    const callbacks = this.callbacksOf(pipeline)
    if (!callbacks) return command
    const { standIn } = link
    link.standIn = undefined
    if (standIn || engine.closed) return standIn ?? command
    const call = engine.gate.active ? engine.gate.callFor(tap.specOf(command), command.args) : undefined
    if (call || engine.sharing.isGathering) {
      // Other commands may enter this pipeline first, and ioredis 5 has already added this one's callback.
      const [early] = callbacks.splice(pipeline.length)
      const elsewhere = call && this.admit(command, call)
      if (elsewhere) {
        takeCallback(callbacks, early, (callback) =>
          elsewhere.then((value) => callback(null, value), callback),
        )
        return undefined
      }
      engine.sharing.flush()
      if (early) callbacks.push(early)
    }
    tap.issued(command)
    return command
  }

  /** The outcome of a command that the gate refuses, holds or sends elsewhere. Undefined if it may go now. */
  private admit(command: Command, call: Call): Promise<unknown> | undefined {
    const { engine, link, tap } = this
    const { apply } = applicant(engine, tap.kit, command, call)
    let held = false
    let goesNow = false
    const outcome = new Promise((resolve) => {
      engine.gate.submit([call], 'single', ([verdict = {}]) => {
        if (!apply(verdict)) resolve(command.promise)
        else if (!held) goesNow = true
        else {
          engine.sharing.flush()
          tap.issued(command)
          resolve(link.enqueue(command, call.keys[0] ?? '') ?? link.client.sendCommand(command))
        }
      })
    })
    held = true
    outcome.catch(noop)
    return goesNow ? undefined : outcome
  }
}

/** Hands over the callback of a command that leaves its pipeline. ioredis 6 adds it right after the command. */
function takeCallback(
  callbacks: Callback[],
  early: Callback | undefined,
  take: (callback: Callback) => void,
): void {
  if (early) {
    take(early)
    return
  }
  callbacks.push = (callback: Callback) => {
    Reflect.deleteProperty(callbacks, 'push')
    take(callback)
    return callbacks.length
  }
}
