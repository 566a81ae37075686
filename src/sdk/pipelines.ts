import type { Engine } from '../engine/engine.ts'
import type { Form } from '../engine/link.ts'
import type { Call } from '../engine/overload/call.ts'
import { keysOf } from '../redis/commands.ts'
import type { Key } from '../redis/key.ts'
import { applicant, callsFor, type Kit, type Unsent } from './admission.ts'
import { merge, type PipelineResult, resultOf } from './results.ts'
import { withStandby } from './standby.ts'

const SAME_ON_ANY_NODE = new Set(['ping', 'echo'])

/** Sends some of a pipeline's commands as a pipeline of their own. */
export type SendRest<Command> = (commands: readonly Command[]) => Promise<PipelineResult[]>

/** Serves cached reads inside plain pipelines, and takes their commands through the gate one by one. */
export class Pipelines<Command extends Unsent> {
  private readonly engine: Engine
  private readonly kit: Kit<Command>

  constructor(engine: Engine, kit: Kit<Command>) {
    this.engine = engine
    this.kit = kit
  }

  /** Memory could answer some command now. */
  get mayServe(): boolean {
    const { policy, reader, hotKeys } = this.engine
    return policy.caches && (hotKeys.size > 0 || reader.pins) && reader.isOpen()
  }

  /** Runs the commands if memory answers any of them. */
  serve(commands: readonly Command[], send: SendRest<Command>): Promise<PipelineResult[]> | undefined {
    const { engine, kit } = this
    const forms = this.mayServe && this.cacheable(commands)
    if (!forms) return undefined
    const now = engine.clock.now()
    const results = commands.map((command, index): PipelineResult | undefined => {
      const form = forms[index]
      const hit = form && engine.reader.recall(form, command.args, now)
      return hit && [null, hit.value]
    })
    const misses = commands.filter((_, index) => !results[index])
    if (misses.length === commands.length) return undefined
    const resolveHits = this.resolveInOrder(commands, results)
    const calls = callsFor(engine, kit, misses)
    const rest = calls
      ? this.admit(misses, calls, send)
      : misses.length > 0
        ? send(misses)
        : engine.reader.deliver([], now)
    return rest.then((answers) => {
      resolveHits()
      return merge(results, answers)
    })
  }

  /** Commands may have callbacks, so a hit is resolved just before the next miss. The result resolves the rest. */
  private resolveInOrder(
    commands: readonly Command[],
    hits: readonly (PipelineResult | undefined)[],
  ): () => void {
    let next = 0
    const resolveBefore = (end: number): void => {
      for (; next < end; next++) {
        const hit = hits[next]
        if (hit) this.kit.resolve(commands[next] as Command, hit[1])
      }
    }
    for (let at = 1; at < commands.length; at++)
      if (hits[at - 1] && !hits[at]) this.kit.onSettled(commands[at] as Command, () => resolveBefore(at))
    return () => resolveBefore(commands.length)
  }

  /** A call that the translator has to do with goes by itself, since it may have to wait for those before it. */
  admit(
    commands: readonly Command[],
    calls: readonly Call[],
    send: SendRest<Command>,
  ): Promise<PipelineResult[]> {
    const apart = calls.map((call) => this.engine.gate.translator?.concerns(call))
    if (!apart.includes(true)) return this.admitTogether(commands, calls, send)
    const starts = [...calls.keys()].filter((at) => at === 0 || apart[at] || apart[at - 1])
    const runs = starts.map((start, at) =>
      this.admitTogether(commands.slice(start, starts[at + 1]), calls.slice(start, starts[at + 1]), send),
    )
    return Promise.all(runs).then((results) => results.flat())
  }

  private admitTogether(
    commands: readonly Command[],
    calls: readonly Call[],
    send: SendRest<Command>,
  ): Promise<PipelineResult[]> {
    const { engine, kit } = this
    const applicants = commands.map((command, index) => applicant(engine, kit, command, calls[index] as Call))
    return new Promise((resolve) => {
      engine.gate.submit(calls, 'pipeline', (verdicts) => {
        const goes = applicants.map(({ apply }, index) => apply(verdicts[index] ?? {}))
        const going = commands.filter((_, index) => goes[index])
        const others = Promise.all(
          commands.map((command, index) => (goes[index] ? undefined : resultOf(command.promise))),
        )
        const admitted = applicants.filter((_, index) => goes[index])
        const sent = going.length > 0 ? withStandby(engine, admitted, send(going)) : []
        resolve(Promise.all([others, sent]).then(([results, answers]) => merge(results, answers)))
      })
    })
  }

  /** The form of each read that no earlier command in the pipeline can affect. Undefined to leave it all alone. */
  private cacheable(commands: readonly Command[]): (Form | undefined)[] | undefined {
    const { link } = this.engine
    const written = new Set<Key>()
    const forms: (Form | undefined)[] = []
    let node: string | undefined
    for (const command of commands) {
      const spec = this.kit.specOf(command)
      if (spec.effect === 'transaction' || spec.effect === 'everything') return undefined
      const keys = spec.effect === 'none' ? [] : keysOf(spec, command.args)
      if (link.clustered && !SAME_ON_ANY_NODE.has(spec.name)) {
        // Such a command goes to the node of the pipeline's keys, and without the hits there may be none.
        if (keys[0] === undefined || spec.effect === 'unknown') return undefined
        // The bare client fails a pipeline that spans nodes, so it must not start to work when a key is hot.
        const owner = link.nodeOf(keys[0])
        if (node !== undefined && owner !== node) return undefined
        node = owner
      }
      if (spec.effect !== 'read') for (const key of keys) written.add(key)
      forms.push(spec.read && !keys.some((key) => written.has(key)) ? this.kit.formOf(command) : undefined)
    }
    return forms
  }
}
