// Writes dumps by hand, for the formats that the test server cannot write.
import { type RdbKey, readRdb } from '../../src/inspect/rdb/read.ts'

/** A number is one byte, and a string is its bytes with no length. */
export type Part = number | string | Uint8Array | Part[]

export function join(...parts: Part[]): Buffer {
  return Buffer.concat(
    parts.map((part) =>
      Array.isArray(part) ? join(...part) : Buffer.from(typeof part === 'number' ? [part] : part),
    ),
  )
}

export function little(value: number | bigint, bytes: number): Buffer {
  const buffer = Buffer.alloc(8)
  buffer.writeBigUInt64LE(BigInt.asUintN(64, BigInt(value)))
  return buffer.subarray(0, bytes)
}

const big = (value: number | bigint, bytes: number) => little(value, bytes).reverse()

export function length(value: number | bigint): Buffer {
  if (value < 64) return join(Number(value))
  if (value < 16384) return big(0x4000 + Number(value), 2)
  return value < 2 ** 32 ? join(0x80, big(value, 4)) : join(0x81, big(value, 8))
}

export function string(...parts: Part[]): Buffer {
  const bytes = join(...parts)
  return join(length(bytes.length), bytes)
}

export const counted = (items: Part[]): Part => [length(items.length), items]
export const streamId = (ms: number, sequence = 0): Buffer => join(big(ms, 8), big(sequence, 8))

/** Of strings under 64 bytes. */
export function listpack(entries: string[], count = entries.length): Buffer {
  const body = Buffer.concat(entries.map((entry) => join(0x80 + entry.length, entry, entry.length + 1)))
  return string(little(body.length + 7, 4), little(count, 2), body, 0xff)
}

/** Each entry is given with its encoding, and without the size of the one before. */
export function ziplist(entries: Part[], count = entries.length): Buffer {
  let previous = 0
  const body = join(
    entries.map((entry) => {
      const bytes = join(previous < 254 ? previous : [254, little(previous, 4)], entry)
      previous = bytes.length
      return bytes
    }),
  )
  return string(
    little(body.length + 11, 4),
    little(10 + body.length - previous, 4),
    little(count, 2),
    body,
    0xff,
  )
}

export const aux = (name: string, value: string): Part => [250, string(name), string(value)]

/** Bit by bit, so that it shares nothing with the reader's. */
export function crc64(bytes: Uint8Array): bigint {
  let sum = 0n
  for (const byte of bytes) {
    sum ^= BigInt(byte)
    for (let bit = 0; bit < 8; bit++) sum = (sum >> 1n) ^ (sum & 1n ? 0x95ac9329ac4bc9b5n : 0n)
  }
  return sum
}

export function dumpOf(header: string, ...records: Part[]): Buffer {
  const body = join(header, records, 0xff)
  return Number(header.slice(-3)) < 5 ? body : join(body, little(crc64(body), 8))
}

export const withoutChecksum = (dump: Buffer): Buffer => join(dump.subarray(0, -8), Buffer.alloc(8))

function* chunksOf(dump: Buffer, size: number) {
  for (let at = 0; at < dump.length; at += size) yield dump.subarray(at, at + size)
}

export async function read(dump: Buffer, chunkSize = dump.length) {
  const keys: RdbKey[] = []
  const summary = await readRdb(chunksOf(dump, chunkSize), (key) => keys.push(key))
  return { keys, summary }
}
