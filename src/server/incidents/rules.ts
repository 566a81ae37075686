import { globOfIds, literalPrefix } from '../../policy/glob.ts'
import type { RuleInput } from '../../policy/input.ts'
import type { FleetKey } from '../fleet/schemas.ts'

/** What a key of an incident teaches. */
export interface Lesson {
  key: string
  /** The rule was in force, and not only suggested. */
  applied: boolean
  rule: RuleInput
}

const MAX_LESSONS = 50

/** Adds the rule that is in force for a key, or else the agents' suggestion. */
export function learn(lessons: Lesson[], live: FleetKey, inForce: RuleInput | null): Lesson[] {
  const { key, suggestion } = live
  const old = lessons.find((lesson) => lesson.key === key)
  const applied = inForce && reusable(inForce, live)
  const rule = applied ?? (old?.applied ? null : suggestion)
  if (!rule || (!old && lessons.length >= MAX_LESSONS)) return lessons
  const lesson = { key, applied: applied !== null, rule }
  return old ? lessons.map((each) => (each === old ? lesson : each)) : [...lessons, lesson]
}

/** Null for a rule that is no remedy. The next hot key will have another id, so a rule for one key is widened. */
function reusable(rule: RuleInput, { template }: FleetKey): RuleInput | null {
  const { maxStale, limit, breaker, guard, staleIfError, rebuild, degraded, observe } = rule
  // Degrading is a stopgap. In a policy it would keep reads from Redis for good.
  if (observe || degraded || !(maxStale ?? limit ?? breaker ?? guard ?? staleIfError ?? rebuild)) return null
  const { split: _, livesOn: __, ...kept } = rule
  // A pin acts on every key that it matches, hot or not.
  const widens = literalPrefix(rule.match) === rule.match && !rule.pin
  return { ...kept, match: (widens && globOfIds(template)) || rule.match }
}

/** One for each glob. The first match wins in a policy, so rules for one key come first. */
export function rulesOf(lessons: Lesson[]): RuleInput[] {
  const rules = new Map<string, RuleInput>()
  for (const { rule } of lessons.toSorted((a, b) => Number(b.applied) - Number(a.applied)))
    if (!rules.has(rule.match)) rules.set(rule.match, rule)
  return [...rules.values()].sort((a, b) => literalPrefix(b.match).length - literalPrefix(a.match).length)
}
