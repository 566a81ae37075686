import { HeatsinkError } from '../../base/errors.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Answer, Batch, Call, Permit, Translator, Verdict } from '../../engine/overload/call.ts'
import { MAX_HELD } from '../../engine/overload/holding.ts'
import { nameFor } from '../../engine/reports.ts'
import { type Argument, type Key, toArgument } from '../../redis/key.ts'
import { ReplyError } from '../../redis/resp/wire.ts'
import { slotOf } from '../../redis/slots.ts'
import { Collection } from '../buckets/collection.ts'
import type { Kind } from '../buckets/layout.ts'
import { Marker } from '../buckets/marker.ts'
import { patient } from '../buckets/sender.ts'
import { Handles } from '../shared/handles.ts'
import { hasCode } from '../shared/script-errors.ts'
import { UngatedBackend } from './backend.ts'
import { type Plan, planFor } from './members.ts'
import { Turns } from './turns.ts'
import { KEY_COMMANDS, onWholeKey } from './whole-key.ts'

const AS_IT_IS: Permit = {}
const WRONG_TYPE = 'WRONGTYPE Operation against a key holding the wrong kind of value'

/**
 * Answers ordinary commands on the keys of rules with `split`, whether they are plain, split or on the move.
 * Any other command on such a key waits at the gate until the translated ones before it have ended and Redis has
 * said that the key is plain. Later ones need not wait for its reply: they follow it on the connection.
 */
export class SplitTranslator implements Translator {
  private readonly engine: Engine
  private readonly backend: UngatedBackend
  private readonly collections = new Handles<Collection>()
  private readonly turns = new Turns()
  /** For calls that go as they are, by the first of them. Undefined while they wait. */
  private readonly verdicts = new WeakMap<Call, Verdict | undefined>()
  private unanswered = 0

  constructor(engine: Engine) {
    this.engine = engine
    this.backend = new UngatedBackend(engine)
  }

  get busy(): boolean {
    return this.turns.busy
  }

  concerns(call: Call): boolean {
    return this.ruledKeys(call).length > 0 || (this.busy && call.keys.some((key) => this.turns.has(key)))
  }

  admit(calls: readonly Call[], batch: Batch, ordersAll: boolean): Verdict | undefined {
    const [first] = calls
    if (!first) return AS_IT_IS
    if (this.verdicts.has(first)) return this.verdicts.get(first)
    if (!(ordersAll && this.busy) && !calls.some((call) => this.concerns(call))) return AS_IT_IS
    const single = batch !== 'transaction' && !this.engine.session.inMulti
    const task = single && this.ruledKeys(first).length > 0 && this.translate(first)
    if (task && this.unanswered >= MAX_HELD)
      return new HeatsinkError('BUSY', `${MAX_HELD} commands on split keys are waiting; await some first`)
    if (task) return { answer: () => this.answer(first, task) }

    this.verdicts.set(first, undefined)
    void this.turns
      .ended(ordersAll ? undefined : calls.flatMap(({ keys }) => keys))
      .then(() => this.assertPlain(calls, single))
      .then(
        () => AS_IT_IS,
        (error: Error) => error,
      )
      .then((verdict) => {
        this.verdicts.set(first, verdict)
        this.engine.gate.holding.drain()
      })
    return undefined
  }

  /** Resolves once the commands that were accepted have been answered. */
  close(): Promise<unknown> {
    return this.turns.ended()
  }

  private ruledKeys({ spec, keys, own }: Call): readonly Key[] {
    const { policy } = this.engine
    if (own || !policy.splits) return []
    // Of an unknown command's arguments, only the first is likely to be a key.
    return (spec.effect === 'unknown' ? keys.slice(0, 1) : keys).filter((key) => policy.isSplit(key))
  }

  private translate({ spec: { name }, args, keys }: Call): (() => Promise<Answer>) | undefined {
    const key = keys[0] as Key
    const rest = args.slice(1)
    const plan = planFor(name, rest)
    if (plan) return () => this.onMembers(key, plan)
    const takes = KEY_COMMANDS.get(name)?.takes
    if (takes === 'keys') {
      const refused = this.engine.link.clustered && keys.some((other) => slotOf(other) !== slotOf(key))
      return refused ? undefined : () => this.turns.alone(keys, () => this.onEachKey(name, keys))
    }
    if (takes !== (rest.length > 0 ? 'time' : 'nothing')) return undefined
    return () => this.turns.alone(keys, () => this.onKey(name, key, rest))
  }

  private async answer({ spec, args }: Call, task: () => Promise<Answer>): Promise<Answer> {
    this.engine.sharing.flush()
    const settled = this.engine.issued(spec, args)
    this.unanswered++
    try {
      const answer = await task()
      settled?.(true, answer.raw)
      return answer
    } catch (error) {
      settled?.(false)
      throw error
    } finally {
      this.unanswered--
    }
  }

  private onMembers(key: Key, plan: Plan): Promise<Answer> {
    const collection = this.open(key, plan.kind)
    return this.turns.together(key, collection, plan, () =>
      plan.run(collection, this.backend).catch(async (error) => {
        if (!hasCode(error, 'LAYOUT_CONFLICT')) throw error
        // The other cause of that code is a damaged marker, and then this throws.
        await collection.parts.marker.read()
        throw new ReplyError(WRONG_TYPE)
      }),
    )
  }

  private async onEachKey(name: string, keys: readonly Key[]): Promise<Answer> {
    let raw = 0
    const others = keys.filter((key) => !this.engine.policy.isSplit(key))
    for (const key of keys)
      if (this.engine.policy.isSplit(key)) raw += Number((await this.onKey(name, key, [])).raw)
    const [first, ...rest] = others.map(toArgument)
    if (first !== undefined) raw += Number(await this.backend.call(name, first, ...rest))
    return { raw }
  }

  private async onKey(name: string, key: Key, args: readonly Argument[]): Promise<Answer> {
    const answer = await onWholeKey(this.markerOf(key), (kind) => this.open(key, kind), name, args)
    if (!answer) throw this.refusal(name, key, true)
    return answer
  }

  private async assertPlain(calls: readonly Call[], single: boolean): Promise<void> {
    const named = new Map(calls.flatMap((call) => this.ruledKeys(call).map((key) => [key, call.spec.name])))
    await Promise.all(
      [...named].map(async ([key, name]) => {
        if ((await this.markerOf(key).read()).layout) throw this.refusal(name, key, single)
      }),
    )
  }

  private refusal(name: string, key: Key, single: boolean): HeatsinkError {
    const what = single ? `this ${name.toUpperCase()}` : 'a transaction that names it'
    return new HeatsinkError(
      'LAYOUT_CONFLICT',
      `${JSON.stringify(nameFor(key, this.engine.policy))} is split into buckets, so ${what} cannot run. ` +
        'Use commands that name fields or members, or HSCAN, SSCAN or ZSCAN, outside transactions and scripts',
    )
  }

  private open(key: Key, kind: Kind): Collection {
    return this.collections.open(key, [kind], () => new Collection(this.backend, kind, key))
  }

  private markerOf(key: Key): Marker {
    return new Marker(patient(this.backend), key)
  }
}
