import { literalPrefix } from './glob.ts'
import { onlyHides, type Rule } from './schema.ts'

/** A rule that is valid but can never apply. */
export interface DeadRule {
  message: string
  remedy: string
}

/** The first such rule, for a client that puts `keyPrefix` before its keys. */
export function findDeadRule(rules: readonly Rule[], keyPrefix: string): DeadRule | undefined {
  const acting = rules.filter((rule) => !onlyHides(rule) && rule.livesOn === undefined)
  for (const rule of rules) {
    const never = `The rule for ${JSON.stringify(rule.match)} never applies`
    const start = literalPrefix(rule.match)
    if (!start.startsWith(keyPrefix) && !(keyPrefix.startsWith(start) && start !== rule.match)) {
      return {
        message: `${never}, because rules match keys as Redis stores them, after the client's keyPrefix.`,
        remedy: `Write ${JSON.stringify(keyPrefix + rule.match)}.`,
      }
    }
    const by = acting
      .slice(0, Math.max(acting.indexOf(rule), 0))
      .find(({ match }) => covers(match, rule.match))
    if (by) {
      return {
        message: `${never}, because the earlier rule for ${JSON.stringify(by.match)} matches first.`,
        remedy: by.match === rule.match ? 'Merge the two into one rule.' : 'Put the narrower rule first.',
      }
    }
  }
  return undefined
}

function covers(wide: string, narrow: string): boolean {
  const prefix = literalPrefix(wide)
  return wide === narrow || (wide === `${prefix}*` && narrow.startsWith(prefix))
}
