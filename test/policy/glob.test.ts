import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileGlob } from '../../src/policy/glob.ts'

const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 })

test('a glob matches what the same regular expression does', () => {
  const property = fc.property(textOf('a', 'b', '😀', '*', '*', '?'), textOf('a', 'b', '😀'), (glob, key) => {
    const expression = new RegExp(`^${glob.replaceAll('*', '.*').replaceAll('?', '.')}$`, 'u')
    expect(compileGlob(glob)(key)).toBe(expression.test(key))
  })
  fc.assert(property, { seed: 1, numRuns: 10_000 })
})
