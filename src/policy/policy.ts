import type { Key } from '../redis/key.ts'
import { splitOwnerOf } from '../redis/split-owner.ts'
import { FirstMatch } from './first-match.ts'
import { compileGlob, escapeGlob, type Matcher } from './glob.ts'
import { type Origin, onlyHides, parseSettings, type Rule, type Settings } from './schema.ts'

const PLACEHOLDER = /\{[^{}]*\}/

/** A valid policy, ready to be asked about keys. It never changes; a new one replaces it. */
export class Policy {
  /** What it was made from, for another process to make it again. */
  readonly input: unknown
  readonly settings: Settings
  /** Some rule keeps values in memory, or observes what it would serve from there. */
  readonly caches: boolean
  /** Some rule may refuse, delay or degrade a call. */
  readonly protects: boolean
  /** Some rule has the proxy hold back the GETs that miss a hot key. */
  readonly rebuilds: boolean
  /** Some rule has commands translated to buckets. */
  readonly splits: boolean
  /** The application's own policy, without any layers from the server. */
  readonly own: Policy = this
  /** Those that can be a key's first match. Ask `ruleFor`, which also knows of layers. */
  readonly rules: FirstMatch
  private readonly routes: FirstMatch
  private readonly pins: FirstMatch
  private readonly hidden: { rule: Rule; matches: Matcher }[]
  private readonly templates: { template: string; colons: number; matches: Matcher }[]

  /** Throws INVALID_POLICY with each bad field and its fix. */
  constructor(input: unknown, origin?: Origin, settings: Settings = parseSettings(input, origin)) {
    this.input = input
    this.settings = settings
    // A key lives in one place, so no other rule may take a route's keys.
    const routes = settings.rules.filter((rule) => rule.livesOn !== undefined)
    this.routes = new FirstMatch(routes)
    this.rules = new FirstMatch(new Set([...routes, ...settings.rules.filter((rule) => !onlyHides(rule))]))
    this.protects = this.settings.rules.some(isProtective)
    this.rebuilds = this.settings.rules.some((rule) => rule.rebuild !== undefined)
    this.splits = this.settings.rules.some((rule) => rule.split)
    this.caches = this.settings.rules.some(
      (rule) => rule.maxStale !== undefined || rule.staleIfError !== undefined,
    )
    this.pins = new FirstMatch(settings.rules.filter((rule) => rule.pin))
    this.hidden = settings.rules
      .filter((rule) => rule.hide)
      .map((rule) => ({ rule, matches: compileGlob(rule.match) }))
    this.templates = this.settings.templates.map((template) => ({
      template,
      colons: countColons(template),
      matches: compileGlob(template.split(PLACEHOLDER).map(escapeGlob).join('?*')),
    }))
  }

  ruleFor(key: Key): Rule | undefined {
    return this.rules.find(key)
  }

  routeOf(key: Key): Rule | undefined {
    return this.routes.find(key)
  }

  /** The key may be split into buckets. */
  isSplit(key: Key): boolean {
    return this.splits && this.ruleFor(key)?.split === true
  }

  isPinned(key: Key): boolean {
    return this.pins.find(key) !== undefined && this.ruleFor(key)?.pin === true
  }

  /** The glob that hides this key's name. Any rule can hide, so that an earlier rule never exposes a name. */
  hiddenBy(key: Key): string | undefined {
    if (this.hidden.length === 0) return undefined
    // A bucket's name holds that of its split key.
    const owner = splitOwnerOf(key) ?? key
    return this.hidden.find(({ matches }) => matches(key) || matches(owner))?.rule.match
  }

  /** A placeholder stands for one or more characters, none of them a colon. */
  declaredTemplate(key: Key): string | undefined {
    if (this.templates.length === 0) return undefined
    const colons = countColons(key)
    return this.templates.find((entry) => entry.colons === colons && entry.matches(key))?.template
  }
}

export function isProtective(rule: Rule | undefined): boolean {
  if (!rule) return false
  return rule.degraded || (rule.limit ?? rule.breaker ?? rule.guard ?? rule.staleIfError) !== undefined
}

function countColons(text: string): number {
  return text.split(':').length - 1
}
