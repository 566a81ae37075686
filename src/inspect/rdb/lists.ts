import { allocated } from './allocator.ts'
import { packed } from './compact-values.ts'
import type { Dump, ValueReader } from './dump.ts'
import { corrupt } from './fault.ts'
import type { Steps } from './input.ts'
import { QUICKLIST } from './memory.ts'
import { LISTPACK, ZIPLIST } from './packed.ts'
import type { RdbKey } from './types.ts'

const LINKED_LIST = 48
/** A node, and the object that it points to. */
const LINKED_NODE = 24 + 16

export function* readLinkedList({ input, memory }: Dump, key: RdbKey): Steps {
  key.elements = input.length()
  key.bytes += LINKED_LIST
  for (let left = key.elements; left > 0; left--) {
    if (input.low) yield
    key.bytes += LINKED_NODE + memory.string(input.skipString())
  }
}

const PLAIN_NODE = 1
const PACKED_NODE = 2
const readListpack = packed(LISTPACK)

function readTaggedNode(dump: Dump, key: RdbKey): Steps | undefined {
  const container = dump.input.length()
  if (container === PACKED_NODE) return readListpack(dump, key)
  if (container !== PLAIN_NODE) throw corrupt('a list node is of no known kind')
  key.elements++
  key.bytes += dump.memory.block(dump.input.skipString())
  return undefined
}

/** The default `list-max-listpack-size`. */
const MAX_BARE_LIST = 8192

function quicklist(readNode: ValueReader): ValueReader {
  return function* (dump, key) {
    const { input, memory } = dump
    const nodes = input.length()
    const before = key.bytes
    for (let left = nodes; left > 0; left--) {
      if (input.low) yield
      const steps = readNode(dump, key)
      if (steps) yield* steps
    }
    // A bare listpack is saved as a quicklist of one node.
    if (memory.bareLists && nodes === 1 && key.bytes - before <= MAX_BARE_LIST) key.encoding = 'listpack'
    else key.bytes += QUICKLIST + nodes * memory.listNode
  }
}

export const readZiplistNodes = quicklist(packed(ZIPLIST))
export const readListpackNodes = quicklist(readTaggedNode)

const ARRAY = 128
const ARRAY_SLOT = 8
const ARRAY_TAGS = { string: 0, integer: 1, float: 2, shortString: 3 }

/** A sparse array. Numbers and short strings are held in the slot itself. */
export function* readArray({ input }: Dump, key: RdbKey): Steps {
  key.elements = input.length()
  const hasCursor = input.length()
  if (hasCursor > 1) throw corrupt('an array has no valid insertion point')
  input.skipLengths(hasCursor)
  for (let left = key.elements; left > 0; left--) {
    if (input.low) yield
    input.skipLengths(1)
    const tag = input.length()
    if (tag === ARRAY_TAGS.string) key.bytes += allocated(input.skipString() + 2)
    else if (tag === ARRAY_TAGS.shortString) input.skipString()
    else if (tag === ARRAY_TAGS.integer || tag === ARRAY_TAGS.float) input.skip(8)
    else throw corrupt('an array element is of no known kind')
  }
  key.bytes += ARRAY + key.elements * ARRAY_SLOT
}
