import { expect, test } from 'vitest'
import { parse } from 'yaml'
import * as format from '../../src/console/data/format.ts'
import { addRules } from '../../src/console/pages/policy/add-rules.ts'
import { SHIPPED_TEMPLATES } from '../../src/server/policy/shipped-templates.ts'

test('no format shows the unknown as a number', () => {
  const { count, compact, rate, size, bandwidth, latency, percent, span, timeOfDay } = format
  for (const print of [count, compact, rate, size, bandwidth, latency, percent, span, timeOfDay])
    expect([null, undefined, Number.NaN].map((value) => print(value))).toEqual(Array(3).fill(format.UNKNOWN))
})

test('rounding makes no share all or none', () => {
  expect([0, 0.001, 0.5, 0.99996, 1].map(format.percent)).toEqual(['0%', '<1%', '50%', '99.9%', '100%'])
})

test.each([
  '',
  '# nothing yet\n',
  'rules: []\nbypass: false',
  'hot:\n  perSecond: 5',
  'rules:\n- match: a\n  pin: true\n\n# tuning\nhot:\n  perSecond: 5\n',
  '\ufeffrules: # ours\r\n    - match: a\r\n      pin: true\r\n',
  '{ "rules": [{ "match": "a", "pin": true }], "bypass": false }',
])("a template's rules go after those of %j", (text) => {
  for (const template of SHIPPED_TEMPLATES) {
    const { rules } = parse(template.text)
    const before = parse(text) ?? {}
    const after = addRules(text, { ...template, rules })
    expect(parse(after)).toEqual({ ...before, rules: [...(before.rules ?? []), ...rules] })
    for (const comment of text.match(/#[^\r\n]*/g) ?? []) expect(after).toContain(comment)
  }
})

test.each(['rules: [{ match: a }]', 'rules:\n  [{ match: a }]', '{ rules: [] }'])(
  'leaves %j alone',
  (text) => {
    expect(addRules(text, { ...SHIPPED_TEMPLATES[0], rules: [] })).toBeUndefined()
  },
)
