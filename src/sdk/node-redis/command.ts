import { noop } from '../../base/noop.ts'
import type { Form } from '../../engine/link.ts'
import { type CommandSpec, commandSpec, keysOf } from '../../redis/commands.ts'
import { isReplyError } from '../../redis/errors.ts'
import type { Argument } from '../../redis/key.ts'
import type { Kit } from '../admission.ts'
import { perform, type Single } from './intents.ts'
import type { NodeRedisLink } from './link.ts'
import type { Line } from './types.ts'

const MAX_NAMES = 1000
/** By the name as it is sent, which node-redis writes in upper case. */
const SPECS = new Map<string, CommandSpec>()
/** node-redis will refuse to encode it, so Redis never hears of it. */
const UNSENDABLE = commandSpec('ping')

export function specOf(line: Line): CommandSpec {
  if (!Array.isArray(line) || line.length === 0) return UNSENDABLE
  for (const arg of line) if (typeof arg !== 'string' && !(arg instanceof Buffer)) return UNSENDABLE
  const name = String(line[0])
  const known = SPECS.get(name)
  if (known) return known
  const spec = commandSpec(name)
  if (SPECS.size < MAX_NAMES && spec.name !== 'unknown') SPECS.set(name, spec)
  return spec
}

export function argsOf(spec: CommandSpec, line: Line): Argument[] {
  return spec === UNSENDABLE ? [] : line.slice(1)
}

/** The error as a breaker should see it. A lost WATCH and a call that its caller gave up say nothing of Redis. */
export function faultIn(error: Error): Error | undefined {
  const harmless = !isReplyError(error) && /watch|abort/i.test(`${error.constructor.name} ${error.message}`)
  return harmless ? undefined : error
}

/** A command that waits for the gate or for the rest of its batch. node-redis has no such object of its own. */
export class Command {
  readonly intent: Single
  readonly spec: CommandSpec
  readonly args: readonly Argument[]
  readonly promise: Promise<unknown>
  form: Form | undefined
  unlinked = false
  readonly listeners: ((ok: boolean, outcome: unknown) => void)[] = []
  private settlers!: [resolve: (value: unknown) => void, reject: (error: Error) => void]

  constructor(intent: Single) {
    this.intent = intent
    this.spec = specOf(intent.line)
    this.args = argsOf(this.spec, intent.line)
    this.promise = new Promise((...settlers) => {
      this.settlers = settlers
    })
  }

  /** For a member of a batch, whose caller hears of a failure from the batch. */
  quietly(): this {
    this.promise.catch(noop)
    return this
  }

  readonly resolve = (value: unknown): void => {
    for (const listener of this.listeners.splice(0)) listener(true, value)
    this.settlers[0](value)
  }

  readonly reject = (error: Error): void => {
    for (const listener of this.listeners.splice(0)) listener(false, faultIn(error))
    this.settlers[1](error)
  }
}

export function kitOf({ forms }: NodeRedisLink): Kit<Command> {
  return {
    seesRaw: false,
    specOf: ({ spec }) => spec,
    formOf: ({ form }) => form,
    resolve: (command, value) => command.resolve(value),
    answer: (command, answer) => command.resolve(forms.finish(answer, command.spec.name, command.intent)),
    forward({ intent, spec, args, resolve, reject }, via) {
      const options = { ...intent.options, typeMapping: forms.mappingOf(intent.options) }
      ;(via as NodeRedisLink).front
        .run(keysOf(spec, args)[0] ?? '', false, (connection, added) =>
          perform(connection, intent, { ...options, ...added }),
        )
        .then(resolve, reject)
    },
    onSettled: (command, listener) => command.listeners.push(listener),
    unlink(command) {
      command.unlinked = true
    },
  }
}
