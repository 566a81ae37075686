import type { Key } from '../redis/key.ts'
import { compileGlob, literalOf, type Matcher } from './glob.ts'
import type { Rule } from './schema.ts'

/** Finds the first rule that matches a key. Rules that name one key, as a campaign's do, cost one lookup in all. */
export class FirstMatch {
  /** `after` is how many of the globs come before the rule. */
  readonly named: Map<Key, { rule: Rule; after: number }> = new Map()
  readonly globs: { rule: Rule; matches: Matcher }[] = []

  constructor(rules: Iterable<Rule>) {
    for (const rule of rules) {
      const key = literalOf(rule.match)
      if (key === undefined) this.globs.push({ rule, matches: compileGlob(rule.match) })
      else if (!this.named.has(key)) this.named.set(key, { rule, after: this.globs.length })
    }
  }

  find(key: Key): Rule | undefined {
    const named = this.named.size > 0 ? this.named.get(key) : undefined
    const end = named ? named.after : this.globs.length
    for (let at = 0; at < end; at++) {
      const { rule, matches } = this.globs[at] as (typeof this.globs)[number]
      if (matches(key)) return rule
    }
    return named?.rule
  }
}
