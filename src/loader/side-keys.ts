import { hash } from 'node:crypto'
import type { Link } from '../engine/link.ts'
import { type Argument, type Key, toArgument } from '../redis/key.ts'
import { SLOT_COUNT, slotOf } from '../redis/slots.ts'

type Kind = 'lease' | 'meta' | 'group' | 'bloom' | 'bloom-next'

let tagNumbers: Uint16Array | undefined

/**
 * The name of a key that goes with `key`, in the same slot. It depends on the stored name alone, so clients
 * with different prefixes agree on it. That name is hashed, since a rule may hide it from reports in which side
 * keys can appear. The 1 is the version of the format.
 */
export function sideKey(kind: Kind, key: Key): string {
  tagNumbers ??= numberTags()
  return `heatsink:${kind}:1:{${tagOf(tagNumbers[slotOf(key)] as number)}}:${hash('sha1', toArgument(key))}`
}

/** Four characters from @ to O, one for each four bits. */
function tagOf(number: number): string {
  return String.fromCharCode(
    64 + (number >> 12),
    64 + ((number >> 8) & 15),
    64 + ((number >> 4) & 15),
    64 + (number & 15),
  )
}

/**
 * For each slot, the highest number whose tag is in it. `tagForSlot` would stall an application's first DEL
 * while it hashed its candidates. A CRC is linear, so here each slot follows from an earlier one.
 */
function numberTags(): Uint16Array {
  const numbers = new Uint16Array(SLOT_COUNT)
  const slots = new Uint16Array(2 ** 16)
  const base = slotOf(tagOf(0))
  slots[0] = base
  for (let bit = 1; bit < slots.length; bit *= 2) {
    const change = slotOf(tagOf(bit)) ^ base
    for (let lower = 0; lower < bit; lower++) {
      const slot = (slots[lower] as number) ^ change
      slots[bit + lower] = slot
      numbers[slot] = bit + lower
    }
  }
  return numbers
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
