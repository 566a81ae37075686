import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { treemap } from '../../src/base/treemap.ts'
import { table, widthOf } from '../../src/cli/table.ts'
import { TemplateInference } from '../../src/detect/infer-template.ts'
import { Expiries } from '../../src/inspect/scan/expiries.ts'
import { remediesFor } from '../../src/inspect/scan/remedies.ts'
import { Templates } from '../../src/inspect/scan/templates.ts'
import { Throttle } from '../../src/inspect/scan/throttle.ts'
import { TopKeys } from '../../src/inspect/scan/top-keys.ts'
import { showKey } from '../../src/inspect/text.ts'
import { parseKey, printKey, toArgument, toKey, wholeKey } from '../../src/redis/key.ts'

const seeded = { seed: 5, numRuns: 300 }

test('a cached template is the one that inference gives', () => {
  const segment = fc.constantFrom(
    ...[
      '',
      'a',
      'ab',
      'v1',
      'v22',
      'v333',
      'i18n',
      'a1',
      'a_1',
      'a_77',
      'a_1b',
      'a_',
      '_1',
      '7',
      '7a',
      'é',
      'é_1',
    ],
    ...['é1', '€', '{1}', 'a@b', 'x'.repeat(24), 'x'.repeat(25), `${'x'.repeat(30)}_1`, 'ab12', 'a-1-2'],
  )
  const key = fc.array(fc.tuple(segment, fc.constantFrom(':', '/', '')), { maxLength: 3 })
  const keys = fc.array(
    key.map((parts) => parts.flat().join('')),
    { minLength: 20, maxLength: 20 },
  )
  fc.assert(
    fc.property(keys, (names) => {
      const templates = new Templates()
      for (const name of names)
        expect(templates.groupOf(name).template).toBe(new TemplateInference().infer(name))
    }),
    seeded,
  )
})

test('names that looked like fixed words at first end in one template', () => {
  const templates = new Templates()
  for (const a of 'abcdefgh') for (const b of 'abcdefgh') templates.groupOf(`user:${a}${b}:cart:1`).keys++
  expect(templates.list()).toMatchObject([{ template: 'user:{name}:cart:{id}', keys: 64 }])
})

test('a ranking equals a full sort', () => {
  fc.assert(
    fc.property(
      fc.array(fc.nat(50), { maxLength: 200, size: 'max' }),
      fc.integer({ min: 1, max: 9 }),
      (sizes, n) => {
        const top = new TopKeys(n, (key) => key.bytes)
        for (const [i, bytes] of sizes.entries()) {
          if (bytes > top.floor) top.offer({ db: 0, key: `${i}`, type: 'string', elements: 0, bytes }, 0)
        }
        expect(top.list().map(({ bytes }) => bytes)).toEqual(sizes.toSorted((a, b) => b - a).slice(0, n))
      },
    ),
    seeded,
  )
})

test.each([10, 60, 3600])('steady expiries over %i s are no bunch, and a spike after them is', (seconds) => {
  const now = 1.8e12 + 1234
  const expiries = new Expiries()
  for (let i = 0; i < 100_000; i++) expiries.add(now + (i * seconds) / 100, 0)
  expect(expiries.bunches(now)).toEqual([])
  for (let i = 0; i < 5000; i++) expiries.add(now + 7.2e6 + i, 1)
  expect(expiries.bunches(now)).toMatchObject([{ keys: 5000, group: 1 }])
})

test('the throttle backs off when steps slow down, and recovers', () => {
  const throttle = new Throttle(0.1)
  const run = (ms: number) => [Array.from({ length: 30 }, () => throttle.after(ms)).at(-1), throttle.budget]
  const [pause, budget] = run(1)
  const [slowPause, slowBudget] = run(6)
  expect(slowPause).toBeGreaterThan(20 * pause)
  expect(slowBudget).toBeLessThan(budget / 4)
  expect(run(1)).toEqual([pause, budget])
})

test('any name survives printing, and never reaches a terminal raw', () => {
  fc.assert(
    fc.property(fc.oneof(fc.uint8Array().map(Buffer.from), fc.string({ unit: 'binary' })), (name) => {
      const shown = showKey(printKey(toKey(name)))
      expect(parseKey(shown)).toBe(toKey(name))
      expect(shown).not.toMatch(/\p{Cc}/u)
    }),
    seeded,
  )
  const long = Buffer.alloc(5000, Buffer.from([0xff, 0xc3, 0xa9]))
  expect(toArgument(wholeKey(long))).toEqual(long)
  // The two bytes of the é lie on either side of the longest name that is followed.
  const key = `\udcff${'a'.repeat(1022)}é${'b'.repeat(2000)}`
  expect(wholeKey(toArgument(key))).toBe(key)
  expect(parseKey(printKey(key))).toBe(key)
})

test.each(["it's $(echo x) `y` *", '-rf', 'a\nb', '', '商品:[1]😀'])('remedies name %j exactly', (key) => {
  const remedies = remediesFor({ key, db: 2, type: 'hash', elements: 20_000, bytes: 9e5 }, 'redis://cache:1')
  const { command } = remedies.find(({ kind }) => kind === 'split')
  const words = execFileSync('sh', ['-c', `printf '%s\\0' ${command}`], { encoding: 'utf8' }).split('\0')
  expect(parseKey(words[words.indexOf('redis://cache:1/2') + 1])).toBe(key)
  expect(words[words.indexOf('--buckets') + 1]).toBe('16')
})

test('a table lines up wide characters and shortens long cells', () => {
  const lines = table<string>(
    [
      { title: 'Key', cell: (key) => key, maxWidth: 12 },
      { title: 'N', cell: (_, index) => `${index}`, align: 'right' },
    ],
    ['商品:😀', 'e\u0301', '\x1b[2J', 'product:detail:123'],
  )
  expect(lines.map(widthOf)).toEqual([15, 15, 15, 15, 15])
  expect(lines.slice(3)).toEqual(['\\x1b[2J       2', 'product:…123  3'])
})

test('treemap boxes have their share of the frame, and stay inside it', () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 1e6 }), { minLength: 1 }), (weights) => {
      const total = weights.sort((a, b) => b - a).reduce((sum, weight) => sum + weight)
      for (const [i, box] of treemap(weights, { x: 0, y: 0, width: 2, height: 1 }).entries()) {
        expect(box.width * box.height).toBeCloseTo((2 * weights[i]) / total, 6)
        expect(Math.max(box.x + box.width - 2, box.y + box.height - 1)).toBeLessThan(1e-6)
      }
    }),
    seeded,
  )
})
