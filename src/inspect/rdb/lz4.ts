// With `rdbcompression lz4`, Valkey wraps a whole dump in one LZ4 frame, and leaves the checksum to the frame.

import { corrupt, unknown } from './fault.ts'
import type { Input, Steps } from './input.ts'
import { readBytes } from './strings.ts'
import { XxHash32 } from './xxhash.ts'

/** Valkey's mark, its version, the codec, a spare byte and the kind of content; then the mark of LZ4 itself. */
const ENVELOPE = 'VCS\x01\x01\x00\x01\x04\x22\x4d\x18'
const FLAGS = { dictionary: 0x01, contentSum: 0x04, contentSize: 0x08, blockSums: 0x10 }
const FRAME_VERSION = 1
const HISTORY = 64 * 1024
const MIN_MATCH = 4
/** A length of this many goes on in the bytes that follow. */
const MORE = 15

export function isLz4Dump({ bytes, end }: Input): boolean {
  return bytes.toString('latin1', 0, Math.min(end, ENVELOPE.length)) === ENVELOPE
}

/** Hands over the unpacked dump, block by block. Returns whether the frame had checksums. */
export function* readLz4Frame(input: Input, onBlock: (block: Buffer) => void): Steps<boolean> {
  input.skip(ENVELOPE.length)
  const { flags, blockLimit } = readDescriptor(input)
  const stored = Buffer.allocUnsafe(blockLimit)
  const out = Buffer.allocUnsafe(HISTORY + blockLimit)
  const content = flags & FLAGS.contentSum ? new XxHash32() : undefined
  let history = 0
  for (let head = input.int32(); head !== 0; head = input.int32()) {
    const size = head & 0x7fffffff
    if (size > blockLimit) throw corrupt('a compressed block is too long')
    let filled = 0
    yield* readBytes(input, size, (piece) => {
      filled += piece.copy(stored, filled)
    })
    if (input.low) yield
    const block = stored.subarray(0, size)
    if (flags & FLAGS.blockSums) verify(input, new XxHash32().update(block))
    // The top bit marks a block that was stored as it is.
    const end = head < 0 ? history + block.copy(out, history) : inflate(block, out, history)
    content?.update(out.subarray(history, end))
    onBlock(out.subarray(history, end))
    history = Math.min(end, HISTORY)
    out.copyWithin(0, end - history, end)
  }
  if (content) verify(input, content)
  return Boolean(flags & (FLAGS.contentSum | FLAGS.blockSums))
}

function readDescriptor(input: Input): { flags: number; blockLimit: number } {
  const start = input.at
  const flags = input.byte()
  const sizeCode = (input.byte() >> 4) & 7
  if (flags >> 6 !== FRAME_VERSION || flags & FLAGS.dictionary) throw unknown('an unknown kind of LZ4 frame')
  if (flags & FLAGS.contentSize) input.take(8)
  const sum = new XxHash32().update(input.bytes.subarray(start, input.at)).digest()
  if (input.byte() !== ((sum >> 8) & 255)) throw corrupt('its LZ4 header does not match its checksum')
  return { flags, blockLimit: 256 << (2 * sizeCode) }
}

function verify(input: Input, hash: XxHash32): void {
  if (input.int32() !== hash.digest()) throw corrupt('an LZ4 checksum does not match its contents')
}

/** Unpacks a block into `out` after the `start` bytes that it may refer to. Returns where it ends. */
function inflate(block: Buffer, out: Buffer, start: number): number {
  const broken = () => corrupt('a compressed block points outside itself')
  let at = 0
  let to = start
  function extended(count: number): number {
    let total = count
    for (let byte = count === MORE ? 255 : 0; byte === 255; total += byte) byte = block[at++] ?? 0
    return total
  }
  for (;;) {
    const token = block[at++] ?? 0
    const literals = extended(token >> 4)
    if (at + literals > block.length || to + literals > out.length) throw broken()
    for (const end = to + literals; to < end; ) out[to++] = block[at++] as number
    if (at === block.length) return to

    let from = to - ((block[at++] as number) | ((block[at++] ?? 0) << 8))
    const end = to + extended(token & MORE) + MIN_MATCH
    if (from < 0 || from === to || end > out.length) throw broken()
    while (to < end) out[to++] = out[from++] as number
  }
}
