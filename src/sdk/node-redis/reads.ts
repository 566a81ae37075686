import type { Form } from '../../engine/link.ts'
import { commandSpec } from '../../redis/commands.ts'
import { withPrefix } from '../adapter.ts'
import type { Hooks, Method } from '../hooks.ts'
import { builtinMethod } from './forms.ts'
import { intentOfMethod } from './intents.ts'
import type { Tap } from './tap.ts'
import { type Client, optionsOf } from './types.ts'

/** Common reads that send their arguments as they are given, by how many they take. */
const PLAIN_READS: Record<string, number> = {
  get: 1,
  hGetAll: 1,
  sMembers: 1,
  hGet: 2,
  sIsMember: 2,
  zScore: 2,
}

/**
 * Answers the commonest reads of hot keys from the client's methods, whose async function and parser alone
 * cost several times what a hit does. Every other read is offered once node-redis has built its command.
 */
export function hookReads(hooks: Hooks, tap: Tap): void {
  const { engine, front } = tap
  const { reader, hotKeys } = engine
  const { byName } = hotKeys
  const { self, optionsChange } = front
  const own = self._commandOptions
  const options = optionsOf(self)
  if (!tap.mayShare(options)) return

  const isUsual = (client: Client): boolean =>
    client._commandOptions === own && (!optionsChange || optionsOf(client) === options)

  /** Undefined until the connections' own options are known. */
  function formFor(method: Method): () => Form | undefined {
    const intent = intentOfMethod(method, ['', ''])
    let form: Form | undefined
    return () => {
      form ??= intent && tap.formOf(commandSpec(String(intent.line[0])), { ...intent, options }, {})
      return form
    }
  }

  function offer(form: Form | undefined, given: string[]): Promise<unknown> | undefined {
    const args = [withPrefix(self._keyPrefix, given[0] as string), ...given.slice(1)]
    return form && tap.isOffered(form, args) ? reader.offer(form, args) : undefined
  }

  const hookMethod = (
    name: string,
    arity: number,
    form: () => Form | undefined,
    under: Record<string, Method>,
  ): Method =>
    function (this: Client, ...args: string[]) {
      const isHot = byName.has(args[0] as string) && isUsual(this) && args.length === arity
      const answer = isHot && args.every((arg) => typeof arg === 'string') && offer(form(), args)
      return answer || (under[name] as Method).apply(this, args)
    }

  /** The commonest read has a path of its own, on which a hit builds nothing. */
  function hookGet(name: string, form: () => Form | undefined, under: Record<string, Method>): Method {
    const slowly = hookMethod(name, 1, form, under)
    return function get(this: Client, key: string) {
      const hot = byName.get(key)
      if (hot === undefined) return (under[name] as Method).call(this, key)
      const read = hot.get
      const hit = read !== undefined && isUsual(this) && read.form === form() && reader.answer(read)
      return hit || slowly.call(this, key)
    }
  }

  for (const [camelCase, arity] of Object.entries(PLAIN_READS)) {
    for (const name of [camelCase, camelCase.toUpperCase()]) {
      const method = builtinMethod(self, name)
      if (!method) continue
      const form = formFor(method)
      hooks.add(name, (under) =>
        camelCase === 'get' ? hookGet(name, form, under) : hookMethod(name, arity, form, under),
      )
    }
  }
}
