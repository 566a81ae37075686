import { literalPrefix } from './glob.ts'
import { onlyHides, type Rule } from './schema.ts'

/** A rule that is valid but can never apply. */
export interface DeadRule {
  message: string
  remedy: string
}

/** The first such rule, for a client that puts `keyPrefix` before its keys. */
export function findDeadRule(rules: readonly Rule[], keyPrefix: string): DeadRule | undefined {
  for (const { message, remedy } of deadRules(rules, keyPrefix)) return { message, remedy }
  return undefined
}

/** `reaches` tells whether an earlier rule is given to every process that a later one is. */
export function* deadRules(
  rules: readonly Rule[],
  keyPrefix: string,
  reaches: (earlier: Rule, later: Rule) => boolean = () => true,
): Generator<DeadRule & { rule: Rule }> {
  const acting = rules.filter((rule) => !onlyHides(rule) && rule.livesOn === undefined)
  for (const rule of rules) {
    const never = `The rule for ${JSON.stringify(rule.match)} never applies`
    const start = literalPrefix(rule.match)
    if (!start.startsWith(keyPrefix) && !(keyPrefix.startsWith(start) && start !== rule.match)) {
      yield {
        rule,
        message: `${never}, because rules match keys as Redis stores them, after the client's keyPrefix.`,
        remedy: `Write ${JSON.stringify(keyPrefix + rule.match)}.`,
      }
      continue
    }
    const by = acting
      .slice(0, Math.max(acting.indexOf(rule), 0))
      .find((earlier) => covers(earlier.match, rule.match) && reaches(earlier, rule))
    if (by) {
      yield {
        rule,
        message: `${never}, because the earlier rule for ${JSON.stringify(by.match)} matches first.`,
        remedy: by.match === rule.match ? 'Merge the two into one rule.' : 'Put the narrower rule first.',
      }
    }
  }
}

function covers(wide: string, narrow: string): boolean {
  const prefix = literalPrefix(wide)
  return wide === narrow || (wide === `${prefix}*` && narrow.startsWith(prefix))
}
