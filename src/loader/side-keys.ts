import { type Argument, type Key, toArgument } from '../redis/key.ts'
import { slotOf } from '../redis/slots.ts'
import { tagForSlot } from '../redis/tags.ts'

type Kind = 'lease' | 'meta' | 'group' | 'bloom' | 'bloom-next'

/**
 * The name of a key that goes with `key`, in the same slot. It depends on the stored name alone, so clients
 * with different prefixes agree on it. The 1 is the version of the format.
 */
export function sideKey(kind: Kind, key: Key): Argument {
  const start = `heatsink:${kind}:1:`
  if (key !== '' && !key.includes('}')) return toArgument(`${start}{${key}}`)
  const tag = /^[^{]*\{([^}]+)\}/.exec(key)?.[1] ?? tagForSlot(slotOf(key))
  return toArgument(`${start}{${tag}}:${key}`)
}

/** The KEYS of the scripts that work on one value. */
export function keysFor(key: Key): Argument[] {
  return [toArgument(key), sideKey('lease', key), sideKey('meta', key)]
}
