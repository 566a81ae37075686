import { hash } from 'node:crypto'
import * as z from 'zod/mini'
import { parsed, percent, section } from '../../policy/fields.ts'
import { MAX_FILE_BYTES, parsePolicyText } from '../../policy/file.ts'
import type { PolicyInput, RuleInput } from '../../policy/input.ts'
import { isSection } from '../../policy/merge.ts'
import { deadRules } from '../../policy/review.ts'
import {
  type InvalidPolicy,
  invalidPolicy,
  policySchema,
  problemsOf,
  type Rule,
  type Settings,
} from '../../policy/schema.ts'
import type { PolicyCheck, Problem } from './schemas.ts'

const MAX_WARNINGS = 50

const names = parsed('a name or a list of names, in quotes if it looks like a number', (value) => {
  const list = [value].flat()
  return list.length > 0 && list.every((each) => typeof each === 'string' && each !== '')
    ? (list as string[])
    : undefined
})

const target = section({
  service: z.optional(names),
  deployment: z.optional(names),
  share: z.optional(percent),
})
type Target = z.output<typeof target>

const belongsToTheApplication = (field: string): z.ZodMiniType =>
  z.optional(
    z.never(
      `cannot come from the server, because a process that starts while the server is down would look for the data in the wrong place; put ${field} in the application's own policy`,
    ),
  )

/** What the server asks of a rule, beyond the schema of every policy. */
const serverRules = z.array(
  z.object({
    target: z.optional(target),
    livesOn: belongsToTheApplication('livesOn'),
    split: belongsToTheApplication('split'),
  }),
)

/** Whom a policy is for. */
export interface Recipient {
  id: string
  service: string
  deployment: string
}

/** The names that a target could mean. */
export type Known = Record<'service' | 'deployment', Set<string>>

export interface TargetedRule {
  written: RuleInput
  target: Target
  line: number | null
}

/** The server's policy: an ordinary one whose rules may each have a `target`. */
export class ServerPolicy {
  readonly rules: TargetedRule[]
  readonly settings: Settings
  private readonly input: PolicyInput

  /** Throws INVALID_POLICY with the line of each mistake. */
  constructor(text: string, file?: string) {
    if (Buffer.byteLength(text) > MAX_FILE_BYTES) throw invalidPolicy(['it is larger than the limit of 1 MB'])
    const { input, origin } = parsePolicyText(text, file)
    const given: unknown[] = isSection(input) && Array.isArray(input.rules) ? input.rules : []
    const rules = given.map(withoutTarget)
    this.input = (rules.length > 0 ? { ...(input as object), rules } : input) as PolicyInput

    const common = policySchema.safeParse(this.input)
    const extra = serverRules.safeParse(given.map((rule) => (isSection(rule) ? rule : {})))
    if (!common.success || !extra.success) {
      const ofRules = (extra.error?.issues ?? []).map((issue) => ({
        ...issue,
        path: ['rules', ...issue.path],
      }))
      throw invalidPolicy(problemsOf([...(common.error?.issues ?? []), ...ofRules], origin), file)
    }
    this.settings = common.data
    this.rules = extra.data.map(({ target = {} }, index) => ({
      written: rules[index] as RuleInput,
      target,
      line: origin.lineOf(['rules', index]) ?? null,
    }))
  }

  /** The positions of the rules that this agent is given. */
  select({ id, service, deployment }: Recipient): number[] {
    return this.selectAt(service, deployment, placeOf(id))
  }

  /** An undefined `service` is one that no rule names. */
  selectAt(service: string | undefined, deployment: string, place: number): number[] {
    return this.rules.flatMap(({ target }, index) =>
      has(target.service, service) && has(target.deployment, deployment) && place < (target.share ?? 1)
        ? [index]
        : [],
    )
  }

  inputWith(selected: number[]): PolicyInput {
    return { ...this.input, rules: selected.map((index) => (this.rules[index] as TargetedRule).written) }
  }

  /** What is valid but will not do what was meant. */
  warnings(known?: Known): Problem[] {
    const doubts = this.rules.flatMap((rule) =>
      doubtsAbout(rule, known).map((message) => ({ line: rule.line, message })),
    )
    return [...this.deadRules(), ...doubts]
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0))
      .slice(0, MAX_WARNINGS)
  }

  /** Rules that an earlier one hides from every agent that they target. */
  private deadRules(): Problem[] {
    const { rules } = this.settings
    const targeted = new Map(rules.map((rule, index) => [rule, this.rules[index]]))
    const of = (rule: Rule): TargetedRule => targeted.get(rule) as TargetedRule
    return [...deadRules(rules, '', (earlier, later) => includes(of(earlier).target, of(later).target))].map(
      ({ rule, message, remedy }) => ({ line: of(rule).line, message: `${message} ${remedy}` }),
    )
  }
}

export function checkText(text: string, known?: Known): Pick<PolicyCheck, 'valid' | 'errors' | 'warnings'> {
  try {
    return { valid: true, errors: [], warnings: new ServerPolicy(text).warnings(known) }
  } catch (error) {
    const { problems } = error as Partial<InvalidPolicy>
    if (!problems) throw error
    const errors = problems.map((problem) => {
      const [prefix = '', line] = /^line (\d+): /.exec(problem) ?? []
      return { line: line ? Number(line) : null, message: problem.slice(prefix.length) }
    })
    return { valid: false, errors, warnings: [] }
  }
}

/** Empty for a rule that every agent is given. */
export function describeTarget({ service, deployment, share }: Target): string {
  const parts = [
    share !== undefined && `${Number((share * 100).toPrecision(6))}% of agents`,
    service && `service ${service.join(' or ')}`,
    deployment && `deployment ${deployment.join(' or ')}`,
  ]
  return parts.filter(Boolean).join(' in ')
}

function doubtsAbout({ written, target }: TargetedRule, known: Known | undefined): string[] {
  const unknown = (field: keyof Known): string[] =>
    (target[field] ?? [])
      .filter((name) => known && !known[field].has(name))
      .map((name) => JSON.stringify(name))
  const copiesEverywhere = written.copiesOn !== undefined && !target.service
  return [
    ...unknown('service').map((name) => `No connected agent is of the service ${name}.`),
    ...unknown('deployment').map((name) => `No deployment is named ${name}.`),
    ...(copiesEverywhere
      ? [
          'An agent that lacks the dedicated Redis of copiesOn refuses the whole policy. Target the services that have it.',
        ]
      : []),
  ]
}

function withoutTarget(rule: unknown): unknown {
  if (!isSection(rule)) return rule
  const { target: _, ...others } = rule
  return others
}

function has(list: string[] | undefined, name: string | undefined): boolean {
  return list === undefined || list.some((each) => each === name)
}

function includes(wide: Target, narrow: Target): boolean {
  const covers = (field: 'service' | 'deployment'): boolean =>
    wide[field] === undefined || (narrow[field]?.every((name) => has(wide[field], name)) ?? false)
  return covers('service') && covers('deployment') && (wide.share ?? 1) >= (narrow.share ?? 1)
}

/** From 0 to 1, by the agent alone, so that raising a share keeps the agents that it had. */
export function placeOf(id: string): number {
  return Number.parseInt(hash('sha1', id).slice(0, 8), 16) / 2 ** 32
}
