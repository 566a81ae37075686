import { expect, test } from 'vitest'
import { Policy } from '../../src/policy/policy.ts'
import { parseDuration, parseSize } from '../../src/policy/units.ts'

const rule = (fields) => ({ rules: [{ match: 'a', ...fields }] })

test('the defaults are the documented ones', () => {
  expect(new Policy({}).settings).toMatchObject({
    rules: [],
    bypass: false,
    hot: { perSecond: 100, share: 0.1, bytesPerSecond: 5 * 2 ** 20, coolAfter: 5000, maxKeys: 4096 },
    big: { bytes: 102_400, elements: 5000 },
    cache: { maxBytes: 64 * 2 ** 20, maxEntries: 10_000 },
  })
})

test('durations and sizes need a unit that means one thing', () => {
  expect(['250ms', '1.5s', ' 2 m', '1H', '1d'].map(parseDuration)).toEqual([
    250, 1500, 120_000, 3.6e6, 8.64e7,
  ])
  expect(['512B', '1.5kb', '2 MiB'].map(parseSize)).toEqual([512, 1536, 2 ** 21])
  for (const bad of [5, '5', '-1s', '1M', '1,5s', '1e3s', '1s1', ''])
    expect(parseDuration(bad)).toBeUndefined()
})

test.each([
  [null, /the policy must be an object/],
  [[], /must be an object with fields such as rules, but is a list/],
  [{ rule: [] }, /unknown field "rule"; did you mean "rules"/],
  [{ colour: 1 }, /unknown field "colour"; the fields are rules, /],
  [{ rules: { match: 'a' } }, /rules must be a list/],
  [{ rules: [{}] }, /rules\[0\].match must be a glob such as "product:\*", but is nothing/],
  [rule({ match: /a/ }), /rules\[0\].match must be a glob/],
  [rule({ match: 'a[' }), /rules\[0\].match has a "\[" .*write \\\[/],
  [rule({ max_stale: '1s' }), /rules\[0\] has the unknown field "max_stale"; did you mean "maxStale"/],
  [rule({ maxStale: 1000 }), /rules\[0\].maxStale must be a duration.*"15s", but is 1000/],
  [rule({ maxStale: '0s' }), /maxStale must be a duration of at least 1ms/],
  [rule({ maxStale: '1s', exact: true }), /rules\[0\] has both exact and maxStale; keep/],
  [rule({ pin: 'yes' }), /rules\[0\].pin must be true or false, but is "yes"/],
  [{ hot: { share: 0.1 } }, /hot.share must be a percentage.*"10%"/],
  [{ hot: { perSecond: Number.NaN } }, /hot.perSecond must be a whole number from 1/],
  [{ cache: { maxBytes: 1024 } }, /cache.maxBytes must be a size.*"64MB"/],
  [{ version: 2 }, /version must be 1/],
  [{ rules: Array(1001).fill({ match: 'a' }) }, /more than 1000 items/],
  [{ rules: Array(12).fill({}) }, /rules\[9\].match.*\n.*and 2 more$/],
])('a bad policy is refused with its field and the fix (%#)', (input, message) => {
  expect(() => new Policy(input)).toThrow(message)
})

test('the first rule that matches decides, except that any rule can hide', () => {
  const policy = new Policy({ rules: [{ match: 'a:1' }, { match: 'a:*', pin: true, hide: true }] })
  expect(
    ['a:1', 'a:2', 'b'].map((key) => [
      policy.ruleFor(key)?.match,
      policy.isPinned(key),
      policy.hiddenBy(key),
    ]),
  ).toEqual([
    ['a:1', false, 'a:*'],
    ['a:*', true, 'a:*'],
    [undefined, false, undefined],
  ])
})

test('a placeholder stands for one whole part of a key', () => {
  const policy = new Policy({ templates: ['u*:{name}:cart'] })
  const fits = (key) => policy.declaredTemplate(key) !== undefined
  expect(['u*:ann:cart', 'u*::cart', 'u*:a:b:cart', 'us:ann:cart'].map(fits)).toEqual([
    true,
    false,
    false,
    false,
  ])
})

test('a rule that hides a key hides its buckets', () => {
  const policy = new Policy({ rules: [{ match: 'session:*', hide: true }] })
  expect(policy.hiddenBy('heatsink:split:{7}:session:secret:AAAAAAAAAAAAAAAA:3:state')).toBe('session:*')
  expect(policy.hiddenBy('heatsink:split:{7}:cart:1:AAAAAAAAAAAAAAAA:3')).toBeUndefined()
})
