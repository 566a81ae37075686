// Values that are one string in the file. Most keys are of these kinds, so they are read without a generator.

import type { Dump, ValueReader } from './dump.ts'
import { corrupt } from './fault.ts'
import type { Input, Steps } from './input.ts'
import { countEntries, type Packing, UNCOUNTED, walkEntries } from './packed.ts'
import type { RdbKey } from './types.ts'

const MINUS = 0x2d
const ZERO = 0x30
const INT64_DIGITS = 19
const INT64_LIMIT = 2n ** 63n

export function readString({ input, memory, nameLength }: Dump, key: RdbKey): undefined {
  const length = input.stringHead()
  key.elements = length
  if (input.form === 'integer' || (input.form === 'plain' && isInteger(input, length))) {
    key.encoding = 'int'
  } else {
    const embedded = memory.embedded(length, nameLength, key.expiresAt !== undefined)
    if (embedded >= 0) key.encoding = 'embstr'
    key.bytes += embedded >= 0 ? embedded : memory.string(length)
  }
  input.skip(input.stored)
}

/** The file spells out integers beyond 32 bits, such as timestamps, but the server holds them as numbers. */
function isInteger({ bytes, at, end }: Input, length: number): boolean {
  const stop = at + length
  if (length > INT64_DIGITS + 1 || stop > end) return false
  const first = bytes[at] === MINUS ? at + 1 : at
  if (first >= stop || bytes[first] === ZERO) return false
  for (let digit = first; digit < stop; digit++) if (((bytes[digit] as number) - ZERO) >>> 0 > 9) return false
  if (stop - first < INT64_DIGITS) return true
  const value = BigInt(bytes.toString('latin1', at, stop))
  return value >= -INT64_LIMIT && value < INT64_LIMIT
}

interface Shape {
  /** Entries to an element: two for a field and its value. */
  width?: number
  /** Entries at the front that belong to no element. */
  extra?: number
  /** Bytes in the file before the string. */
  prefix?: number
}

/** Adds a packed string to the key: the whole of a small collection, or one node of a list. */
export function packed(packing: Packing, { width = 1, extra = 0, prefix = 0 }: Shape = {}): ValueReader {
  function add(key: RdbKey, entries: number): undefined {
    const elements = (entries - extra) / width
    if (elements < 0 || !Number.isInteger(elements))
      throw corrupt(`a ${packing.name} ends in the middle of an element`)
    key.elements += elements
  }
  function* walk(input: Input, key: RdbKey, length: number): Steps {
    add(key, yield* walkEntries(input, length, packing))
  }
  return ({ input, memory }, key) => {
    input.take(prefix)
    const length = input.stringHead()
    key.bytes += memory.block(length)
    const entries = countEntries(input, length, packing)
    return entries === UNCOUNTED ? walk(input, key, length) : add(key, entries)
  }
}
