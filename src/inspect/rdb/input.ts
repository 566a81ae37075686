import { Crc64 } from './crc64.ts'
import { corrupt, truncated } from './fault.ts'

/** Parsing that yields whenever it needs more input. */
export type Steps<Result = void> = Generator<void, Result, void>

/** Unless the input is `low`, this many bytes can be read, or all that the file has left. */
export const LOOKAHEAD = 1024

/** Small enough to stay in the processor's cache between the parser's pass and the checksum's. */
const WINDOW = 256 * 1024

/** Three bytes of LZF stand for at most 264. */
const MAX_LZF_RATIO = 88

/**
 * A window that slides over the dump. The parser writes `if (input.low) yield` before each small group of
 * reads, and is resumed once LOOKAHEAD bytes are at hand. A skip only moves `at`, even far past the window, so
 * a value of any size costs no memory; the next read must then be preceded by that check again.
 */
export class Input {
  readonly bytes = Buffer.allocUnsafeSlow(WINDOW)
  readonly view = new DataView(this.bytes.buffer)
  at = 0
  end = 0
  ended = false
  /** How the string whose head was read last is stored, and in how many bytes. */
  form: 'plain' | 'integer' | 'lzf' = 'plain'
  stored = 0
  /** Where `at` becomes too near to `end`. */
  #limit = -1
  /** The file offset of the window's first byte. */
  #base = 0
  readonly #crc = new Crc64()

  get low(): boolean {
    return this.at > this.#limit && !this.ended
  }

  get offset(): number {
    return this.#base + this.at
  }

  /** The bytes taken in so far. */
  get received(): number {
    return this.#base + this.end
  }

  /** Takes as much of the chunk as fits, and returns the rest. */
  fill(chunk: Uint8Array): Uint8Array {
    this.#slide()
    const count = Math.min(chunk.length, WINDOW - this.end)
    this.bytes.set(chunk.subarray(0, count), this.end)
    this.end += count
    this.#limit = this.end - LOOKAHEAD
    return chunk.subarray(count)
  }

  /** The CRC-64 of everything before `at`, as its low and high halves. */
  checksum(): Int32Array {
    this.#slide()
    return this.#crc.sum
  }

  /** Moves past `count` bytes that are at hand, and returns where they start. */
  take(count: number): number {
    const start = this.at
    if (start + count > this.end) throw truncated()
    this.at = start + count
    return start
  }

  skip(count: number): void {
    this.at += count
  }

  byte(): number {
    return this.bytes[this.take(1)] as number
  }

  /** Signed and little-endian. */
  int32(): number {
    return this.view.getInt32(this.take(4), true)
  }

  /** The same, rounded beyond 2^53. */
  int64(): number {
    const at = this.take(8)
    return this.view.getInt32(at + 4, true) * 2 ** 32 + this.view.getUint32(at, true)
  }

  /** A number in the format's variable-length encoding, rounded beyond 2^53. */
  length(): number {
    const first = this.byte()
    return first < 0x40 ? first : this.#longLength(first)
  }

  skipLengths(count: number): void {
    for (let left = count; left > 0; left--) this.length()
  }

  /** Reads what precedes a string's stored bytes. Returns the length of the string itself. */
  stringHead(): number {
    const first = this.byte()
    if (first >= 0xc0) return this.#encodedHead(first)
    this.form = 'plain'
    this.stored = first < 0x40 ? first : this.#longLength(first)
    return this.stored
  }

  /** Returns the length of the string. */
  skipString(): number {
    const length = this.stringHead()
    this.at += this.stored
    return length
  }

  /** The value of the integer string whose head was read last. It stays unread. */
  integer(): number {
    const { view, at, stored } = this
    if (at + stored > this.end) throw truncated()
    return stored === 1 ? view.getInt8(at) : stored === 2 ? view.getInt16(at, true) : view.getInt32(at, true)
  }

  #longLength(first: number): number {
    if (first < 0x80) return ((first & 0x3f) << 8) | this.byte()
    if (first > 0x81) throw corrupt('a length is in no known encoding')
    const word = this.view.getUint32(this.take(4))
    return first === 0x80 ? word : word * 2 ** 32 + this.view.getUint32(this.take(4))
  }

  #encodedHead(first: number): number {
    if (first > 0xc3) throw corrupt('a string is in no known encoding')
    if (first < 0xc3) {
      this.form = 'integer'
      this.stored = 1 << (first & 3)
      return decimalLength(this.integer())
    }
    this.form = 'lzf'
    this.stored = this.length()
    const length = this.length()
    if (length > this.stored * MAX_LZF_RATIO) throw corrupt('a compressed string has an impossible length')
    return length
  }

  #slide(): void {
    const used = Math.min(this.at, this.end)
    if (used === 0) return
    this.#crc.update(this.view, used)
    this.bytes.copyWithin(0, used, this.end)
    this.#base += used
    this.at -= used
    this.end -= used
    this.#limit -= used
  }
}

function decimalLength(value: number): number {
  let length = value < 0 ? 2 : 1
  for (let bound = 10, size = Math.abs(value); size >= bound; bound *= 10) length++
  return length
}
