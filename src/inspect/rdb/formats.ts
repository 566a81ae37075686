// What each type byte means. Redis and Valkey agree up to 21 and from 244, and give the rest different meanings.

import { packed, readString } from './compact-values.ts'
import type { RecordReader, ValueReader } from './dump.ts'
import { readArray, readLinkedList, readListpackNodes, readZiplistNodes } from './lists.ts'
import { readModuleValue, refuseUntaggedValue, skipKeyMetadata, skipModuleData } from './modules.ts'
import { INTSET, LISTPACK, ZIPLIST, ZIPMAP } from './packed.ts'
import * as records from './records.ts'
import { stream } from './streams.ts'
import { hash, readPathHash, set, sortedSet } from './tables.ts'
import * as templates from './templates.ts'
import type { Vendor } from './types.ts'

export type Entry =
  /** A key. `name` is its TYPE, and `encoding` holds unless the reader finds another. */
  | { name: string; encoding: string; read: ValueReader }
  | { name: string; encoding: undefined; read: RecordReader }

export interface Format {
  oldest: number
  newest: number
  /** By type byte. */
  entries: (Entry | undefined)[]
}

export const END_OF_FILE = 255

const key = (name: string, encoding: string, read: ValueReader): Entry => ({ name, encoding, read })
const record = (name: string, read: RecordReader): Entry => ({ name, encoding: undefined, read })

const PAIRS = { width: 2 }
const TRIPLES = { width: 3 }
/** A hash with field TTLs starts with the earliest of them. */
const EARLIEST_TTL = { prefix: 8 }

const SHARED: Record<number, Entry> = {
  0: key('string', 'raw', readString),
  1: key('list', 'linkedlist', readLinkedList),
  2: key('set', 'hashtable', set()),
  3: key('zset', 'skiplist', sortedSet('text')),
  4: key('hash', 'hashtable', hash()),
  5: key('zset', 'skiplist', sortedSet('binary')),
  6: key('module', 'raw', refuseUntaggedValue),
  7: key('module', 'raw', readModuleValue),
  9: key('hash', 'zipmap', packed(ZIPMAP, PAIRS)),
  10: key('list', 'ziplist', packed(ZIPLIST)),
  11: key('set', 'intset', packed(INTSET)),
  12: key('zset', 'ziplist', packed(ZIPLIST, PAIRS)),
  13: key('hash', 'ziplist', packed(ZIPLIST, PAIRS)),
  14: key('list', 'quicklist', readZiplistNodes),
  15: key('stream', 'stream', stream(1)),
  16: key('hash', 'listpack', packed(LISTPACK, PAIRS)),
  17: key('zset', 'listpack', packed(LISTPACK, PAIRS)),
  18: key('list', 'quicklist', readListpackNodes),
  19: key('stream', 'stream', stream(2)),
  20: key('set', 'listpack', packed(LISTPACK)),
  21: key('stream', 'stream', stream(3)),
  244: record('slot sizes', records.skipNumbers(3)),
  245: record('functions', records.skipFunctions),
  246: record('functions', records.skipEarlyFunctions),
  247: record('module data', skipModuleData),
  248: record('idle time', records.readIdleTime),
  249: record('frequency', records.readFrequency),
  250: record('auxiliary field', records.readAux),
  251: record('database sizes', records.skipNumbers(2)),
  252: record('expiry', records.readExpiryMs),
  253: record('expiry', records.readExpirySeconds),
  254: record('database number', records.selectDb),
  [END_OF_FILE]: record('end of file', records.skipNumbers(0)),
}

const REDIS: Record<number, Entry> = {
  22: key('hash', 'hashtable', hash({ ttls: 'leading' })),
  23: key('hash', 'listpackex', packed(LISTPACK, TRIPLES)),
  24: key('hash', 'hashtable', hash({ ttls: 'leading', ...EARLIEST_TTL })),
  25: key('hash', 'listpackex', packed(LISTPACK, { ...TRIPLES, ...EARLIEST_TTL })),
  26: key('stream', 'stream', stream(4)),
  27: key('stream', 'stream', stream(5)),
  28: key('array', 'sliced-array', readArray),
  29: key('hash', 'template-listpack', templates.readNamesAndPackedValues),
  30: key('hash', 'template-listpack', templates.readPackedValues),
  31: key('hash', 'template-array', templates.readNamesAndListedValues),
  32: key('hash', 'template-array', templates.readListedValues),
  // Redis Enterprise writes these two.
  107: record('time in RAM', records.skipNumbers(1)),
  121: record('slot number', records.skipNumbers(1)),
  242: record('hash template', templates.readTemplate),
  243: record('key metadata', skipKeyMetadata),
}

const VALKEY: Record<number, Entry> = {
  22: key('hash', 'hashtable', hash({ ttls: 'trailing' })),
  23: key('pathhash', 'pathhash', readPathHash),
  24: key('set', 'hashtable', set({ ttls: true })),
  243: record('slot import', records.skipSlotImport),
}

const withShared = (own: Record<number, Entry>) =>
  Array.from({ length: 256 }, (_, type) => own[type] ?? SHARED[type])

export const FORMATS: Record<Vendor, Format> = {
  redis: { oldest: 1, newest: 15, entries: withShared(REDIS) },
  valkey: { oldest: 80, newest: 82, entries: withShared(VALKEY) },
}
