import fc from 'fast-check'
import { expect, test } from 'vitest'
import { decode, encode } from '../../src/engine/copies/codec.ts'
import { candidatesFor, storedName } from '../../src/engine/copies/layout.ts'
import { Policy } from '../../src/policy/policy.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { primariesOf } from '../../src/redis/tags.ts'

const { reply } = fc.letrec((tie) => ({
  reply: fc.oneof(
    { maxDepth: 3 },
    fc.constant(null),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.string({ unit: 'grapheme' }),
    fc.double(),
    fc.array(tie('reply'), { maxLength: 4 }),
    fc.dictionary(fc.string(), tie('reply'), { maxKeys: 3, noNullPrototype: true }),
  ),
}))

test('a reply survives a copy, and no part of an entry passes for one', () => {
  const property = fc.property(reply, fc.double({ min: 0, noNaN: true }), fc.nat(), (raw, holdsFor, cut) => {
    const stored = encode({ raw, holdsFor })
    expect(decode(stored)).toEqual({ raw, holdsFor })
    expect(decode(stored.subarray(0, cut % stored.length))).toBeUndefined()
  })
  fc.assert(property, { seed: 1 })
})

test('each copy lands on a primary of its own, whatever braces the key has', () => {
  const key = fc.string({ unit: fc.constantFrom('{', '}', 'a', ':', 'é') })
  const property = fc.property(key, fc.integer({ min: 1, max: 9 }), (name, nodes) => {
    const ownerOf = (slot) => `node${Math.floor(slot / 100) % nodes}`
    const home = ownerOf(slotOf(name))
    const candidates = candidatesFor(name, primariesOf(ownerOf), home)
    const landed = candidates.map(({ tag }) => ownerOf(slotOf(storedName('copy', tag, 'default', name))))
    expect(new Set([home, ...landed]).size).toBe(nodes)
    expect(landed).toHaveLength(nodes - 1)
  })
  fc.assert(property, { seed: 1, numRuns: 40 })
})

test.each([
  [{ copies: 3 }, 'no maxStale'],
  [{ copiesOn: 'sale' }, 'no maxStale'],
  [{ maxStale: '1s', copies: 0 }, '"auto", or how many'],
  [{ maxStale: '1s', copies: 'many' }, '"auto", or how many'],
  [{ maxStale: '1s', copies: 2, local: 'no' }, 'true or false'],
])('the rule %o is refused', (fields, message) => {
  expect(() => new Policy({ rules: [{ match: '*', ...fields }] })).toThrow(message)
})
