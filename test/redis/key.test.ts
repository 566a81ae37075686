import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseKey, printKey, toArgument, toKey } from '../../src/redis/key.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { serverForFile } from '../support/attached.ts'

const server = await serverForFile({ config: ['cluster-enabled yes'] })
const pieces = [
  '{',
  '}',
  'a',
  '"',
  '\\',
  '\\x41',
  'é',
  '😀',
  '💀',
  '\ufffd',
  '\ufeff',
  [0xff],
  [0xc3],
  [0xed, 0xb2, 0x80],
]
const names = fc.oneof(
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.array(fc.constantFrom(...pieces)).map((parts) => Buffer.concat(parts.map((part) => Buffer.from(part)))),
)

test('any name survives being held, printed and parsed', () => {
  const roundTrip = (name) => {
    const printed = printKey(toKey(name))
    expect(printed.isWellFormed()).toBe(true)
    expect(Buffer.from(toArgument(parseKey(printed)))).toEqual(name)
  }
  fc.assert(fc.property(names, roundTrip), { seed: 1, numRuns: 2000, examples: [[Buffer.from('"\\x41"')]] })
})

test.each([
  ['商品:1 "x"', '商品:1 "x"'],
  [Buffer.from([0x61, 0xff, 0x22]), '"a\\xff\\x22"'],
  ['"\\x41"', '"\\x22\\x5cx41\\x22"'],
  ['lone\ud800', 'lone\ufffd'],
])('%j prints as %s', (name, printed) => expect(printKey(toKey(name))).toBe(printed))

test('slots agree with CLUSTER KEYSLOT', async () => {
  const all = [...fc.sample(names, { seed: 2, numRuns: 2000 }), 'foo{}{bar}', '{a}{b}', '{{a}}', '}{a', '']
  const expected = await Promise.all(all.map((name) => server.call('cluster', 'keyslot', name)))
  expect(all.map((name) => slotOf(toKey(name)))).toEqual(expected)
})
