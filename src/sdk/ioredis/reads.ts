import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import { SHAREABLE_READS } from '../../redis/commands.ts'
import type { Argument } from '../../redis/key.ts'
import type { Hooks, Method } from '../hooks.ts'
import type { IoredisLink } from './link.ts'
import { withCallback } from './settle.ts'
import type { Client } from './types.ts'

/**
 * Offers reads to the engine from the client's methods, before ioredis builds a command: that alone costs
 * more than a hit, and with autopipelining the command would not be seen until later.
 */
export function hookReads(client: Client, hooks: Hooks, engine: Engine, link: IoredisLink): void {
  const { reader } = engine
  const { byName } = engine.hotKeys
  const prefix = client.options.keyPrefix
  // A subclass or a wrapper may change arguments or results. Its reads are offered when it sends them.
  const builtin = String(client.createBuiltinCommand('get').string)
  const isBuiltin = (name: string): boolean => String(Reflect.get(client, name)) === builtin
  const isDirect = (receiver: Client): boolean =>
    receiver.isPipeline !== true && receiver.options.keyPrefix === prefix

  function offer(receiver: Client, form: Form, given: unknown[]): Promise<unknown> | undefined {
    if (receiver.isPipeline || engine.closed || (engine.hotKeys.size === 0 && !reader.pins)) return undefined
    const [first] = given
    const knownCold = typeof first === 'string' && !reader.pins && isDirect(receiver) && !byName.has(first)
    if (knownCold && form.spec.name !== 'mget') return undefined
    const callback = typeof given.at(-1) === 'function' ? given.at(-1) : undefined
    const args = toArguments(given, given.length - (callback ? 1 : 0))
    if (!args) return undefined
    if (receiver.options.keyPrefix) {
      const keys = form.spec.read.multiKey ? args.length : 1
      for (let i = 0; i < keys; i++) args[i] = link.prefixed(args[i] as Argument)
    }
    const answer = reader.offer(form, args)
    return answer && withCallback(answer, callback)
  }

  const hookMethod = (form: Form, next: () => Method): Method =>
    function (this: Client, ...args: unknown[]) {
      return offer(this, form, args) ?? next().apply(this, args)
    }

  const hookGet = (general: Method): Method =>
    function get(this: Client, ...args: unknown[]) {
      if (args.length === 1 && isDirect(this)) {
        const read = byName.get(args[0] as string)?.get
        const answer = read && reader.answer(read)
        if (answer) return answer
      }
      return general.apply(this, args)
    }

  for (const name of SHAREABLE_READS.flatMap((read) => [read, `${read}Buffer`])) {
    const form = link.formOf(name)
    if (!form || !isBuiltin(name)) continue
    hooks.add(name, (next) => (name === 'get' ? hookGet(hookMethod(form, next)) : hookMethod(form, next)))
  }

  for (const name of ['call', 'callBuffer'].filter(isBuiltin)) {
    hooks.add(
      name,
      (next) =>
        function (this: Client, ...args: unknown[]) {
          const form = typeof args[0] === 'string' && link.forms.get(args[0], name === 'callBuffer')
          return (form && offer(this, form, args.slice(1))) || next().apply(this, args)
        },
    )
  }
}

/** The arguments as ioredis would send them. Undefined if there are none, or one is of a kind best left to it. */
export function toArguments(given: readonly unknown[], count: number): Argument[] | undefined {
  const args: Argument[] = []
  for (let i = 0; i < count; i++) {
    const item = given[i]
    if (Array.isArray(item)) {
      for (const inner of item) if (!push(args, inner)) return undefined
    } else if (!push(args, item)) return undefined
  }
  return args.length > 0 ? args : undefined
}

function push(args: Argument[], item: unknown): boolean {
  if (typeof item === 'string' || item instanceof Buffer) args.push(item)
  else if (typeof item === 'number') args.push(String(item))
  else return false
  return true
}
