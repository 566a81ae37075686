import type { Dump, ValueReader } from './dump.ts'
import { corrupt } from './fault.ts'
import type { Steps } from './input.ts'
import type { Memory } from './memory.ts'
import { countEntries, LISTPACK, UNCOUNTED } from './packed.ts'
import { ID_BYTES, RadixCounter } from './radix.ts'

// Sizes in memory.
const STREAM = 80
const GROUP = 40
const CONSUMER = 24
const PENDING_ENTRY = 24
const PRODUCER = 128
const IDEMPOTENT_ID = 56

const TIME_BYTES = 8

/** The revision of the stream format that added each part. */
const SINCE = { counters: 2, activeTime: 3, producers: 4, released: 5 }

const treeSize = ({ ids, nodes }: RadixCounter, memory: Memory) => ids * ID_BYTES + nodes * memory.radixNode

export function stream(revision: number): ValueReader {
  return function* (dump, key) {
    const { input } = dump
    key.bytes += STREAM + (yield* readBlocks(dump))
    if (input.low) yield
    key.elements = input.length()
    // The last ID; then the first, the greatest deleted and the number ever added.
    input.skipLengths(revision >= SINCE.counters ? 7 : 2)
    for (let groups = input.length(); groups > 0; groups--) key.bytes += yield* readGroup(dump, revision)
    if (revision >= SINCE.producers) key.bytes += yield* readProducers(dump)
  }
}

// Each of these returns the bytes that its part takes in memory.

function* readBlocks({ input, memory }: Dump): Steps<number> {
  const tree = new RadixCounter()
  let bytes = 0
  for (let left = input.length(); left > 0; left--) {
    if (input.low) yield
    if (input.stringHead() !== ID_BYTES || input.form !== 'plain')
      throw corrupt('a stream ID is not 16 bytes')
    tree.add(input.bytes, input.take(ID_BYTES))
    const length = input.stringHead()
    // Only for its check of the size: the stream states its own length.
    if (countEntries(input, length, LISTPACK) === UNCOUNTED) input.skip(input.stored)
    bytes += memory.streamBlock(length, left === 1)
  }
  return bytes + treeSize(tree, memory)
}

function* readGroup(dump: Dump, revision: number): Steps<number> {
  const { input } = dump
  if (input.low) yield
  input.skipString()
  if (input.low) yield
  // The last ID delivered; then the number of entries read.
  input.skipLengths(revision >= SINCE.counters ? 3 : 2)
  let bytes = GROUP + (yield* readPending(dump, 'group'))
  for (let consumers = input.length(); consumers > 0; consumers--) {
    if (input.low) yield
    bytes += CONSUMER + input.skipString()
    if (input.low) yield
    input.take(revision >= SINCE.activeTime ? 2 * TIME_BYTES : TIME_BYTES)
    bytes += yield* readPending(dump, 'consumer')
  }
  // Entries that XNACK released. They are among the group's pending ones.
  if (revision >= SINCE.released) input.skip(input.length() * ID_BYTES)
  return bytes
}

function* readPending({ input, memory }: Dump, owner: 'group' | 'consumer'): Steps<number> {
  const tree = new RadixCounter()
  for (let left = input.length(); left > 0; left--) {
    tree.add(input.bytes, input.take(ID_BYTES))
    if (owner === 'group') {
      // When it was delivered, and how often.
      input.take(TIME_BYTES)
      input.skipLengths(1)
    }
    if (input.low) yield
  }
  return treeSize(tree, memory) + (owner === 'group' ? tree.ids * PENDING_ENTRY : 0)
}

/** What idempotent XADD remembers, between two settings and two counters. */
function* readProducers({ input }: Dump): Steps<number> {
  if (input.low) yield
  input.skipLengths(2)
  let bytes = 0
  for (let producers = input.length(); producers > 0; producers--) {
    bytes += PRODUCER + input.skipString()
    if (input.low) yield
    for (let ids = input.length(); ids > 0; ids--) {
      bytes += IDEMPOTENT_ID + input.skipString()
      if (input.low) yield
      input.skipLengths(2)
    }
  }
  input.skipLengths(2)
  return bytes
}
