import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import { keysOf } from '../../redis/commands.ts'
import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import { AutoPipelines } from './auto-pipelines.ts'
import type { CommandTap } from './commands.ts'
import type { IoredisLink } from './link.ts'
import { resolveWith, withCallback } from './settle.ts'
import type { Client, Command, Pipeline, PipelineResult } from './types.ts'

/**
 * Serves cached reads inside plain pipelines. ioredis writes a pipeline only when it has counted every one of
 * its commands, also when it sends them again after a reconnect, so the rest go in a pipeline of their own.
 */
export function hookPipelines(
  client: Client,
  hooks: Hooks,
  engine: Engine,
  link: IoredisLink,
  tap: CommandTap,
): void {
  const automatic = new AutoPipelines(engine, link, tap)
  for (const pipeline of client._autoPipelines.values()) automatic.hook(pipeline)

  hooks.add(
    'pipeline',
    (under) =>
      function (this: Client, ...args: unknown[]) {
        const pipeline: Pipeline = under.pipeline.apply(this, args)
        if (client.options.enableAutoPipelining) automatic.hook(pipeline)
        const { exec } = pipeline
        // Inside MULTI, ioredis sends the arguments of `exec` to Redis, so there must be no more than were given.
        pipeline.exec = (...given) => {
          const plain = engine.policy.caches && !pipeline.nodeifiedPromise && !automatic.isAutomatic(pipeline)
          if (!plain || !engine.reader.isOpen() || !serve(pipeline, () => under.pipeline.call(this))) {
            return exec.apply(pipeline, given)
          }
          pipeline.nodeifiedPromise = true
          return withCallback(pipeline.promise, given[0])
        }
        return pipeline
      },
  )

  /** Runs the pipeline if memory answers any of it. */
  function serve(pipeline: Pipeline, create: () => Pipeline): boolean {
    if (engine.hotKeys.size === 0 && !engine.reader.pins) return false
    const commands = pipeline._queue
    const forms = cacheable(commands)
    if (!forms) return false
    const now = engine.clock.now()
    const results: (PipelineResult | undefined)[] = []
    const misses: Command[] = []
    for (const [index, command] of commands.entries()) {
      const form = forms[index]
      const hit = form && engine.reader.recall(form, command.args, now)
      results.push(hit && [null, hit.value])
      if (!hit) misses.push(command)
    }
    if (misses.length === commands.length) return false

    let fromRedis: Promise<unknown>
    if (misses.length > 0) {
      const rest = create()
      for (const command of misses) rest.sendCommand(command)
      fromRedis = rest.exec()
    } else {
      fromRedis = engine.reader.deliver([], now)
    }
    for (const [index, hit] of results.entries()) if (hit) resolveWith(commands[index] as Command, hit[1])
    fromRedis.then((answers) => {
      let taken = 0
      pipeline.resolve(
        results.map((hit) => hit ?? ((answers as PipelineResult[])[taken++] as PipelineResult)),
      )
    }, pipeline.reject)
    return true
  }

  /** The form of each read that no earlier command in the pipeline can affect. Undefined to leave it all alone. */
  function cacheable(commands: readonly Command[]): (Form | undefined)[] | undefined {
    const written = new Set<Key>()
    const forms: (Form | undefined)[] = []
    let node: string | undefined
    for (const command of commands) {
      const spec = tap.specOf(command)
      if (spec.effect === 'transaction' || spec.effect === 'everything') return undefined
      const keys = spec.effect === 'none' ? [] : keysOf(spec, command.args)
      if (link.clustered && keys[0] !== undefined && spec.effect !== 'unknown') {
        // The bare client refuses a pipeline that spans nodes, so it must not start to work when a key is hot.
        const owner = link.nodeOf(keys[0])
        if (node !== undefined && owner !== node) return undefined
        node = owner
      }
      if (spec.effect !== 'read') for (const key of keys) written.add(key)
      forms.push(spec.read && !keys.some((key) => written.has(key)) ? tap.formOf(command) : undefined)
    }
    return forms
  }
}
