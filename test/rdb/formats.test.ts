import fc from 'fast-check'
import { expect, test } from 'vitest'
import { RadixCounter } from '../../src/inspect/rdb/radix.ts'
import { readRdb } from '../../src/inspect/rdb/read.ts'
import { dumpWith, SAMPLES } from './samples.ts'
import { aux, counted, crc64, dumpOf, join, length, little, read, string } from './writer.ts'

test("the tests' checksum is the published CRC-64/Jones", () => {
  expect(crc64(Buffer.from('123456789'))).toBe(0xe9c6d914c4b8d9can)
})

test.each(SAMPLES)('$header type $type is read, however the input is split', async (sample) => {
  const dump = dumpWith(sample)
  const whole = await read(dump)
  expect(whole.keys.map(({ key, type, encoding, elements }) => [key, type, encoding, elements])).toEqual([
    ['sample', ...sample.expected],
    ['next', 'string', 'raw', 1100],
  ])
  expect(whole.summary).toMatchObject({
    vendor: sample.header.startsWith('VALKEY') ? 'valkey' : 'redis',
    version: Number(sample.header.slice(-3)),
    verified: whole.summary.version >= 5,
    keys: 2,
  })
  for (const size of [1, 7, 1024]) expect(await read(dump, size)).toEqual(whole)
})

test('an expiry in seconds belongs to the next key only', async () => {
  const pair = (name) => [0, string(name), string('v')]
  const { keys } = await read(dumpOf('REDIS0002', [253, little(1_700_000_000, 4)], pair('a'), pair('b')))
  expect(keys.map(({ expiresAt }) => expiresAt)).toEqual([1_700_000_000_000, undefined])
})

test('the server is named before the first key, and script bodies are left out', async () => {
  const fields = [aux('redis-ver', '7.2.4'), aux('valkey-ver', '8.0.1'), aux('ctime', '1700000000')]
  const dump = dumpOf('REDIS0011', fields, aux('lua', 'return 1'), [0, string('k'), string('v')])
  const events = []
  await readRdb([dump], ({ key }) => events.push(key), { onStart: (info) => events.push(info) })
  expect(events).toEqual([
    {
      vendor: 'valkey',
      version: 11,
      serverVersion: '8.0.1',
      createdAt: 1_700_000_000_000,
      aux: { 'redis-ver': '7.2.4', 'valkey-ver': '8.0.1', ctime: '1700000000' },
    },
    'k',
  ])
})

test('estimates follow the server that wrote the dump', async () => {
  const members = counted(Array.from({ length: 400 }, (_, n) => string(`m${n}`)))
  const bytesIn = async (...server: [string, string]) => {
    const { keys } = await read(
      dumpOf('REDIS0011', aux(...server), [0, string('k'), string('v')], [2, string('s'), members]),
    )
    return keys.map(({ bytes }) => bytes)
  }
  const redis7 = await bytesIn('redis-ver', '7.2.4')
  const valkey8 = await bytesIn('valkey-ver', '8.1.0')
  // Valkey 8.1 keeps a name inside its object, and its tables have no entry for each member.
  expect(valkey8[0]).toBeLessThan(redis7[0] / 1.5)
  expect(valkey8[1]).toBeLessThan(redis7[1] / 1.5)
  expect(await bytesIn('redis-ver', '255.255.255')).toEqual(redis7)
})

test('a key whose value is cut short is not reported, whatever length it states', async () => {
  const chunk = Buffer.alloc(2 ** 20)
  let served = 0
  function* source() {
    yield join('REDIS0004', 0, string('huge'), length(5 * 2 ** 30))
    for (; served < 8; served++) yield chunk
  }
  const keys = []
  await expect(readRdb(source(), (key) => keys.push(key))).rejects.toMatchObject({
    message: expect.stringContaining('truncated'),
    offset: 24 + 8 * 2 ** 20,
  })
  expect(keys).toEqual([])
})

test("an abort, the source's error and the callback's error all end the read and close the source", async () => {
  const dump = dumpWith(SAMPLES[1])
  const failure = new Error('stop')
  const fail = () => {
    throw failure
  }
  let closed = 0
  async function* source(then = () => {}) {
    try {
      yield dump
      then()
      yield dump
    } finally {
      closed++
    }
  }
  await expect(readRdb(source(), () => {}, { signal: AbortSignal.abort(failure) })).rejects.toBe(failure)
  await expect(readRdb(source(fail), () => {})).rejects.toBe(failure)
  await expect(readRdb(source(), fail)).rejects.toBe(failure)
  expect(closed).toBe(3)
})

test('text in place of bytes is refused', async () => {
  await expect(readRdb(['REDIS0009'] as any, () => {})).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
})

test('radix nodes are counted as a whole tree would have them', () => {
  /** Below a branch: a run of shared bytes, if there is one, then a leaf or another branch. */
  function nodes(ids: number[][], depth: number): number {
    let end = depth
    while (end < 16 && ids.every((id) => id[end] === ids[0][end])) end++
    const children = end === 16 ? [] : [0, 1, 2].map((byte) => ids.filter((id) => id[end] === byte))
    const below = children.reduce((sum, child) => sum + (child.length ? nodes(child, end + 1) : 0), 0)
    return Number(end > depth) + 1 + below
  }
  const id = fc.array(fc.constantFrom(0, 0, 0, 0, 0, 1, 2), { minLength: 16, maxLength: 16 })
  fc.assert(
    fc.property(fc.uniqueArray(id, { minLength: 1, maxLength: 40, size: 'max', selector: String }), (ids) => {
      const counter = new RadixCounter()
      for (const bytes of ids.sort()) counter.add(Uint8Array.from(bytes), 0)
      expect(counter.nodes).toBe(nodes(ids, 0))
    }),
    { seed: 5, numRuns: 200 },
  )
})
