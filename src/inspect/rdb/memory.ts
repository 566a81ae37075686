import { allocated, powerOfTwoFor, sdsSize } from './allocator.ts'
import type { RdbInfo } from './types.ts'

// Sizes of the server's structures on a 64-bit machine.
const POINTER = 8
const OBJECT = 16
const TABLE_ENTRY = 24
const EXPIRY = 8
const CACHE_LINE = 64
const MAX_EMBEDDED_STRING = 44
const MAX_JOINED_PAIR = 128
const BUCKET_SLOTS = 7
const STREAM_RESERVE = 4096
/** The mean over levels, each a quarter as likely as the one below. */
const SKIPLIST_NODE = 50
/** The set, the list and its head node of 32 levels. */
export const SKIPLIST = 16 + 32 + 640
/** A field's or member's own expiry time, and its place in the index of them. */
export const MEMBER_TTL = 16
export const QUICKLIST = 40

/** The first release to write each format version, for dumps that name none. */
const RELEASES: Record<number, number> = {
  9: 500,
  10: 700,
  11: 702,
  12: 704,
  13: 806,
  14: 808,
  15: 810,
  80: 900,
  81: 902,
  82: 1000,
}
const OLDEST = 400
const DEVELOPMENT_MAJOR = 255

/** 7.2 is 702. */
function releaseOf({ version, serverVersion = '' }: RdbInfo): number {
  const [major = 0, minor = 0] = serverVersion.split('.').map(Number)
  return major > 0 && major < DEVELOPMENT_MAJOR ? major * 100 + minor : (RELEASES[version] ?? OLDEST)
}

/** Counts bytes as MEMORY USAGE does in one release, including what that release leaves out. */
export class Memory {
  /** Whether a short list is a bare listpack. */
  readonly bareLists: boolean
  readonly listNode: number
  readonly radixNode: number
  /** Releases differ in where they count what was asked for, and where what the allocator gave. */
  readonly #rounds: { blocks: boolean; streamBlocks: boolean; stringsFrom: number }
  readonly #tableHead: number
  readonly #namePlace: 'apart' | 'in entry' | 'in object'
  readonly #bucketed: boolean
  readonly #joinsPairs: boolean
  readonly #tableEntry: number

  constructor(info: RdbInfo) {
    const release = releaseOf(info)
    const since = (redis: number, valkey = redis) => release >= (info.vendor === 'redis' ? redis : valkey)
    const never = Number.POSITIVE_INFINITY
    this.bareLists = since(702)
    this.listNode = since(700) ? 40 : 32
    // Older releases charge a flat 30 words for each node.
    this.radixNode = since(804, 801) ? 24 : 244
    const byRequest = since(806, never)
    this.#rounds = {
      blocks: since(700) && !byRequest,
      streamBlocks: since(602),
      stringsFrom: byRequest ? 32 : since(602) ? 0 : never,
    }
    this.#tableHead = since(700) ? 56 : 96
    this.#namePlace = since(802, 801) ? 'in object' : since(never, 800) ? 'in entry' : 'apart'
    this.#bucketed = since(never, 801)
    this.#joinsPairs = since(806, 801)
    this.#tableEntry = this.#bucketed ? 0 : since(806, never) ? 2 * POINTER : TABLE_ENTRY
  }

  /** A key without its value's own allocations. */
  key(nameLength: number, expires: boolean): number {
    if (this.#namePlace === 'apart') return OBJECT + TABLE_ENTRY + this.string(nameLength)
    if (this.#namePlace === 'in entry') return OBJECT + allocated(2 * POINTER + 1 + sdsSize(nameLength))
    return this.block(namedObject(nameLength, expires))
  }

  /** What a string adds to `key` if it shares the object's allocation, or -1 if it is too long to. */
  embedded(length: number, nameLength: number, expires: boolean): number {
    const size = length + 4
    if (this.#namePlace !== 'in object') {
      if (length > MAX_EMBEDDED_STRING) return -1
      return this.#rounds.blocks ? allocated(OBJECT + size) - OBJECT : length + 2
    }
    const object = namedObject(nameLength, expires)
    return object + size > CACHE_LINE ? -1 : this.block(object + size) - this.block(object)
  }

  string(length: number): number {
    return length >= this.#rounds.stringsFrom ? allocated(sdsSize(length)) : sdsSize(length)
  }

  /** An object, listpack, ziplist or intset. */
  block(length: number): number {
    return this.#rounds.blocks ? allocated(length) : length
  }

  /** A block of stream entries. The newest has room set aside for more. */
  streamBlock(length: number, newest: boolean): number {
    return this.#rounds.streamBlocks ? allocated(Math.max(length, newest ? STREAM_RESERVE : 0)) : length
  }

  /** A hash's field and value. */
  pair(field: number, value: number): number {
    if (!this.#joinsPairs) return this.string(field) + this.string(value)
    const joined = sdsSize(field) + value + 4
    return joined <= MAX_JOINED_PAIR
      ? allocated(joined)
      : allocated(POINTER + sdsSize(field)) + this.string(value)
  }

  /** A sorted set's member and its node. */
  scored(length: number): number {
    return SKIPLIST_NODE + this.string(length)
  }

  /** A hash table without the strings in it. */
  table(count: number): number {
    if (this.#bucketed) {
      const buckets = powerOfTwoFor(Math.ceil(count / BUCKET_SLOTS) || 1)
      // The share of buckets that overflow into another: a fit to the Poisson tail, 40% when all are full.
      const chained = 0.4 * (count / (buckets * BUCKET_SLOTS)) ** 4
      return CACHE_LINE + Math.round(buckets * (1 + chained)) * CACHE_LINE
    }
    const slots = powerOfTwoFor(Math.max(count, 4))
    // Soon after it doubles, a table may or may not still hold its old half.
    const old = count < slots * 0.75 ? slots / 4 : 0
    return this.#tableHead + (slots + old) * POINTER + count * this.#tableEntry
  }
}

function namedObject(nameLength: number, expires: boolean): number {
  return OBJECT + (expires ? EXPIRY : 0) + 1 + sdsSize(nameLength)
}
