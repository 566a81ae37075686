import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileGlob, globFor } from '../../src/policy/glob.ts'
import { withLayers } from '../../src/policy/layers.ts'
import { Policy } from '../../src/policy/policy.ts'
import { policySchema } from '../../src/policy/schema.ts'
import { explain } from '../../src/server/policy/explain.ts'

const KEYS = ['a:1', 'a:2', 'b:1', 'b:*', 'c']
const one = fc.constantFrom
const isValid = (rule) => policySchema.safeParse({ rules: [rule] }).success
const parsed = (rule) => new Policy({ rules: [rule] }).settings.rules[0]

const FIELDS = {
  maxStale: one('1s', '9s'),
  exact: fc.boolean(),
  pin: fc.boolean(),
  observe: fc.boolean(),
  hide: fc.boolean(),
  local: fc.boolean(),
  split: fc.boolean(),
  degraded: fc.boolean(),
  copies: one(2, 'auto'),
  rebuild: one('1s'),
  staleIfError: one('1m', '2m'),
  fallback: one('x', 'y', null),
  livesOn: one('sale'),
  breaker: one(true, { slow: '1s' }, { per: 'key' }),
  guard: one({ hot: true }, { maxElements: 5, hot: false }),
  limit: one({ perSecond: 5 }, { perSecond: 7, over: 'wait', burst: 2 }, { perSecond: 9, scope: 'fleet' }),
}
const anyRule = fc
  .tuple(
    one('*', 'a:*', '?:1', 'a:1', 'b:\\*', 'c'),
    fc.subarray(Object.keys(FIELDS), { maxLength: 4 }),
    fc.record(FIELDS),
  )
  .map(([match, names, values]) => ({
    match,
    ...Object.fromEntries(names.map((name) => [name, values[name]])),
  }))
  .filter(isValid)
const anyLayers = fc.array(fc.array(anyRule, { maxLength: 3 }), { minLength: 2, maxLength: 4 })

/** The rules of the manual, applied to the written text with no index and no memory. */
function model([own, ...above]: any[][], key: string) {
  const matching = (rules) => rules.filter(({ match }) => compileGlob(match)(key))
  const route = matching(own).find((rule) => rule.livesOn)
  const acts = ({ match, hide, ...others }) => !hide || Object.values(others).some((value) => value !== false)
  const allowed = above.map((rules) =>
    rules.filter((rule) => !rule.livesOn).map(({ split, ...rule }) => rule),
  )
  const found = [route ? [route] : own, ...allowed].flatMap((rules) => matching(rules).find(acts) ?? [])
  if (found.length === 0) return undefined
  if (route) return { ...route, hide: found.some((each) => each.hide) }
  const rule: any = {}
  for (const [field, value] of found.flatMap(Object.entries) as [string, any][]) {
    rule[field] = ['limit', 'guard', 'breaker'].includes(field) ? { ...rule[field], ...value } : value
  }
  const drop = (...fields: string[]) => fields.map((field) => delete rule[field])
  const exact = found.filter((each) => each.exact)
  rule.exact = exact.length > 0
  rule.hide = found.some((each) => each.hide)
  if (rule.exact) {
    drop('maxStale', 'staleIfError', 'copies')
    rule.fallback = new Set(exact.map((each) => each.fallback)).size === 1 ? exact[0].fallback : undefined
  }
  if (rule.split) drop('maxStale', 'staleIfError', 'copies', 'breaker', 'rebuild')
  if (rule.limit?.scope === 'fleet') delete rule.limit.burst
  if (rule.observe && !(rule.maxStale || rule.limit || rule.breaker || rule.guard))
    drop('observe', 'degraded', 'staleIfError', 'rebuild')
  return rule
}

const layered = ([own, ...above]: any[][]) =>
  withLayers(
    new Policy({ rules: own }),
    above.map((rules) => ({ rules })),
  )

test('layers agree with a naive model, whose every rule the schema accepts', () => {
  const property = fc.property(anyLayers, (layers) => {
    const policy = layered(layers)
    const own = new Policy({ rules: layers[0] })
    for (const key of KEYS) {
      const expected = model(layers, key)
      expect(policy.ruleFor(key)).toEqual(expected && parsed(expected))
      expect(policy.ruleFor(key)).toBe(policy.ruleFor(key))
      expect(policy.isPinned(key)).toBe(expected?.pin === true)
      expect([policy.routeOf(key), policy.isSplit(key)]).toEqual([own.routeOf(key), own.isSplit(key)])
      const hidden = layers.flat().some((rule: any) => rule.hide && compileGlob(rule.match)(key))
      expect(policy.hiddenBy(key) !== undefined).toBe(hidden)
    }
  })
  fc.assert(property, { seed: 8, numRuns: 600 })
})

test('an explanation adds up to the rule that an agent has', () => {
  const property = fc.property(anyLayers, ([own, ...above]) => {
    const all = [
      own,
      ...above.map((rules) => rules.filter((rule: any) => !rule.livesOn && !('split' in rule))),
    ]
    const layers = all.map((rules) => ({
      kind: 'server' as const,
      name: '',
      id: null,
      until: null,
      policy: new Policy({ rules }),
    }))
    for (const key of KEYS) {
      const [{ rule }] = explain([{ service: 'shop', agents: 1, layers }], key)
      expect(rule ? parsed(rule) : undefined).toEqual(layered(all).ruleFor(key))
    }
  })
  fc.assert(property, { seed: 8, numRuns: 600 })
})

test('a balance under exact gets no stale and no made-up answer from a later layer', () => {
  const lifted = {
    match: '*',
    exact: false,
    maxStale: '1s',
    copies: 2,
    staleIfError: '1m',
    fallback: '0',
    degraded: true,
  }
  const rule = layered([[{ match: 'balance:*', exact: true }], [lifted]]).ruleFor('balance:1')
  expect(rule).toEqual(parsed({ match: '*', exact: true, degraded: true }))
})

test('a setting that a layer leaves out keeps the value beneath it', () => {
  const own = new Policy({ hot: { perSecond: 7, coolAfter: '9s' }, bypass: true, templates: ['a:{x}'] })
  const { settings } = withLayers(own, [{ hot: { perSecond: 8 }, templates: ['b:{x}'] }])
  expect(settings).toMatchObject({
    hot: { perSecond: 8, coolAfter: 9000 },
    bypass: true,
    templates: ['b:{x}', 'a:{x}'],
  })
  expect(withLayers(own, [{ rules: [] }])).toBe(own)
})

test('keys under the same globs share one rule object', () => {
  const policy = layered([[{ match: 'a:*', pin: true }], [{ match: '*', maxStale: '1s' }]])
  expect(policy.ruleFor('a:1')).toBe(policy.ruleFor('a:2'))
})

test('the glob for a key is valid, and matches that key alone', () => {
  const key = fc.string({
    unit: one('a', '*', '?', '[', ']', '\\', '{id}', '^', '“', '.*$', '\n', '\udcff'),
    minLength: 1,
  })
  const property = fc.property(key, key, (named, other) => {
    const policy = new Policy({ rules: [{ match: globFor(named), pin: true }] })
    expect([policy.isPinned(named), policy.isPinned(other)]).toEqual([true, other === named])
  })
  fc.assert(property, { seed: 8 })
})
