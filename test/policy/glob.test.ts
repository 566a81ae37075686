import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileGlob, escapeGlob, globProblem } from '../../src/policy/glob.ts'
import { serverForFile } from '../support/attached.ts'

const server = await serverForFile()
const text = (chars, maxLength) => fc.string({ unit: fc.constantFrom(...chars), minLength: 1, maxLength })

test('a glob matches what KEYS matches', async () => {
  const keys = [...new Set(fc.sample(text('abc-^]\\*[\n', 3), { seed: 1, numRuns: 600 }))].sort()
  await server.call('mset', ...keys.flatMap((key) => [key, 1]))
  const classes = text('abc-^\\]', 4).map((body) => `[${body}]`)
  const globs = fc.array(fc.oneof(text('ab*?\\[]-', 2), classes), { minLength: 1, maxLength: 3 })
  const accepted = fc
    .sample(globs, { seed: 2, numRuns: 3000 })
    .map((parts) => parts.join(''))
    // Redis takes a closing bracket or a backslash for the end of a range. The next test has those.
    .filter((glob) => !globProblem(glob) && !/-[\]\\]|\\.-/.test(glob))
  expect(accepted.length).toBeGreaterThan(1000)
  const listed = await Promise.all(accepted.map((glob) => server.call('keys', glob)))
  const differing = accepted.filter(
    (glob, n) => keys.filter(compileGlob(glob)).join() !== listed[n].sort().join(),
  )
  expect(differing).toEqual([])
})

test('a dash at the end of a class is a dash, and a range may end in an escape', () => {
  expect(['a', '-', '^'].map(compileGlob('[a-z_-]'))).toEqual([true, true, false])
  expect(['A', ']', 'a'].map(compileGlob('[A-\\]]'))).toEqual([true, true, false])
})

test('an escaped name matches itself and nothing longer', () => {
  const check = (name) => {
    const matches = compileGlob(escapeGlob(name))
    expect([globProblem(escapeGlob(name)), matches(name), matches(`${name}a`)]).toEqual([
      undefined,
      true,
      false,
    ])
  }
  fc.assert(fc.property(text([...'a*?[]\\^-é😀'], 8), check), { seed: 3, numRuns: 500 })
})

test('? and classes match one character, however many bytes it has', () => {
  expect(['é', '😀', 'ab'].map(compileGlob('?'))).toEqual([true, true, false])
  expect(['é', 'z'].map(compileGlob('[à-ü]'))).toEqual([true, false])
})

test('many stars do not backtrack without end', () => {
  expect(compileGlob(`${'*a'.repeat(100)}b`)('a'.repeat(1000))).toBe(false)
})
