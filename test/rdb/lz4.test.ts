import { expect, test } from 'vitest'
import { XxHash32 } from '../../src/inspect/rdb/xxhash.ts'
import { dumpOf, join, little, read, string, withoutChecksum } from './writer.ts'

/** Two keys, packed by liblz4 into two linked blocks with block checksums, a content size and a content checksum. */
const PACKED = Buffer.from(
  [
    'VkNTAQEAAQQiTRhcQJkRAQAAAAAAIyYBAAD/DFZBTEtFWTA4MQAEcGFnZYAAARFwYWJjZGVmZwcA////////////////////////',
    '////////////////////////////////////////////////////////////////////////////////////////////////////',
    '////////////////////////////////////////////////////////////////////////////////////////////////////',
    '////////////////////////////////////////////////////////////////////////////////////////////////////',
    '/////////////////81QZmdhYmPXymJ0LAAAAA/p////////////////////////gvAGAARsYXN0BXZhbHVl/wAAAAAAAAAAZatT',
    'gwAAAAAAK/91',
  ].join(''),
  'base64',
)
const ENVELOPE = PACKED.subarray(0, 11)

/** A frame with no checksums, of blocks up to 64 KB. */
function frameOf(...blocks: [head: number, bytes: Buffer][]): Buffer {
  const descriptor = join(0x40, 0x40)
  const sum = (new XxHash32().update(descriptor).digest() >> 8) & 255
  return join(
    ENVELOPE,
    descriptor,
    sum,
    blocks.map(([head, bytes]) => [little(head + bytes.length, 4), bytes]),
    little(0, 4),
  )
}
const STORED = 2 ** 31

test.each([1, 1000])('a dump that Valkey compressed is read in chunks of %i', async (size) => {
  const { keys, summary } = await read(PACKED, size)
  expect(keys).toMatchObject([
    { key: 'page', elements: 70_000 },
    { key: 'last', elements: 5 },
  ])
  expect(summary).toMatchObject({ vendor: 'valkey', version: 81, verified: true })
})

test('every cut and every changed byte is refused', async () => {
  for (let at = 0; at < PACKED.length; at++) {
    const changed = Buffer.from(PACKED)
    changed[at] ^= 1 << (at % 8)
    for (const dump of [changed, PACKED.subarray(0, at)]) {
      await expect(read(dump), `byte ${at}`).rejects.toMatchObject({ code: 'BAD_FILE' })
    }
  }
})

test('stored blocks are read, and a frame with no checksum says so', async () => {
  const dump = withoutChecksum(dumpOf('VALKEY081', [0, string('k'), string('v'.repeat(3000))]))
  const { summary } = await read(frameOf([STORED, dump.subarray(0, 2000)], [STORED, dump.subarray(2000)]), 7)
  expect(summary).toMatchObject({ keys: 1, verified: false })
  await expect(read(frameOf([STORED, dump.subarray(0, 2000)]))).rejects.toThrow(
    /truncated.*version 81.*offset 2000/,
  )
})

test.each([
  ['literals beyond the block', join(0x50, 'ab')],
  ['a match before the start', join(0x10, 'a', 2, 0, 0)],
  ['a match at no distance', join(0x10, 'a', 0, 0, 0)],
  ['a match beyond the limit', join(0x1f, 'a', 1, 0, Buffer.alloc(600, 255), 0, 0)],
  ['an end inside a match', join(0x10, 'a', 1)],
])('a block with %s is refused', async (_, block) => {
  await expect(read(frameOf([0, block]))).rejects.toThrow(/points outside itself/)
})
