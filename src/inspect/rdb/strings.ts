import { type Key, toKey } from '../../redis/key.ts'
import { corrupt } from './fault.ts'
import { type Input, LOOKAHEAD, type Steps } from './input.ts'
import { inflateStep, LZF_HISTORY, LZF_RUN } from './lzf.ts'

// A string is read after `input.stringHead()`, with the length that it returned.

/** The longest name that is sure to be at hand, whatever came before it in its record. */
const SHORT = LOOKAHEAD / 2
const PIECE = 64 * 1024

const wrongLength = () => corrupt('a compressed string does not have its stated length')
const inflated = Buffer.allocUnsafeSlow(SHORT)

/** Reads a name in one go. Returns undefined, having read nothing, if it is too long for that. */
export function readShortName(input: Input, length: number): Key | undefined {
  if (input.stored > SHORT || length > SHORT) return undefined
  if (input.form === 'plain') return decode(input.bytes, input.take(length), length)
  if (input.form === 'integer') {
    const name = String(input.integer())
    input.skip(input.stored)
    return name
  }
  const end = input.at + input.stored
  let filled = 0
  while (input.at < end) filled = inflateStep(input, inflated, filled)
  if (filled !== length || input.at !== end) throw wrongLength()
  return decode(inflated, 0, length)
}

/** Reads a name of any length, and keeps its first `limit` bytes. */
export function* readName(input: Input, length: number, limit: number): Steps<Key> {
  const short = readShortName(input, length)
  if (short !== undefined) return short
  const kept = Buffer.allocUnsafe(Math.min(length, limit))
  let filled = 0
  yield* readPieces(input, length, (piece) => {
    filled += piece.copy(kept, filled)
  })
  return toKey(kept)
}

/** Hands over a plain or compressed string in order. A piece is valid only during the call. */
export function readPieces(input: Input, length: number, onPiece: (piece: Buffer) => void): Steps {
  return (input.form === 'lzf' ? inflatePieces : readBytes)(input, length, onPiece)
}

/** The same for any run of bytes. */
export function* readBytes(input: Input, count: number, onPiece: (piece: Buffer) => void): Steps {
  const end = input.offset + count
  while (input.offset < end) {
    if (input.low) yield
    // At least one byte, so that the end of the file is noticed.
    const start = input.take(Math.min(end - input.offset, input.end - input.at || 1))
    onPiece(input.bytes.subarray(start, input.at))
  }
}

function* inflatePieces(input: Input, length: number, onPiece: (piece: Buffer) => void): Steps {
  const end = input.offset + input.stored
  const out = Buffer.allocUnsafe(LZF_HISTORY + PIECE + LZF_RUN)
  let from = 0
  let filled = 0
  let left = length
  while (input.offset < end) {
    if (input.low) yield
    filled = inflateStep(input, out, filled)
    if (filled < LZF_HISTORY + PIECE) continue
    onPiece(out.subarray(from, filled))
    left -= filled - from
    out.copyWithin(0, filled - LZF_HISTORY, filled)
    from = filled = LZF_HISTORY
  }
  if (left !== filled - from || input.offset !== end) throw wrongLength()
  onPiece(out.subarray(from, filled))
}

/** Copies the start of a string that is at least as long as `out`. It stays unread. */
export function peek(input: Input, out: Uint8Array): void {
  const start = input.at
  if (input.form === 'lzf') {
    for (let filled = 0; filled < out.length; ) filled = inflateStep(input, out, filled)
  } else {
    input.take(out.length)
    for (let at = 0; at < out.length; at++) out[at] = input.bytes[start + at] as number
  }
  input.at = start
}

function decode(bytes: Buffer, start: number, length: number): Key {
  // Naming the encoding, or making a subarray for `toKey`, would take about as long as the decoding.
  const text = bytes.toString(undefined, start, start + length)
  return text.includes('\ufffd') ? toKey(bytes.subarray(start, start + length)) : text
}
