// Sets, sorted sets and hashes that are saved element by element.

import type { Dump, ValueReader } from './dump.ts'
import type { Input, Steps } from './input.ts'
import { MEMBER_TTL, SKIPLIST } from './memory.ts'
import type { RdbKey } from './types.ts'

/** Valkey ends each element with its expiry time, or -1. */
const trailingTtl = (input: Input): number => (input.int64() < 0 ? 0 : MEMBER_TTL)

export function set({ ttls = false } = {}): ValueReader {
  return function* ({ input, memory }, key) {
    const count = input.length()
    let bytes = memory.table(count)
    for (let left = count; left > 0; left--) {
      if (input.low) yield
      bytes += memory.string(input.skipString())
      if (!ttls) continue
      if (input.low) yield
      bytes += trailingTtl(input)
    }
    key.elements = count
    key.bytes += bytes
  }
}

/** From here up, the length of a score in text stands for NaN or an infinity. */
const SPECIAL_SCORE = 253

export function sortedSet(scores: 'text' | 'binary'): ValueReader {
  return function* ({ input, memory }, key) {
    const count = input.length()
    let bytes = SKIPLIST + memory.table(count)
    for (let left = count; left > 0; left--) {
      if (input.low) yield
      bytes += memory.scored(input.skipString())
      if (input.low) yield
      const scoreLength = scores === 'binary' ? 8 : input.byte()
      if (scoreLength < SPECIAL_SCORE) input.skip(scoreLength)
    }
    key.elements = count
    key.bytes += bytes
  }
}

interface HashShape {
  /** Redis starts each field with its expiry, or 0. Valkey puts it last. */
  ttls?: 'leading' | 'trailing'
  /** Bytes in the file before the count. */
  prefix?: number
}

export function hash({ ttls, prefix = 0 }: HashShape = {}): ValueReader {
  return function* ({ input, memory }, key) {
    input.take(prefix)
    const count = input.length()
    let bytes = memory.table(count)
    for (let left = count; left > 0; left--) {
      if (input.low) yield
      if (ttls === 'leading' && input.length() > 0) bytes += MEMBER_TTL
      const field = input.skipString()
      if (input.low) yield
      bytes += memory.pair(field, input.skipString())
      if (ttls !== 'trailing') continue
      if (input.low) yield
      bytes += trailingTtl(input)
    }
    key.elements = count
    key.bytes += bytes
  }
}

/** A path's node in the index, its object and an empty listpack. */
const PATH = 48
/** What a listpack adds to a short string. */
const PACKED_ENTRY = 2

/** Valkey's tree of paths, each with a small hash. The elements are the paths. */
export function* readPathHash({ input }: Dump, key: RdbKey): Steps {
  key.elements = input.length()
  for (let paths = key.elements; paths > 0; paths--) {
    if (input.low) yield
    key.bytes += PATH + input.skipString()
    if (input.low) yield
    for (let strings = 2 * input.length(); strings > 0; strings--) {
      if (input.low) yield
      key.bytes += PACKED_ENTRY + input.skipString()
    }
  }
}
