import { HeatsinkError } from '../../base/errors.ts'
import { compileGlob, globProblem, type Matcher } from '../../policy/glob.ts'
import type { Rule } from '../../policy/schema.ts'
import { type Argument, type Key, printKey, toKey } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import type { Form } from '../link.ts'

const MAX_GLOBS = 1000

export interface FallbackContext {
  /** As Redis stores it. */
  key: string
  /** The client's method, such as `get` or `hgetallBuffer`, or `fetch`. An MGET asks as a `get` for each key. */
  method: string
  /** The arguments after the key. */
  args: readonly (string | Buffer)[]
  /** Why Redis did not answer. */
  error: Error
}

/** Gives what the caller would have got from the client, or a promise of it. It may throw. */
export type Fallback = (context: FallbackContext) => unknown

/** Makes an answer in place of Redis's. */
export type Substitute = (error: Error) => unknown

/** Outside the gate, since a fallback is the application's code and may issue commands of its own. */
export function answerWith(substitute: Substitute, error: Error): Promise<unknown> {
  return Promise.resolve(error).then(substitute)
}

/** Finds another answer for a read that Redis will not give: the last known value, or else a fallback. */
export class Degrader {
  private readonly engine: Engine
  private readonly switches = new Map<string, Matcher>()
  private readonly fallbacks = new Map<string, { matches: Matcher; fallback: Fallback }>()

  constructor(engine: Engine) {
    this.engine = engine
  }

  get switchedOn(): boolean {
    return this.switches.size > 0
  }

  isDegraded(key: Key, rule: Rule | undefined): boolean {
    if (rule?.degraded && !rule.observe) return true
    for (const matches of this.switches.values()) if (matches(key)) return true
    return false
  }

  switch(glob: string, on: boolean): void {
    if (on) this.switches.set(glob, compile(glob, this.switches))
    else this.switches.delete(glob)
  }

  switched(): string[] {
    return [...this.switches.keys()]
  }

  register(glob: string, fallback: Fallback | null): void {
    if (fallback) this.fallbacks.set(glob, { matches: compile(glob, this.fallbacks), fallback })
    else this.fallbacks.delete(glob)
  }

  /** `exact` reads take no substitute. `withFallback` is false for a caller that has a better one of its own. */
  substituteFor(form: Form, args: readonly Argument[], withFallback: boolean): Substitute | undefined {
    const { lastKnown, clock, detector, session } = this.engine
    if (!session.plain) return undefined
    const get = lastKnown.getFor(form)
    if (get) {
      const each = args.map((key) => this.substituteFor(get, [key], withFallback))
      return each.every((one) => one !== undefined)
        ? (error) => Promise.all(each.map((one) => one(error)))
        : undefined
    }
    if (form.spec.read.multiKey && (args.length > 1 || form.spec.name === 'mget')) return undefined
    const key = toKey(args[0] as Argument)
    const known = lastKnown.recall(form, args, clock.now())
    // A known miss would send a caller that loads back to Redis, for a lease.
    if (!withFallback && known?.() === null) return undefined
    const substitute = known ?? (withFallback ? this.fallbackFor(key, form, args.slice(1)) : undefined)
    return (
      substitute &&
      ((error) => {
        detector.count(key, 'degraded')
        return substitute(error)
      })
    )
  }

  /** The function that the application registered for this key. */
  registeredFor(key: Key, method: string, args: readonly Argument[]): Substitute | undefined {
    for (const { matches, fallback } of this.fallbacks.values()) {
      if (matches(key)) return (error) => fallback({ key: printKey(key), method, args, error })
    }
    return undefined
  }

  private fallbackFor(key: Key, form: Form, rest: readonly Argument[]): Substitute | undefined {
    const registered = this.registeredFor(key, form.id, rest)
    const text = this.engine.policy.ruleFor(key)?.fallback
    if (registered || text === undefined || !/^h?get$/.test(form.spec.name)) return registered
    return () => form.decode(text === null ? null : Buffer.from(text), key)
  }
}

function compile(glob: string, others: Map<string, unknown>): Matcher {
  const problem =
    typeof glob !== 'string' || glob === ''
      ? 'must be a key or a glob such as "product:*"'
      : others.size >= MAX_GLOBS && !others.has(glob)
        ? `is one more than the limit of ${MAX_GLOBS}; cover several with one glob`
        : globProblem(glob)
  if (problem) throw new HeatsinkError('INVALID_ARGUMENT', `The pattern ${problem}`)
  return compileGlob(glob)
}
