// Small collections are saved as one string that holds their bytes in memory. Its header has the number of
// entries, unless there are too many for that field: only then are the entries walked.

import { corrupt } from './fault.ts'
import type { Input, Steps } from './input.ts'
import { peek, readPieces } from './strings.ts'

export interface Packing {
  name: string
  /** Space for the header. It is filled and read with no yield in between. */
  header: Uint8Array
  /** The header's count of entries, or UNCOUNTED. */
  count(header: Uint8Array, length: number): number
  /** The size of an entry from its first `have` bytes, or 0 if that takes more of them. */
  entrySize(head: Buffer, have: number, index: number): number
  /** The sizes of entries to which some servers add a byte, which looks like END. */
  padded?: number[]
}

export const UNCOUNTED = -1
const END = 0xff

const uint16 = (bytes: Uint8Array, at: number) => (bytes[at] as number) | ((bytes[at + 1] as number) << 8)
const uint32 = (bytes: Uint8Array, at: number) => uint16(bytes, at) + uint16(bytes, at + 2) * 0x10000
const mismatch = (name: string) => corrupt(`a packed value (${name}) does not have its stated size`)

/** Listpacks and ziplists begin with their size, and end their header with the count. */
function countOfSized(this: Packing, header: Uint8Array, length: number): number {
  if (uint32(header, 0) !== length) throw mismatch(this.name)
  const count = uint16(header, header.length - 2)
  return count === 0xffff ? UNCOUNTED : count
}

/** By first byte, from 0xf1: integers of 16, 24, 32 and 64 bits. */
const LISTPACK_INTEGERS = [3, 4, 5, 9]

export const LISTPACK: Packing = {
  name: 'listpack',
  header: new Uint8Array(6),
  count: countOfSized,
  entrySize(head, have) {
    const first = head[0] as number
    if (have < (first === 0xf0 ? 5 : first >> 4 === 0xe ? 2 : 1)) return 0
    let size: number | undefined
    if (first < 0x80) size = 1
    else if (first < 0xc0) size = 1 + (first & 0x3f)
    else if (first < 0xe0) size = 2
    else if (first < 0xf0) size = 2 + (head.readUInt16BE(0) & 0xfff)
    else size = first === 0xf0 ? 5 + uint32(head, 1) : LISTPACK_INTEGERS[first - 0xf1]
    if (size === undefined) throw corrupt('a listpack entry is in no known encoding')
    // Each entry ends with its own size, seven bits to a byte.
    return size + (size < 2 ** 7 ? 1 : size < 2 ** 14 ? 2 : size < 2 ** 21 ? 3 : size < 2 ** 28 ? 4 : 5)
  },
  // For the largest size that fits in two, three or four bytes, Redis takes one more and Valkey 9 does not.
  padded: [2, 3, 4].map((bytes) => 2 ** (7 * bytes) - 1 + bytes),
}

const ZIPLIST_INTEGERS: Record<number, number> = { 192: 2, 208: 4, 224: 8, 240: 3, 254: 1 }

export const ZIPLIST: Packing = {
  name: 'ziplist',
  header: new Uint8Array(10),
  count: countOfSized,
  entrySize(head, have) {
    // An entry starts with the size of the one before it.
    const at = head[0] === 0xfe ? 5 : 1
    if (have <= at) return 0
    const first = head[at] as number
    if (first < 0x40) return have + first
    if (first < 0x80) return have < at + 2 ? 0 : have + (head.readUInt16BE(at) & 0x3fff)
    if (first < 0xc0) return have < at + 5 ? 0 : have + head.readUInt32BE(at + 1)
    return have + (ZIPLIST_INTEGERS[first] ?? 0)
  },
}

export const ZIPMAP: Packing = {
  name: 'zipmap',
  header: new Uint8Array(1),
  count: (header) => ((header[0] as number) < 254 ? 2 * (header[0] as number) : UNCOUNTED),
  entrySize(head, have, index) {
    const long = head[0] === 0xfe
    // A value's length is followed by the number of unused bytes after the value.
    const isValue = index % 2
    if (have < (long ? 5 : 1) + isValue) return 0
    return have + (long ? uint32(head, 1) : (head[0] as number)) + isValue * (head[have - 1] as number)
  },
}

export const INTSET: Packing = {
  name: 'intset',
  header: new Uint8Array(8),
  count(header, length) {
    const count = uint32(header, 4)
    if (header.length + count * uint32(header, 0) !== length) throw mismatch(this.name)
    return count
  },
  // The header always has the count.
  entrySize: () => 0,
}

/** After `stringHead`: skips the string and returns its count, or leaves it for `walkEntries`. */
export function countEntries(input: Input, length: number, packing: Packing): number {
  const { header } = packing
  if (input.form === 'integer' || length < header.length) throw mismatch(packing.name)
  peek(input, header)
  const count = packing.count(header, length)
  if (count !== UNCOUNTED) input.skip(input.stored)
  return count
}

export function* walkEntries(input: Input, length: number, packing: Packing): Steps<number> {
  const head = Buffer.alloc(10)
  let have = 0
  let skip = packing.header.length
  let count = 0
  let closed = false
  let lastSize = 0
  yield* readPieces(input, length, (piece) => {
    let at = skip
    while (at < piece.length) {
      if (closed) {
        if (!packing.padded?.includes(lastSize)) throw mismatch(packing.name)
        lastSize = 0
        have = 0
      }
      head[have++] = piece[at++] as number
      closed = head[0] === END
      const size = closed ? 0 : packing.entrySize(head, have, count)
      if (size === 0) continue
      at += size - have
      lastSize = size
      have = 0
      count++
    }
    skip = at - piece.length
  })
  if (!closed) throw mismatch(packing.name)
  return count
}
