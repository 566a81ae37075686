import { crc32 } from 'node:zlib'
import type { Link } from '../../engine/link.ts'
import { type Argument, type Key, toArgument } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { tagForSlot } from '../../redis/tags.ts'

/** Enough to meet every slot several times. */
const MAX_CANDIDATES = 200_000

/** CRC-32 (as in zlib) of the member's bytes, modulo the number of buckets. Stored data depends on this. */
export function bucketOf(member: Argument, buckets: number): number {
  return crc32(member) % buckets
}

/**
 * A hash tag for each bucket, going round the primaries so that neighbours are on different nodes. The first
 * depends on the name alone. Call it after a command has been answered: until then a client has no slot map.
 */
export function chooseTags(link: Link, name: Key, buckets: number): string[] {
  const seed = crc32(toArgument(name)) % 1_000_000
  const primaries = link.primaries()
  const home = link.nodeOf(String(seed))
  const start = Math.max(
    0,
    primaries.findIndex(({ node }) => node === home),
  )
  const tags = [String(seed)]
  for (let candidate = seed + 1; tags.length < buckets; candidate++) {
    const wanted = primaries[(start + tags.length) % primaries.length]
    if (!wanted || link.nodeOf(String(candidate)) === wanted.node) tags.push(String(candidate))
    else if (candidate - seed > MAX_CANDIDATES) tags.push(wanted.tag)
  }
  return tags
}

/** `<keyPrefix>heatsink:{<tag>}:<rest>`. The tag comes first, so braces in `rest` do not move the key. */
export function taggedKey(link: Link, tag: string, rest: Key): Key {
  return `${link.keyPrefix}heatsink:{${tag}}:${rest}`
}

/** A key of Heatsink's own in the slot of `key`, which carries the `keyPrefix`. */
export function keyBeside(link: Link, key: Key, rest: Key): Key {
  if (!link.clustered) return taggedKey(link, '0', rest)
  const tag = /^[^{]*\{(\d+)\}/.exec(key)?.[1] ?? tagForSlot(slotOf(key))
  return taggedKey(link, tag, rest)
}
