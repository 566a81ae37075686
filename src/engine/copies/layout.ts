import type { Key } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import type { Primary } from '../../redis/tags.ts'

const FORMAT = 1
/** No copy lives longer, whatever `maxStale` allows. */
export const MAX_LIFE_MS = 30_000

/** The other half of the bound is left for the memory that fills from the copy. */
export function lifeFor(maxStale: number): number {
  return Math.min(Math.ceil(maxStale / 2), MAX_LIFE_MS)
}

/** The tag comes first, so that a tag inside the key does not decide the slot. */
export function storedName(kind: 'copy' | 'demand', tag: string, scope: string, key: Key): Key {
  return `heatsink:${kind}:{${tag}}:${FORMAT}:${scope}:${key}`
}

/**
 * The nodes that take a key's copies, in the order in which they do. Every client with the same slot map gets
 * the same order, a longer list keeps the shorter one, and different keys start at different nodes.
 */
export function candidatesFor(key: Key, primaries: readonly Primary[], home?: string): Primary[] {
  const others = primaries.filter(({ node }) => node !== home)
  const first = slotOf(key) % (others.length || 1)
  return [...others.slice(first), ...others.slice(0, first)]
}
