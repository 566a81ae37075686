import type { Engine } from '../../engine/engine.ts'
import type { CommandTap } from './commands.ts'
import type { IoredisLink } from './link.ts'
import type { Command, Pipeline } from './types.ts'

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
    pipeline.sendCommand = (command) => next.call(pipeline, this.entering(pipeline, command))
  }

  private callbacksOf(pipeline: Pipeline): unknown[] | undefined {
    return this.isAutomatic(pipeline) ? Reflect.get(pipeline, this.callbacksKey as symbol) : undefined
  }

  private entering(pipeline: Pipeline, command: Command): Command {
    const { engine, link } = this
    const callbacks = this.callbacksOf(pipeline)
    if (!callbacks) return command
    const { standIn } = link
    link.standIn = undefined
    if (standIn || engine.closed) return standIn ?? command
    if (engine.sharing.isGathering) {
      // The waiting reads may enter this pipeline first, and ioredis 5 has already added this command's callback.
      const early = callbacks.splice(pipeline.length)
      engine.sharing.flush()
      callbacks.push(...early)
    }
    this.tap.issued(command)
    return command
  }
}
