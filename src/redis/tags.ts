import { SLOT_COUNT, slotOf } from './slots.ts'

let tags: string[] | undefined

/**
 * The smallest decimal number whose slot is `slot`, as text. Used as `{tag}` at the front of a name, it puts
 * a key in that slot. Stored names depend on this, so it must never change.
 */
export function tagForSlot(slot: number): string {
  if (!tags) {
    tags = new Array(SLOT_COUNT)
    for (let number = 0, missing = SLOT_COUNT; missing > 0; number++) {
      const at = slotOf(String(number))
      if (tags[at] !== undefined) continue
      tags[at] = String(number)
      missing--
    }
  }
  return tags[slot] as string
}

export interface Primary {
  node: string
  /** The smallest decimal number whose slot it serves. As a hash tag, it puts a key on this node. */
  tag: string
}

/** The primaries in the order of their first slots, which every client with the same slot map agrees on. */
export function primariesOf(ownerOf: (slot: number) => string | undefined): Primary[] {
  const found = new Map<string, string | undefined>()
  for (let slot = 0; slot < SLOT_COUNT; slot++) {
    const node = ownerOf(slot)
    if (node !== undefined) found.set(node, undefined)
  }
  for (let number = 0, missing = found.size; missing > 0; number++) {
    const node = ownerOf(slotOf(String(number)))
    if (node === undefined || found.get(node) !== undefined) continue
    found.set(node, String(number))
    missing--
  }
  return [...found].map(([node, tag]) => ({ node, tag: tag as string }))
}
