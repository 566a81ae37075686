// The start and the end of a dump.

import { Dump } from './dump.ts'
import { corrupt, Fault, truncated } from './fault.ts'
import type { Input } from './input.ts'

const HEADER_BYTES = 9
const HEADER = /^(?:REDIS(\d{4})|VALKEY(\d{3}))/
const FIRST_WITH_CHECKSUM = 5

const unpack = (command: string) => `Unpack it on the way in: ${command} | heatsink scan -`

/** Files that are often mistaken for a dump, by their first bytes. */
const LOOKALIKES: [start: string, what: string, remedy: string][] = [
  ['\x1f\x8b', 'compressed with gzip', unpack('gzip -dc <file>')],
  ['\x28\xb5\x2f\xfd', 'compressed with zstd', unpack('zstd -dc <file>')],
  ['\x04\x22\x4d\x18', 'compressed with LZ4', unpack('lz4 -dc <file>')],
  ['VCS', 'compressed by Valkey in an unknown way', 'Save it again with rdbcompression set to yes or lz4.'],
  ['*', 'an append-only log of commands', 'Save a dump with BGSAVE or redis-cli --rdb.'],
  ['\xff\xfe', 'UTF-16 text, as some shells make of redirected output', 'Use redis-cli --rdb <file>.'],
]

export function readHeader(input: Input): Dump {
  const start = input.bytes.toString('latin1', 0, Math.min(input.end, HEADER_BYTES))
  const [, redis, valkey] = HEADER.exec(start) ?? []
  if (!redis && !valkey) throw explain(start)
  input.skip(HEADER_BYTES)
  return new Dump(input, redis ? 'redis' : 'valkey', Number(redis ?? valkey))
}

function explain(start: string): Fault {
  if (start === '') return new Fault('The file is empty', truncated().remedy)
  if (['REDIS0000', 'VALKEY000'].some((whole) => HEADER.test(start + whole.slice(start.length))))
    return truncated()
  const [, what, remedy] = LOOKALIKES.find(([prefix]) => start.startsWith(prefix)) ?? []
  return new Fault(
    `The file is ${what ?? 'not an RDB dump: it starts with neither REDIS nor VALKEY and a version'}`,
    remedy ?? 'Name a file that BGSAVE or redis-cli --rdb wrote.',
  )
}

/** Returns whether there was a checksum to compare. */
export function verifyChecksum({ input, version }: Dump): boolean {
  if (version < FIRST_WITH_CHECKSUM) return false
  const [low, high] = input.checksum()
  const storedLow = input.int32()
  const storedHigh = input.int32()
  // Zero stands for `rdbchecksum no`.
  if (storedLow === 0 && storedHigh === 0) return false
  if (storedLow !== low || storedHigh !== high) throw corrupt('its checksum does not match its contents')
  return true
}

/** `redis-cli --rdb -` leaves the 40 hex digits that end a diskless transfer. */
const HARMLESS_TAIL = /^(?:[0-9a-f]{40})?[\r\n]*$/

/** Anything else after the end may hold keys, and the report would be short of them. */
export function refuseTail({ bytes, at, end, ended }: Input): void {
  const tail = bytes.toString('latin1', at, end)
  if (ended && HARMLESS_TAIL.test(tail)) return
  if (HEADER.test(tail))
    throw new Fault('A second dump follows the first', 'Name each dump as a file of its own.')
  if (!/^[*#]/.test(tail)) throw corrupt('more data follows its end')
  throw new Fault(
    'The dump is the start of an append-only file, and later commands follow it',
    'Save a dump with BGSAVE, or scan only the bytes before that offset.',
  )
}
