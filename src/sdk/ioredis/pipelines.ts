import { young } from '../../base/young.ts'
import type { Engine } from '../../engine/engine.ts'
import { callsFor } from '../admission.ts'
import type { Hooks } from '../hooks.ts'
import { Pipelines } from '../pipelines.ts'
import type { PipelineResult } from '../results.ts'
import { AutoPipelines } from './auto-pipelines.ts'
import type { CommandTap } from './commands.ts'
import { lighten } from './light-pipeline.ts'
import type { IoredisLink } from './link.ts'
import { withCallback } from './settle.ts'
import { submitWhole } from './transactions.ts'
import type { Client, Command, Pipeline } from './types.ts'

/**
 * Serves cached reads inside plain pipelines, and takes them through the gate. ioredis writes a pipeline only
 * when it has counted every one of its commands, also when it sends them again after a reconnect, so the
 * commands that are left go in a pipeline of their own.
 */
export function hookPipelines(
  client: Client,
  hooks: Hooks,
  engine: Engine,
  link: IoredisLink,
  tap: CommandTap,
): void {
  const pipelines = new Pipelines(engine, tap.kit)
  const automatic = new AutoPipelines(engine, link, tap)
  for (const pipeline of client._autoPipelines.values()) automatic.hook(pipeline)

  hooks.add(
    'pipeline',
    (under) =>
      function (this: Client, ...args: unknown[]) {
        const pipeline = lighten(under.pipeline.apply(this, args), this)
        if (client.options.enableAutoPipelining) automatic.hook(pipeline)
        const { exec } = pipeline
        const wrapped = Object.hasOwn(pipeline, 'exec')
        // Inside MULTI, ioredis sends the arguments of `exec` to Redis, so there must be no more than were given.
        pipeline.exec = young((...given) => {
          const final =
            !pipeline.nodeifiedPromise && pipeline._transactions === 0 && !automatic.isAutomatic(pipeline)
          if (!final) return exec.apply(pipeline, given)
          if (wrapped) {
            // The application's own `exec` may reshape the results, so hits and refusals cannot be merged in.
            const calls = callsFor(engine, tap.kit, pipeline._queue)
            if (!calls) return exec.apply(pipeline, given)
            pipeline.exec = exec
            const whole = submitWhole(engine, tap, pipeline, calls, async () => exec.call(pipeline))
            return withCallback(whole, given[0])
          }
          const results = run(
            pipeline,
            () => lighten(under.pipeline.call(this), this),
            () => exec.call(pipeline),
          )
          if (!results) return exec.apply(pipeline, given)
          pipeline.nodeifiedPromise = true
          // A pipeline that went to Redis as it is has resolved itself by then, and this changes nothing.
          results.then((all) => pipeline.resolve(all as PipelineResult[]), pipeline.reject)
          return withCallback(pipeline.promise, given[0])
        })
        return pipeline
      },
  )

  /** Undefined if neither memory nor the gate has to do with the pipeline. */
  function run(
    pipeline: Pipeline,
    create: () => Pipeline,
    exec: () => Promise<unknown>,
  ): Promise<unknown> | undefined {
    const commands = pipeline._queue
    const sendRest = (rest: readonly Command[]): Promise<PipelineResult[]> => send(rest, create)
    const served = pipelines.serve(commands, sendRest)
    const calls = served ? undefined : callsFor(engine, tap.kit, commands)
    if (!calls) return served
    if (!calls.some(({ spec }) => spec.effect === 'transaction'))
      return pipelines.admit(commands, calls, sendRest)
    return submitWhole(engine, tap, pipeline, calls, exec, (error) => commands.map(() => [error]))
  }
}

function send(commands: readonly Command[], create: () => Pipeline): Promise<PipelineResult[]> {
  const pipeline = create()
  for (const command of commands) pipeline.sendCommand(command)
  return pipeline.exec() as Promise<PipelineResult[]>
}
