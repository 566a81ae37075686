import { literalPrefix } from '../../policy/glob.ts'
import type { Guard } from '../../policy/overload.ts'
import type { Policy } from '../../policy/policy.ts'
import type { Rule } from '../../policy/schema.ts'
import { elementsWritten, type Heavy, heavyOf } from '../../redis/heavy.ts'
import { type Key, toKey } from '../../redis/key.ts'
import { bytesOf } from '../../redis/size.ts'
import type { HotKeys } from '../hot-keys.ts'
import { nameFor } from '../reports.ts'
import type { Call } from './call.ts'
import { GuardError } from './errors.ts'
import type { Sizes } from './sizes.ts'

export interface GuardParts {
  policy: Policy
  hotKeys: HotKeys
}

export interface Objection {
  rule: Rule
  error: GuardError
}

/** What a guard has against a call, if anything. `pending` while a size is awaited. */
export function inspect(
  call: Call,
  parts: GuardParts,
  sizes: Sizes,
  now: number,
): Objection | 'pending' | undefined {
  const { policy } = parts
  const { spec, args } = call
  const object = (rule: Rule, key: Key, cause: string, alternative: string): Objection => ({
    rule,
    error: new GuardError(spec.name, nameFor(key, policy), cause, alternative),
  })

  if (spec.name === 'keys' && args[0] !== undefined) {
    const pattern = toKey(args[0])
    const rule = policy.settings.rules.find(
      (each) => each.guard?.maxElements && mayOverlap(each.match, pattern),
    )
    return rule && object(rule, pattern, 'it goes through every key of the db', 'SCAN with MATCH')
  }

  if (spec.effect === 'write') {
    for (const [index, key] of call.keys.entries()) {
      const rule = call.rules[index]
      const cause = rule?.guard && oversized(call, index, rule.guard)
      if (rule && cause) return object(rule, key, cause, 'several smaller writes, or split the value')
    }
  }

  const heavy = heavyOf(spec.name, args)
  let pending = false
  for (const key of heavy?.sources.map(toKey) ?? []) {
    const rule = policy.ruleFor(key)
    if (!heavy || !rule?.guard) continue
    if (rule.guard.hot && heavy.whole && parts.hotKeys.get(key))
      return object(rule, key, 'the key is hot', heavy.alternative)
    const { maxElements } = rule.guard
    if (maxElements === undefined) continue
    const elements = elementsTouched(heavy, key, maxElements, sizes, now)
    if (elements === undefined) pending = true
    else if (elements > maxElements) {
      return object(
        rule,
        key,
        `it would go through ${elements} elements, over the guard's ${maxElements}`,
        heavy.alternative,
      )
    }
  }
  return pending ? 'pending' : undefined
}

function oversized(
  { spec, args }: Call,
  keyIndex: number,
  { maxBytes, maxElements }: Guard,
): string | undefined {
  const elements = elementsWritten(spec.name, args)
  if (maxElements !== undefined && elements > maxElements) {
    return `it adds ${elements} elements at once, over the guard's ${maxElements}`
  }
  if (maxBytes === undefined || /^(del|unlink)$/.test(spec.name)) return undefined
  const isPairs = spec.name === 'mset' || spec.name === 'msetnx'
  const bytes = bytesOf(isPairs ? args[2 * keyIndex + 1] : args.slice(spec.name === 'eval' ? 2 : 1))
  return bytes > maxBytes ? `it writes ${bytes} bytes, over the guard's ${maxBytes}` : undefined
}

/** Asks Redis only as much as it takes to tell whether this is above `max`. */
function elementsTouched(heavy: Heavy, key: Key, max: number, sizes: Sizes, now: number): number | undefined {
  if (heavy.most <= max) return heavy.most
  const size = sizes.of(key, heavy.length, [], now)
  if (size === undefined) return undefined
  if (heavy.span(size) <= max || !heavy.count) return heavy.span(size)
  const inRange = sizes.of(key, heavy.count.name, heavy.count.rest, now)
  return inRange === undefined ? undefined : heavy.span(inRange)
}

function mayOverlap(a: string, b: string): boolean {
  const [first, second] = [literalPrefix(a), literalPrefix(b)]
  return first.startsWith(second) || second.startsWith(first)
}
