import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import type { Call } from '../../engine/overload/call.ts'
import { keysOf } from '../../redis/commands.ts'
import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import { applicant, callsFor } from './admission.ts'
import { AutoPipelines } from './auto-pipelines.ts'
import type { CommandTap } from './commands.ts'
import type { IoredisLink } from './link.ts'
import { resolveWith, resultOf, withCallback } from './settle.ts'
import { withStandby } from './standby.ts'
import { submitWhole } from './transactions.ts'
import type { Client, Command, Pipeline, PipelineResult } from './types.ts'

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
          const final =
            !pipeline.nodeifiedPromise && pipeline._transactions === 0 && !automatic.isAutomatic(pipeline)
          const results =
            final &&
            run(
              pipeline,
              () => under.pipeline.call(this),
              () => exec.call(pipeline),
            )
          if (!results) return exec.apply(pipeline, given)
          pipeline.nodeifiedPromise = true
          // A pipeline that went to Redis as it is has resolved itself by then, and this changes nothing.
          results.then((all) => pipeline.resolve(all as PipelineResult[]), pipeline.reject)
          return withCallback(pipeline.promise, given[0])
        }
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
    const served = engine.policy.caches && engine.reader.isOpen() && serve(commands, create)
    const calls = served ? undefined : callsOf(commands)
    if (!calls) return served || undefined
    if (!calls.some(({ spec }) => spec.effect === 'transaction')) return admit(commands, calls, create)
    return submitWhole(engine, pipeline, calls, exec, (error) => commands.map(() => [error]))
  }

  function callsOf(commands: readonly Command[]): Call[] | undefined {
    return callsFor(engine, commands, (command) => tap.specOf(command))
  }

  /** Runs the commands if memory answers any of them. */
  function serve(commands: readonly Command[], create: () => Pipeline): Promise<unknown> | undefined {
    if (engine.hotKeys.size === 0 && !engine.reader.pins) return undefined
    const forms = cacheable(commands)
    if (!forms) return undefined
    const now = engine.clock.now()
    const results = commands.map((command, index): PipelineResult | undefined => {
      const form = forms[index]
      const hit = form && engine.reader.recall(form, command.args, now)
      return hit && [null, hit.value]
    })
    const misses = commands.filter((_, index) => !results[index])
    if (misses.length === commands.length) return undefined
    const calls = callsOf(misses)
    const rest = calls
      ? admit(misses, calls, create)
      : misses.length > 0
        ? send(misses, create)
        : engine.reader.deliver([], now)
    for (const [index, hit] of results.entries()) if (hit) resolveWith(commands[index] as Command, hit[1])
    return rest.then((answers) => merge(results, answers))
  }

  /** A call that the translator has to do with goes by itself, since it may have to wait for those before it. */
  function admit(
    commands: readonly Command[],
    calls: readonly Call[],
    create: () => Pipeline,
  ): Promise<PipelineResult[]> {
    const apart = calls.map((call) => engine.gate.translator?.concerns(call))
    if (!apart.includes(true)) return admitTogether(commands, calls, create)
    const starts = [...calls.keys()].filter((at) => at === 0 || apart[at] || apart[at - 1])
    const runs = starts.map((start, at) =>
      admitTogether(commands.slice(start, starts[at + 1]), calls.slice(start, starts[at + 1]), create),
    )
    return Promise.all(runs).then((results) => results.flat())
  }

  function admitTogether(
    commands: readonly Command[],
    calls: readonly Call[],
    create: () => Pipeline,
  ): Promise<PipelineResult[]> {
    const applicants = commands.map((command, index) =>
      applicant(engine, command, calls[index] as Call, tap.formOf(command)),
    )
    return new Promise((resolve) => {
      engine.gate.submit(calls, 'pipeline', (verdicts) => {
        const goes = applicants.map(({ apply }, index) => apply(verdicts[index] ?? {}))
        const going = commands.filter((_, index) => goes[index])
        const others = Promise.all(
          commands.map((command, index) => (goes[index] ? undefined : resultOf(command.promise))),
        )
        const admitted = applicants.filter((_, index) => goes[index])
        const sent = going.length > 0 ? withStandby(engine, admitted, send(going, create)) : []
        resolve(Promise.all([others, sent]).then(([results, answers]) => merge(results, answers)))
      })
    })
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

function send(commands: readonly Command[], create: () => Pipeline): Promise<PipelineResult[]> {
  const pipeline = create()
  for (const command of commands) pipeline.sendCommand(command)
  return pipeline.exec() as Promise<PipelineResult[]>
}

/** Fills the gaps in `results` with `answers`, in order. */
function merge(
  results: readonly (PipelineResult | undefined)[],
  answers: readonly PipelineResult[],
): PipelineResult[] {
  let taken = 0
  return results.map((result) => result ?? (answers[taken++] as PipelineResult))
}
