import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import { SHAREABLE_READS } from '../../redis/commands.ts'
import type { Argument } from '../../redis/key.ts'
import { preferFastProperties } from '../fast-properties.ts'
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
  // Checked at each read, because some applications change it between tenants.
  const prefix = client.options.keyPrefix
  preferFastProperties(client.options)
  // A subclass or a wrapper may change arguments or results. Its reads are offered when it sends them.
  const builtin = String(client.createBuiltinCommand('get').string)
  const isBuiltin = (name: string): boolean => String(Reflect.get(client, name)) === builtin
  const isDirect = (receiver: Client): boolean => receiver === client && client.options.keyPrefix === prefix

  function offer(receiver: Client, form: Form, given: unknown[]): Promise<unknown> | undefined {
    if (receiver.isPipeline || engine.closed || (engine.hotKeys.size === 0 && !reader.seesAll))
      return undefined
    const [first] = given
    const knownCold = typeof first === 'string' && !reader.seesAll && isDirect(receiver) && !byName.has(first)
    if (knownCold && form.spec.name !== 'mget') return undefined
    const callback = typeof given.at(-1) === 'function' ? given.at(-1) : undefined
    const args = toArguments(given, given.length - (callback ? 1 : 0))
    if (!args) return undefined
    if (receiver.options.keyPrefix) {
      const keys = form.spec.read.multiKey ? args.length : 1
      for (let i = 0; i < keys; i++) args[i] = link.prefixed(args[i] as Argument)
    }
    if (engine.routes.takes(form, args) || engine.gate.translates(form.spec, args)) return undefined
    const answer = reader.offer(form, args)
    return answer && withCallback(answer, callback)
  }

  const hookMethod = <Name extends string>(name: Name, form: Form, under: Record<Name, Method>): Method =>
    function (this: Client, ...args: unknown[]) {
      return offer(this, form, args) ?? under[name].apply(this, args)
    }

  /** The commonest read has a path of its own, on which a hit builds nothing and a cold key is one lookup. */
  const hookGet = (form: Form, under: Record<'get', Method>): Method =>
    function get(this: Client, ...args: unknown[]) {
      const key = args[0]
      if (args.length === 1 && typeof key === 'string' && isDirect(this)) {
        const hot = byName.get(key)
        if (hot?.get) return reader.answer(hot.get) ?? under.get.call(this, key)
        if (!hot && !reader.seesAll) return under.get.call(this, key)
      }
      return offer(this, form, args) ?? under.get.apply(this, args)
    }

  for (const name of SHAREABLE_READS.flatMap((read) => [read, `${read}Buffer`])) {
    const form = link.formOf(name)
    if (!form || !isBuiltin(name)) continue
    if (name === 'get') hooks.add('get', (under) => hookGet(form, under))
    else hooks.add(name, (under) => hookMethod(name, form, under))
  }

  for (const name of (['call', 'callBuffer'] as const).filter(isBuiltin)) {
    hooks.add(
      name,
      (under) =>
        function (this: Client, ...args: unknown[]) {
          const [command] = args
          // iovalkey prefixes the keys of a command only if it is named in lower case.
          const isSure =
            typeof command === 'string' && (!this.options.keyPrefix || command === command.toLowerCase())
          const form = isSure && link.forms.get(command, name === 'callBuffer')
          return (form && offer(this, form, args.slice(1))) || under[name].apply(this, args)
        },
    )
  }
}

/** The arguments as ioredis would send them. Undefined if there are none, or one is of a kind best left to it. */
function toArguments(given: readonly unknown[], count: number): Argument[] | undefined {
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
