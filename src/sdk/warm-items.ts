import { HeatsinkError } from '../base/errors.ts'
import type { WarmTarget } from '../engine/warmer.ts'
import { type Argument, toKey } from '../redis/key.ts'
import type { Adapter } from './adapter.ts'

/** A key, or one read of it as the client's method and its arguments: `['hget', 'config', 'theme']`. */
export type WarmItem =
  string | Buffer | readonly [method: string, key: string | Buffer, ...args: (string | number | Buffer)[]]

export function warmTarget(item: unknown, adapter: Adapter): WarmTarget {
  if (!Array.isArray(item)) return { key: toKey(adapter.prefixed(keyArgument(item, 'warm'))) }
  const [method, key, ...rest] = item
  const form = adapter.link.formOf(String(method))
  if (!form || form.spec.name === 'mget' || (form.spec.read.multiKey && rest.length > 0)) {
    const message = `warm() cannot keep ${JSON.stringify(method)}; name a cacheable read of one key, such as "hget"`
    throw new HeatsinkError('INVALID_ARGUMENT', message)
  }
  return {
    key: toKey(adapter.prefixed(keyArgument(key, 'warm'))),
    form,
    rest: rest.map((arg) => keyArgument(arg, 'warm')),
  }
}

export function keyArgument(key: unknown, caller: string): Argument {
  if (typeof key === 'string' || key instanceof Buffer) return key
  if (typeof key === 'number') return String(key)
  const given = key === null ? 'null' : typeof key
  throw new HeatsinkError(
    'INVALID_ARGUMENT',
    `${caller}() takes keys as strings or Buffers, but was given ${given}`,
  )
}

export function listArgument(keys: unknown, caller: string): unknown[] {
  const isList =
    typeof keys === 'object' && keys !== null && Symbol.iterator in keys && !(keys instanceof Buffer)
  if (isList) return [...(keys as Iterable<unknown>)]
  throw new HeatsinkError('INVALID_ARGUMENT', `${caller}() takes a list of keys: ${caller}([key])`)
}
