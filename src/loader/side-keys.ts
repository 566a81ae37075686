import type { Link } from '../engine/link.ts'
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

/** Splits keys into lists of at most `size` that one command can name. */
export function bySlot(link: Link, keys: Iterable<Key>, size: number): Key[][] {
  const parts: Key[][] = []
  const open = new Map<number, Key[]>()
  for (const key of keys) {
    const slot = link.clustered ? slotOf(key) : 0
    const part = open.get(slot)
    if (part && part.length < size) part.push(key)
    else open.set(slot, parts[parts.push([key]) - 1] as Key[])
  }
  return parts
}
