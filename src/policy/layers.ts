import type { Key } from '../redis/key.ts'
import type { PolicyInput, RuleInput } from './input.ts'
import { type Match, mergeMatches, overwrite } from './merge.ts'
import { Policy } from './policy.ts'
import type { Rule, Settings } from './schema.ts'

/** Rules that lie over the server's policy for a while: a campaign, a one-click action or a drill. */
export interface Overlay {
  id: string
  rules: RuleInput[]
  /** Keys to load into memory, as Redis stores them, in the printed form. */
  warm: string[]
  /** Unix milliseconds. */
  until: number
}

/** Past this many different combinations of globs, the merged rules are made afresh. */
const MAX_COMBINATIONS = 50_000

/**
 * The application's own policy under `layers`, the last on top. Each layer gives its first match, and later ones
 * override field by field. Throws INVALID_POLICY only if a layer is not a valid policy by itself.
 */
export function withLayers(own: Policy, layers: readonly PolicyInput[]): Policy {
  const above = layers.filter((layer) => !isEmpty(layer)).map(asLayer)
  return above.length === 0 ? own : new LayeredPolicy(own, above)
}

function isEmpty({ rules, version: _, ...settings }: PolicyInput): boolean {
  return (rules ?? []).length === 0 && Object.keys(settings).length === 0
}

/**
 * Where data lives is the application's alone to say. A process that starts while the server is down runs on its
 * own policy, and would look for the data in the wrong place.
 */
function asLayer(input: PolicyInput): Policy {
  const rules = (input.rules ?? []).flatMap(({ split: _, livesOn, ...rule }): RuleInput[] => {
    if (livesOn === undefined) return [rule]
    return rule.hide ? [{ match: rule.match, hide: true }] : []
  })
  return new Policy({ ...input, rules })
}

export function matchIn(layer: Policy, rule: Rule): Match {
  const written = (layer.input as PolicyInput).rules?.[layer.settings.rules.indexOf(rule)]
  return { rule, written: written ?? { match: rule.match } }
}

/** Made afresh at each call. `withLayers` gives a policy that remembers. */
export function mergedRule(layers: readonly Policy[], key: Key): Rule | undefined {
  const matches = layers.flatMap((layer) => {
    const rule = layer.rules.find(key)
    return rule ? [matchIn(layer, rule)] : []
  })
  return matches.length > 1 ? mergeMatches(matches) : matches[0]?.rule
}

function mergeSettings(own: Policy, above: Policy[]): Settings {
  const all = [own, ...above].map(({ settings }) => settings)
  return {
    ...above.reduce(
      (under, { settings, input }) => overwrite(under, settings, input as object),
      own.settings,
    ),
    rules: all.flatMap(({ rules }) => rules),
    templates: [...new Set(all.reverse().flatMap(({ templates }) => templates))],
  }
}

/** A path of matches, one from each layer that had one. */
interface Combination {
  rule: Rule | undefined
  next: Map<Rule, Combination> | undefined
}

/** Its `settings.rules` lists every layer's rules, and its `input` is that of the own policy alone. */
class LayeredPolicy extends Policy {
  override readonly own: Policy
  private readonly layers: Policy[]
  private readonly layersWithGlobs: Policy[]
  /** The keys that some rule names outright, with their rule once it has been asked for. */
  private readonly named: Map<Key, Rule | null>
  private root: Combination = { rule: undefined, next: undefined }
  private combinations = 0

  constructor(own: Policy, above: Policy[]) {
    super(own.input, undefined, mergeSettings(own, above))
    this.own = own
    this.layers = [own, ...above]
    this.layersWithGlobs = this.layers.filter(({ rules }) => rules.globs.length > 0)
    this.named = new Map(
      this.layers.flatMap(({ rules }) => [...rules.named.keys()].map((key) => [key, null])),
    )
  }

  override ruleFor(key: Key): Rule | undefined {
    const named = this.named.size > 0 ? this.named.get(key) : undefined
    if (named) return named
    if (named === null) {
      const rule = mergedRule(this.layers, key)
      this.named.set(key, rule as Rule)
      return rule
    }
    let at = this.root
    for (const layer of this.layersWithGlobs) {
      const rule = layer.rules.find(key)
      if (rule) at = at.next?.get(rule) ?? this.extend(at, rule)
    }
    if (at.rule === undefined && at !== this.root) at.rule = mergedRule(this.layers, key)
    return at.rule
  }

  private extend(from: Combination, rule: Rule): Combination {
    if (++this.combinations % MAX_COMBINATIONS === 0) this.root = { rule: undefined, next: undefined }
    const combination: Combination = { rule: undefined, next: undefined }
    from.next ??= new Map()
    from.next.set(rule, combination)
    return combination
  }
}
