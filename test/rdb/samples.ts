// One record of every type, with what the reader should make of it.
import { counted, dumpOf, length, listpack, little, type Part, streamId, string, ziplist } from './writer.ts'

export interface Sample {
  header: string
  type: number
  /** What follows the key's name. */
  value: Part
  expected: [type: string, encoding: string, elements: number]
  before?: Part
}

const NOW = 1_800_000_000_000
const time = little(NOW, 8)
const [a, b] = [string('a'), string('b')]
/** Longer than the reader looks ahead, so that it has to wait in the middle of a value. */
const long = string('x'.repeat(1100))
const id = [length(NOW), 0]

/** ReJSON-RL, version 3. */
const MODULE_ID = length(0x45e25238df912c03n)
const MODULE_ITEMS = [1, length(2n ** 64n - 5n), 2, 7, 3, little(0, 4), 4, time, 5, long, 0]

function stream(revision: number): Part {
  const since = (first: number, ...parts: Part[]) => (revision >= first ? parts : [])
  const ids = Array.from({ length: 3 }, (_, n) => streamId(NOW, n))
  const consumer = [long, time, since(3, time), counted(ids.slice(1))]
  const pending = counted(ids.map((entry) => [entry, time, 1]))
  const group = [long, id, since(2, 3), pending, counted([consumer]), since(5, counted([ids[0]]))]
  return [
    counted([[string(ids[0]), listpack(['3', '0', '1', 'f', '0'])]]),
    [3, id, since(2, id, id, 3)],
    counted([group, group]),
    since(4, length(100), length(100), counted([[long, counted([[long, id]])]]), 1, 0),
  ]
}

const ZIPLIST_ENTRIES = [
  [1, 'a'],
  [0x41, 0x2c, 'x'.repeat(300)],
  [0x80, 0, 0, 0, 2, 'ab'],
  [0xc0, little(-1, 2)],
  [0xd0, little(-1, 4)],
  [0xe0, little(-1, 8)],
  [0xf0, little(-1, 3)],
  [0xfe, 0xff],
  0xf1,
  0xfd,
]
const ZIPMAP_ENTRIES = [1, 'a', 1, 2, 'b..', 1, 'c', 254, little(300, 4), 0, 'x'.repeat(300), 0xff]
const UNCOUNTED = 0xffff
const template = [242, 5, counted([a, long])]

const sample = (header: string, type: number, value: Part, expected: Sample['expected'], before?: Part) => ({
  header,
  type,
  value,
  expected,
  before,
})

export const SAMPLES: Sample[] = [
  sample('REDIS0001', 0, [0xc1, little(-1234, 2)], ['string', 'int', 5]),
  sample('REDIS0002', 1, counted([a, long, [0xc0, 1]]), ['list', 'linkedlist', 3]),
  sample('REDIS0003', 2, counted([long, b]), ['set', 'hashtable', 2]),
  sample('REDIS0004', 3, [3, long, 3, '1.5', a, 254, b, 255], ['zset', 'skiplist', 3]),
  sample('REDIS0005', 4, [2, long, long, a, b], ['hash', 'hashtable', 2]),
  sample('REDIS0008', 5, [2, long, time, a, time], ['zset', 'skiplist', 2]),
  sample(
    'REDIS0008',
    7,
    [MODULE_ID, MODULE_ITEMS],
    ['ReJSON-RL', 'raw', 1],
    [247, MODULE_ID, 2, 1, MODULE_ITEMS],
  ),
  sample('REDIS0003', 9, string(2, ZIPMAP_ENTRIES), ['hash', 'zipmap', 2]),
  sample('REDIS0003', 9, string(254, ZIPMAP_ENTRIES), ['hash', 'zipmap', 2]),
  sample('REDIS0006', 10, ziplist(ZIPLIST_ENTRIES, UNCOUNTED), ['list', 'ziplist', 10]),
  sample('REDIS0006', 11, string(little(2, 4), little(2, 4), 1, 0, 2, 0), ['set', 'intset', 2]),
  sample('REDIS0006', 12, ziplist(ZIPLIST_ENTRIES), ['zset', 'ziplist', 5]),
  sample('REDIS0006', 13, ziplist(ZIPLIST_ENTRIES), ['hash', 'ziplist', 5]),
  sample('REDIS0007', 14, [2, ziplist([0xf1]), ziplist([0xf1, 0xf2], UNCOUNTED)], ['list', 'quicklist', 3]),
  sample('REDIS0009', 15, stream(1), ['stream', 'stream', 3]),
  sample('REDIS0010', 16, listpack(['a', 'b']), ['hash', 'listpack', 1], [245, long]),
  sample('REDIS0010', 17, listpack(['a', '1']), ['zset', 'listpack', 1], [246, long, a, 1, long, long]),
  sample('REDIS0010', 18, [2, 1, long, 2, listpack(['a', 'b'])], ['list', 'quicklist', 3]),
  sample('REDIS0011', 18, [1, 2, listpack(['a', 'b'])], ['list', 'listpack', 2]),
  sample('REDIS0010', 19, stream(2), ['stream', 'stream', 3]),
  sample(
    'REDIS0011',
    20,
    listpack(['a', 'b'], UNCOUNTED),
    ['set', 'listpack', 2],
    [107, 9, 121, length(9000)],
  ),
  sample('REDIS0011', 21, stream(3), ['stream', 'stream', 3]),
  sample('REDIS0012', 22, [2, length(NOW), long, a, 0, b, b], ['hash', 'hashtable', 2], [244, 1, 2, 3]),
  sample('REDIS0012', 23, listpack(['a', 'b', '0']), ['hash', 'listpackex', 1]),
  sample('REDIS0012', 24, [time, 2, 1, a, long, 0, b, b], ['hash', 'hashtable', 2]),
  sample('REDIS0012', 25, [time, listpack(['a', 'b', '0'])], ['hash', 'listpackex', 1]),
  sample('REDIS0013', 26, stream(4), ['stream', 'stream', 3], [243, 2, 'meta', MODULE_ITEMS, 'more', 0]),
  sample('REDIS0014', 27, stream(5), ['stream', 'stream', 3]),
  sample(
    'REDIS0014',
    28,
    [4, 1, 9, 0, 0, long, 1, 1, time, 2, 2, time, 9, 3, a],
    ['array', 'sliced-array', 4],
  ),
  sample('REDIS0015', 29, [1, 2, a, long, listpack(['0', 'x', 'y'])], ['hash', 'template-listpack', 2]),
  sample('REDIS0015', 30, listpack(['5', 'x', 'y']), ['hash', 'template-listpack', 2], template),
  sample('REDIS0015', 31, [0, listpack(['a', 'b']), long, b], ['hash', 'template-array', 2]),
  sample('REDIS0015', 32, [5, long, b], ['hash', 'template-array', 2], template),
  sample(
    'VALKEY080',
    22,
    [2, a, long, time, b, b, little(-1, 8)],
    ['hash', 'hashtable', 2],
    [243, long, 1, 0, 9],
  ),
  sample('VALKEY081', 23, [2, long, 1, a, long, b, 2, a, a, b, b], ['pathhash', 'pathhash', 2]),
  sample('VALKEY082', 24, [2, long, time, b, little(-1, 8)], ['set', 'hashtable', 2]),
]

/** The sample, and a key after it that is found only if the reader ended in the right place. */
export function dumpWith({ header, type, value, before = [] }: Sample): Buffer {
  return dumpOf(header, [254, 0], before, [type, string('sample'), value], [0, string('next'), long])
}
