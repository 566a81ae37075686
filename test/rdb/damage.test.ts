import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { RdbError } from '../../src/inspect/rdb/read.ts'
import { startRedis } from '../support/servers.ts'
import { dumpWith, SAMPLES } from './samples.ts'
import { fillShapes, saved } from './shapes.ts'
import { dumpOf, join, length, listpack, read, string, withoutChecksum } from './writer.ts'

const good = dumpOf('REDIS0010', [0, string('k'), string('secret')])
const failureOf = (dump: Buffer, chunkSize?: number) =>
  read(dump, chunkSize).then(
    () => undefined,
    (error) => error,
  )
const keyOf = (type: number, ...value) => dumpOf('REDIS0015', [type, string('k'), value])

test.each([
  ['an empty file', join(), /file is empty/],
  ['text', join('hello, world'), /not an RDB dump.*RDB version unknown, in the header, offset 0/],
  ['gzip', gzipSync(good), /gzip -dc/],
  ['a command log', join('*2\r\n$6\r\nSELECT\r\n'), /append-only log/],
  ['UTF-16', join(0xff, 0xfe, Buffer.from('REDIS0010', 'utf16le')), /UTF-16/],
  ['a later Redis', dumpOf('REDIS0016'), /reads REDIS 1 to 15 \(RDB version 16,/],
  ['a later Valkey', dumpOf('VALKEY083'), /reads VALKEY 80 to 82 \(RDB version 83,/],
  ['an unknown type', keyOf(99), /unknown type.*RDB version 15, type 99 \[unknown\], offset 9\)/],
  [
    "Redis's type in Valkey's dump",
    dumpOf('VALKEY080', [25, string('k')]),
    /version 80, type 25 \[unknown\]/,
  ],
  ['a cut value', good.subarray(0, 15), /truncated \(RDB version 10, type 0 \[string\], offset 15\)/],
  ['a changed value', join(good.subarray(0, 14), 'E', good.subarray(15)), /checksum does not match/],
  ['two dumps', join(good, good), /second dump.*offset 28/],
  ['a dump with commands after it', join(good, '*1\r\n$4\r\nPING\r\n'), /append-only file.*offset 28/],
  ['a long tail', join(good, '\n'.repeat(5000), 'x'), /more data follows/],
  ['an untagged module value', keyOf(6, length(0x45e25238df912c03n)), /ReJSON-RL value in a pre-release/],
  ['half a field', keyOf(16, listpack(['a'])), /middle of an element/],
  ['an undefined template', keyOf(32, 7), /template that was not defined/],
  ['an endless count', keyOf(2, length(2n ** 63n)), /type 2 \[set\]/],
  ['an impossible compression', keyOf(0, 0xc3, 1, length(2 ** 40), 0), /impossible length/],
])('%s is refused with its cause', async (_, dump, message) => {
  const error = await failureOf(dump)
  expect(error).toMatchObject({ code: 'BAD_FILE', message: expect.stringMatching(message) })
  expect(error.message).not.toContain('secret')
})

test('the mark that ends a diskless transfer is not damage', async () => {
  expect((await read(join(good, 'a1'.repeat(20)), 3)).summary).toMatchObject({ keys: 1, verified: true })
})

const dumps = SAMPLES.map(dumpWith)
let real: Buffer

beforeAll(async () => {
  const server = await startRedis({ config: ['hash-max-ziplist-entries 8', 'zset-max-ziplist-entries 8'] })
  try {
    await fillShapes(server, [2, 12])
    await server.call('set', 'name'.repeat(200), 1, 'px', 1e9)
    real = await saved(server)
  } finally {
    await server.stop()
  }
})

/** Choices that do not depend on a dump's length, which differs a little from one server to the next. */
const place = fc.noBias(fc.nat())
const chunkSize = fc.constantFrom(61, 1500, 1e6)
const anyDump = fc.oneof(fc.constant(-1), fc.noBias(fc.nat(dumps.length - 1)))
const BOUNDARIES = [0, 0x3f, 0x40, 0x7f, 0x80, 0x81, 0xc0, 0xc3, 0xe0, 0xfe, 0xff]
const edit = fc.record({
  at: place,
  removed: fc.constantFrom(0, 1, 1, 1, 2, 30),
  inserted: fc.array(fc.oneof(fc.constantFrom(...BOUNDARIES), fc.noBias(fc.nat(255))), { maxLength: 3 }),
})
const edits = fc.array(edit, { minLength: 1, maxLength: 3 })

function mutate(dump: Buffer, changes: { at: number; removed: number; inserted: number[] }[]): Buffer {
  // Edits inside the samples' filler would all look alike, so it is passed over.
  const places = [...dump.keys()].filter((at) => dump[at] !== 0x78 && at >= 9 && at < dump.length - 9)
  return changes.reduce((bytes, { at, removed, inserted }) => {
    const start = places[at % places.length]
    return join(bytes.subarray(0, start), inserted, bytes.subarray(start + removed))
  }, dump)
}

function expectLocated(error: RdbError, dump: Buffer) {
  expect(error).toBeInstanceOf(RdbError)
  expect(error.offset).toBeGreaterThanOrEqual(0)
  expect(error.offset).toBeLessThanOrEqual(dump.length)
  expect(error.message).toContain(`offset ${error.offset}`)
}

test('a dump that is cut anywhere is reported as truncated, at the cut', async () => {
  for (let cut = 1; cut < good.length; cut++) {
    expect((await failureOf(good.subarray(0, cut))).message).toContain('truncated')
  }
  const property = fc.asyncProperty(anyDump, place, chunkSize, async (index, at, size) => {
    const dump = dumps[index] ?? real
    const cut = dump.subarray(0, 9 + (at % (dump.length - 9)))
    const error = await failureOf(cut, size)
    expectLocated(error, cut)
    expect(error.message).toContain('truncated')
    expect(error.offset).toBe(cut.length)
  })
  await fc.assert(property, { seed: 1, numRuns: 1000 })
})

test('a change to a dump with a checksum is always refused', async () => {
  const property = fc.asyncProperty(anyDump, edits, chunkSize, async (index, changes, size) => {
    const dump = dumps[index] ?? real
    const changed = mutate(dump, changes)
    fc.pre(!changed.equals(dump) && Number(dump.toString('latin1', 6, 9)) >= 5)
    expectLocated(await failureOf(changed, size), changed)
  })
  await fc.assert(property, { seed: 2, numRuns: 1500 })
})

test('with no checksum, a changed dump gives a located error or sane keys, however it is split', async () => {
  const property = fc.asyncProperty(anyDump, edits, async (index, changes) => {
    const dump = dumps[index] ?? real
    const changed = mutate(Number(dump.toString('latin1', 6, 9)) >= 5 ? withoutChecksum(dump) : dump, changes)
    const [whole, split] = await Promise.all(
      [1e6, 61].map((size) => read(changed, size).catch((error) => error)),
    )
    expect(split).toEqual(whole)
    if (whole instanceof Error) return expectLocated(whole as RdbError, changed)
    const numbers = whole.keys.flatMap(({ db, elements, bytes }) => [db, elements, bytes])
    expect(numbers.filter((value) => !Number.isSafeInteger(value) || value < 0)).toEqual([])
  })
  await fc.assert(property, { seed: 3, numRuns: 1500 })
})
