import type { RuleInput } from './input.ts'
import type { Rule } from './schema.ts'

/** One layer's first match for a key. `written` tells the fields that its author gave from the defaults. */
export interface Match {
  rule: Rule
  written: RuleInput
}

/** Told of each field that a layer wrote and that cannot stand beside the others. */
export type Dropped = (field: string, why: string) => void

type Fields = Record<string, unknown>

const STALE = ['maxStale', 'staleIfError', 'copies', 'copiesOn'] as const

/** `under`, with the values of `over` for the fields in `written`, and so on inside each section. */
export function overwrite<Section extends object>(under: Section, over: Section, written: object): Section {
  const merged = { ...under } as Fields
  for (const [field, value] of Object.entries(over)) {
    const given = (written as Fields)[field]
    if (given === undefined) continue
    const before = merged[field]
    const nested = isSection(before) && isSection(value)
    merged[field] = nested ? overwrite(before, value, isSection(given) ? given : {}) : value
  }
  return merged as Section
}

export function isSection(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The rule for a key from each layer's match, earliest first. The schema would accept it as one rule. */
export function mergeMatches(matches: readonly Match[], dropped?: Dropped): Rule {
  const rules = matches.map(({ rule }) => rule)
  const [first] = rules as [Rule]
  const merged = matches.reduce((under, { rule, written }) => overwrite(under, rule, written), first)
  const drop = (fields: readonly (keyof Rule)[], why: string): void => {
    for (const field of fields) {
      if (merged[field] === undefined || merged[field] === false) continue
      dropped?.(field, why)
      if (merged[field] === true) Object.assign(merged, { [field]: false })
      else delete merged[field]
    }
  }

  merged.hide = rules.some((rule) => rule.hide)
  if (first.livesOn !== undefined) {
    for (const field of Object.keys(merged).filter((each) => !['match', 'livesOn', 'hide'].includes(each)))
      dropped?.(field, 'the key lives on a dedicated Redis, whose client has its own policy')
    return { ...first, hide: merged.hide }
  }
  const exact = rules.filter((rule) => rule.exact)
  merged.exact = exact.length > 0
  merged.split = first.split
  if (merged.exact) {
    drop(STALE, 'exact forbids every stale answer')
    // A made-up answer is worse than a stale one, so it needs the consent of everyone who asked for exact.
    const { fallback } = exact[0] as Rule
    if (fallback !== undefined && exact.every((rule) => rule.fallback === fallback))
      merged.fallback = fallback
    else drop(['fallback'], 'exact allows only a fallback that each rule with exact gives itself')
  }
  if (merged.split) drop([...STALE, 'breaker', 'rebuild'], 'a split key is always read from its buckets')
  if (merged.limit?.scope === 'fleet' && merged.limit.burst !== undefined) {
    const { burst: _, ...limit } = merged.limit
    merged.limit = limit
    dropped?.('limit.burst', 'only a limit with scope: process takes a burst')
  }
  if (merged.observe && (merged.maxStale ?? merged.limit ?? merged.breaker ?? merged.guard) === undefined) {
    // Without observe, the fields that it held back would take effect.
    drop(['observe', 'degraded', 'staleIfError', 'rebuild'], 'observe has nothing left to observe')
  }
  return merged
}
