import type { RuleInput } from '../../policy/input.ts'
import { matchIn } from '../../policy/layers.ts'
import { isSection, type Match, mergeMatches } from '../../policy/merge.ts'
import type { Key } from '../../redis/key.ts'
import { describeTarget } from './document.ts'
import type { ExplainedField, ExplainedGroup, ExplainedLayer } from './schemas.ts'
import { isBypassed, type Layer, ruleIn, type Stack } from './stacks.ts'

/** No later layer can switch these off. */
const STICKY = ['exact', 'hide']

/** What applies to a key and why, once for each set of agents that treat it alike. */
export function explain(stacks: Stack[], key: Key): ExplainedGroup[] {
  const groups = new Map<string, ExplainedGroup>()
  for (const { service, agents, layers } of stacks) {
    const explained = explainLayers(layers, key)
    const likeness = JSON.stringify(explained)
    const group = groups.get(likeness) ?? { services: [], agents: 0, ...explained }
    groups.set(likeness, group)
    group.agents += agents
    if (service !== undefined && !group.services.includes(service)) group.services.push(service)
  }
  return [...groups.values()].sort((a, b) => b.agents - a.agents)
}

/** Who a group is, to start a sentence with. */
export function whoseKey({ services }: ExplainedGroup): string {
  return services.length === 0 ? 'For this key' : `In ${services.slice(0, 5).join(', ')}`
}

function explainLayers(all: Layer[], key: Key): Omit<ExplainedGroup, 'services' | 'agents'> {
  // A policy is listed even if it has no rule for the key, since that may be the surprise.
  const listed = all.filter(({ kind, policy }) => kind === 'own' || kind === 'server' || policy.ruleFor(key))
  const matches = listed.map(({ policy }) => {
    const rule = policy.ruleFor(key)
    return rule && matchIn(policy, rule)
  })
  const layers = listed.map((layer, index) => describeLayer(layer, matches[index]))
  const fields = explainFields(matches, layers)
  const match = ruleIn(listed, key)?.match
  return {
    layers,
    fields,
    rule: match === undefined ? null : assemble(match, fields),
    hiddenBy: all.map(({ policy }) => policy.hiddenBy(key)).find(Boolean) ?? null,
    bypassed: isBypassed(all),
  }
}

function describeLayer({ policy, targeted, ...layer }: Layer, match: Match | undefined): ExplainedLayer {
  const source = match && targeted?.[policy.settings.rules.indexOf(match.rule)]
  const target = source && describeTarget(source.target)
  const name = target ? `${layer.name}, for ${target}` : layer.name
  return { ...layer, name, rule: match?.written ?? null, line: source?.line ?? null }
}

function explainFields(matches: (Match | undefined)[], layers: ExplainedLayer[]): ExplainedField[] {
  const found = matches.filter((match) => match !== undefined)
  if (found.length === 0) return []
  const dropped = new Map<string, string>()
  const merged = mergeMatches(found, (field, why) => dropped.set(field, why))
  const written = matches.flatMap((match, layer) =>
    leavesOf(match?.written ?? {}).map(([field, value]) => ({ field, value, layer })),
  )
  return written.map((each) => {
    const { field } = each
    let rivals = written.filter((other) => other.field === field)
    let why = dropped.get(field) ?? dropped.get(field.split('.')[0] as string)
    if (field === 'fallback' && merged.exact) {
      rivals = rivals.filter(({ layer }) => matches[layer]?.rule.exact)
      if (!rivals.includes(each))
        why ??= 'exact allows only a fallback that each rule with exact gives itself'
    }
    const sticking = STICKY.includes(field) ? rivals.find(({ value }) => value === true) : undefined
    const winner = sticking ?? rivals.at(-1)
    if (winner && winner !== each && !(sticking && each.value === true)) {
      const by = layers[winner.layer]?.name
      why ??= sticking ? `${by} has ${field}, which no layer can lift` : `overridden by ${by}`
    }
    return { ...each, applies: why === undefined, why: why ?? null }
  })
}

/** `{ limit: { perSecond: 5 } }` has the leaf `limit.perSecond`. */
function leavesOf(rule: object): [string, unknown][] {
  return Object.entries(rule).flatMap(([field, value]): [string, unknown][] => {
    if (field === 'match' || value === undefined) return []
    const inner = isSection(value) ? leavesOf(value) : undefined
    if (!inner) return [[field, value]]
    return inner.length === 0 ? [[field, true]] : inner.map(([name, leaf]) => [`${field}.${name}`, leaf])
  })
}

function assemble(match: string, fields: ExplainedField[]): RuleInput {
  const rule: Record<string, unknown> = {}
  for (const { field, value } of fields.filter(({ applies }) => applies)) {
    const [outer, inner] = field.split('.') as [string, string?]
    const section = rule[outer]
    if (inner !== undefined) rule[outer] = { ...(isSection(section) && section), [inner]: value }
    else if (!isSection(section)) rule[outer] = value
  }
  return { match, ...rule }
}
