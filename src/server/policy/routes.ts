import * as z from 'zod'
import { parseKey, printKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import type { Fleet } from '../fleet/fleet.ts'
import { limit } from '../http/fields.ts'
import { checkText, type Known, ServerPolicy } from './document.ts'
import { explain } from './explain.ts'
import type { Governance } from './governance.ts'
import * as schemas from './schemas.ts'
import type { Stacks } from './stacks.ts'
import { diffOf, type Edit, latestVersion, NO_POLICY, saveVersion, versionOf } from './versions.ts'

const MAX_BEHIND = 1000

const versionInUrl = z.coerce.number().int().min(0).max(1e9)

export interface PolicyParts {
  deployments: Deployments
  governance: Governance
  fleet: Fleet
  stacks: Stacks
}

export function servePolicy(core: Core, { deployments, governance, fleet, stacks }: PolicyParts): void {
  const { api, db } = core
  const known = (): Known => ({
    service: new Set(fleet.agents().map(({ service }) => service)),
    deployment: new Set(deployments.list().map(({ name }) => name)),
  })
  const apply = async (actor: Actor, edit: Edit): Promise<schemas.AppliedPolicy> => {
    const warnings = new ServerPolicy(edit.text).warnings(known())
    return { ...(await saveVersion(core, actor, edit)), warnings }
  }

  api.route({
    method: 'GET',
    path: '/api/policy',
    summary: 'The current policy, as it was written',
    role: 'viewer',
    result: schemas.policyDocument,
    handle: () => latestVersion(db),
  })
  api.route({
    method: 'PUT',
    path: '/api/policy',
    summary: 'Apply a policy, as a new version',
    role: 'operator',
    body: schemas.policyEdit,
    result: schemas.appliedPolicy,
    handle: ({ actor, body }) => apply(actor, body),
  })
  api.route({
    method: 'POST',
    path: '/api/policy/check',
    summary: 'The mistakes in a policy, and how it differs from the current one. Nothing is saved',
    role: 'viewer',
    body: schemas.policyDraft,
    result: schemas.policyCheck,
    async handle({ body: { text } }) {
      const current = await latestVersion(db)
      const diff = diffOf(current, { name: 'draft', text })
      return { ...checkText(text, known()), version: current.version, diff }
    },
  })
  api.route({
    method: 'POST',
    path: '/api/policy/rollback',
    summary: 'Apply the text of an earlier version, as a new version',
    role: 'operator',
    body: schemas.policyRollback,
    result: schemas.appliedPolicy,
    async handle({ actor, body: { version, baseVersion, message = `Roll back to version ${version}` } }) {
      const { text } = await versionOf(db, version)
      return apply(actor, { text, message, baseVersion, restores: version })
    },
  })
  api.route({
    method: 'GET',
    path: '/api/policy/versions',
    summary: 'The versions of the policy, newest first',
    role: 'viewer',
    query: z.object({ limit, before: versionInUrl.optional() }),
    result: z.array(schemas.policyEntry),
    handle: ({ query }) =>
      db
        .selectFrom('policies')
        .select(['version', 'author', 'message', 'at'])
        .where('version', '<', query.before ?? 2e9)
        .orderBy('version', 'desc')
        .limit(query.limit)
        .execute(),
  })
  api.route({
    method: 'GET',
    path: '/api/policy/versions/:version',
    summary: 'One version, with what it changed',
    role: 'viewer',
    params: z.object({ version: versionInUrl }),
    result: schemas.policyVersion,
    async handle({ params: { version } }) {
      const found = await versionOf(db, version)
      const before = await db
        .selectFrom('policies')
        .selectAll()
        .where('version', '=', version - 1)
        .executeTakeFirst()
      return { ...found, diff: diffOf(before ?? NO_POLICY, found) }
    },
  })
  api.route({
    method: 'GET',
    path: '/api/policy/diff',
    summary: 'The difference between two versions. Without to, up to the current one',
    role: 'viewer',
    query: z.object({ from: versionInUrl, to: versionInUrl.optional() }),
    result: schemas.policyDiff,
    async handle({ query }) {
      const from = await versionOf(db, query.from)
      const to = await (query.to === undefined ? latestVersion(db) : versionOf(db, query.to))
      return { from: from.version, to: to.version, diff: diffOf(from, to) }
    },
  })
  api.route({
    method: 'GET',
    path: '/api/policy/rollout',
    summary: 'How many connected agents have applied the current version, and which have not',
    role: 'viewer',
    result: schemas.rollout,
    handle() {
      const { version } = governance
      const agents = fleet.agents()
      const behind = agents.filter(
        ({ appliedVersion, refusal }) => (appliedVersion ?? -1) < version || refusal,
      )
      return {
        version,
        agents: agents.length,
        applied: agents.length - behind.length,
        behind: behind.slice(0, MAX_BEHIND).map((agent) => schemas.laggingAgent.parse(agent)),
      }
    },
  })
  api.route({
    method: 'GET',
    path: '/api/policy/explain',
    summary: 'What applies to a key and why, layer by layer and field by field',
    role: 'viewer',
    query: schemas.explainQuery,
    result: schemas.explanation,
    handle({ query }) {
      const deployment = deployments.named(query.deployment)
      const key = parseKey(query.key)
      return { key: printKey(key), deployment, groups: explain(stacks.of(deployment, query.service), key) }
    },
  })
}
