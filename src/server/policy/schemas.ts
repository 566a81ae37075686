import * as z from 'zod'
import type { RuleInput } from '../../policy/input.ts'
import { duration, name, text, time } from '../http/fields.ts'

const version = z.number().int().min(0).max(1e9)
const documentText = text(1024 * 1024).describe('YAML or JSON')
const diff = z.string().describe('A unified diff. Empty when nothing differs')

/** A rule as it is written in a policy. */
export const writtenRule = z.looseObject({ match: z.string() }) as unknown as z.ZodType<RuleInput>

/** A key in its printed form, where a byte can take four characters. */
export const printedKey = z.string().min(1).max(4100)

export const policyEntry = z.object({
  version: version.describe('0 until a policy has been applied'),
  author: z.string(),
  message: z.string(),
  at: time,
})
export type PolicyEntry = z.output<typeof policyEntry>
export const policyDocument = policyEntry.extend({ text: z.string() })
export type PolicyDocument = z.output<typeof policyDocument>
export const policyVersion = policyDocument.extend({ diff: diff.describe('From the version before') })
export type PolicyVersion = z.output<typeof policyVersion>

export const policyDiff = z.object({ from: version, to: version, diff })
export type PolicyDiff = z.output<typeof policyDiff>

export const problem = z.object({ line: z.number().nullable(), message: z.string() })
export type Problem = z.output<typeof problem>

export const policyDraft = z.strictObject({ text: documentText })
export const policyCheck = z.object({
  valid: z.boolean(),
  errors: z.array(problem),
  warnings: z.array(problem),
  version: version.describe('The current version, which the diff starts from'),
  diff,
})
export type PolicyCheck = z.output<typeof policyCheck>

const baseVersion = version.describe(
  'The version that was edited. If there is a newer one, the answer is 409',
)
export const policyEdit = policyDraft.extend({ baseVersion, message: text(1000).default('') })
export type PolicyEdit = z.input<typeof policyEdit>
export const policyRollback = z.strictObject({
  version,
  baseVersion: baseVersion.optional(),
  message: text(1000).optional(),
})
export const appliedPolicy = policyVersion.extend({
  changed: z.boolean().describe('False if the text was the current one already, so that no version was made'),
  warnings: z.array(problem),
})
export type AppliedPolicy = z.output<typeof appliedPolicy>

export const laggingAgent = z.object({
  id: z.string(),
  service: z.string(),
  deployment: z.string(),
  host: z.string(),
  appliedVersion: z.number().nullable(),
  refusal: z.string().nullable(),
})
export const rollout = z.object({
  version,
  agents: z.number(),
  applied: z.number(),
  behind: z.array(laggingAgent).describe('Up to 1,000 of the others'),
})
export type Rollout = z.output<typeof rollout>

export const explainQuery = z.object({
  key: printedKey,
  deployment: name.optional(),
  service: name.optional(),
})
export const explainedLayer = z.object({
  kind: z.enum(['own', 'server', 'campaign', 'action', 'drill']),
  name: z.string(),
  id: z.string().nullable().describe('Of the campaign, action or drill'),
  rule: writtenRule.nullable().describe('Its first match'),
  line: z.number().nullable(),
  until: time.nullable(),
})
export type ExplainedLayer = z.output<typeof explainedLayer>
export const explainedField = z.object({
  field: z.string().describe('Such as maxStale or limit.perSecond'),
  value: z.unknown(),
  layer: z.number().describe('An index into layers'),
  applies: z.boolean(),
  why: z.string().nullable().describe('Why it does not apply'),
})
export type ExplainedField = z.output<typeof explainedField>
export const explainedGroup = z.object({
  services: z.array(z.string()),
  agents: z.number().describe("0 when none is connected, so that the applications' own policies are unknown"),
  layers: z.array(explainedLayer),
  fields: z.array(explainedField),
  rule: writtenRule.nullable().describe('The fields that apply, as one rule'),
  hiddenBy: z.string().nullable(),
  bypassed: z.boolean(),
})
export type ExplainedGroup = z.output<typeof explainedGroup>
export const explanation = z.object({
  key: z.string(),
  deployment: z.string(),
  groups: z.array(explainedGroup).describe('Agents that treat the key alike, the most first'),
})
export type Explanation = z.output<typeof explanation>

export const actionKind = z.enum(['cache', 'copy', 'limit', 'degrade'])
export type ActionKind = z.output<typeof actionKind>
export const overLimit = z.enum(['reject', 'wait', 'degrade'])
const anyAction = z.strictObject({
  deployment: name.optional(),
  key: printedKey.optional().describe('Give this or match'),
  match: text(1024).optional().describe('A glob, for many keys or for keys whose names are hidden'),
  service: name.optional().describe('Only for its agents'),
  for: duration.default('1h'),
})
export const newAction = z.discriminatedUnion('kind', [
  anyAction.extend({ kind: z.literal('cache'), maxStale: duration }),
  anyAction.extend({
    kind: z.literal('copy'),
    maxStale: duration,
    copies: z.union([z.number(), z.literal('auto')]).default('auto'),
  }),
  anyAction.extend({
    kind: z.literal('limit'),
    perSecond: z.number(),
    scope: z.enum(['fleet', 'process']).default('fleet'),
    over: overLimit.optional(),
  }),
  anyAction.extend({
    kind: z.literal('degrade'),
    fallback: text(65_536).nullable().optional(),
    staleIfError: duration.optional(),
  }),
])
export type NewAction = z.input<typeof newAction>
export const action = z.object({
  id: z.string(),
  kind: actionKind,
  deployment: z.string(),
  service: z.string().nullable(),
  key: z.string().nullable().describe('Null for a glob, which is rule.match'),
  rule: writtenRule,
  summary: z.string().describe('Such as "cache for up to 1s"'),
  warnings: z.array(z.string()).describe('Where it had no effect when it was taken, and why'),
  state: z.enum(['active', 'expired', 'undone']),
  createdAt: time,
  createdBy: z.string(),
  until: time,
  undoneAt: time.nullable(),
  undoneBy: z.string().nullable(),
})
export type Action = z.output<typeof action>

export const newPolicyTemplate = z.strictObject({
  name,
  description: text(2000).default(''),
  rules: z.array(writtenRule).min(1).max(100),
})
export type NewPolicyTemplate = z.input<typeof newPolicyTemplate>
export const policyTemplate = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string(),
  shipped: z.boolean(),
  rules: z.array(writtenRule),
  text: z.string().describe('A whole policy, in YAML'),
  createdAt: time.nullable(),
  createdBy: z.string().nullable(),
})
export type PolicyTemplate = z.output<typeof policyTemplate>
