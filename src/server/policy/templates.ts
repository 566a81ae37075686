import { stringify } from 'yaml'
import * as z from 'zod'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { byId } from '../http/fields.ts'
import { newId } from '../storage/ids.ts'
import { ServerPolicy } from './document.ts'
import { type NewPolicyTemplate, newPolicyTemplate, type PolicyTemplate, policyTemplate } from './schemas.ts'
import { SHIPPED_TEMPLATES } from './shipped-templates.ts'

const TOPIC = 'policy-templates'
const MAX_TEMPLATES = 200
const MAX_CHARACTERS = 65_536

function withRules(template: Omit<PolicyTemplate, 'rules' | 'shipped'>): PolicyTemplate {
  const rules = new ServerPolicy(template.text).rules.map(({ written }) => written)
  return { ...template, rules, shipped: template.createdAt === null }
}

/** Rules to start from: those that Heatsink ships, and those that people have saved. */
export class PolicyTemplates {
  private readonly core: Core

  constructor(core: Core) {
    this.core = core
  }

  async list(): Promise<PolicyTemplate[]> {
    const saved = await this.core.db.selectFrom('policyTemplates').selectAll().orderBy('id').execute()
    const shipped = SHIPPED_TEMPLATES.map((template) => ({ ...template, createdAt: null, createdBy: null }))
    return [...shipped, ...saved].map(withRules)
  }

  /** Throws INVALID_POLICY for a bad rule, and CONFLICT if the name is taken. */
  async save(actor: Pick<Actor, 'name'>, given: NewPolicyTemplate): Promise<PolicyTemplate> {
    const { name, description = '', rules } = given
    const text = stringify({ rules }, { aliasDuplicateObjects: false })
    if (text.length > MAX_CHARACTERS) throw new ApiError('TOO_LARGE', 'A policy template holds up to 64 KB.')
    const createdAt = this.core.clock.now()
    const row = { id: newId(createdAt), name, description, text, createdAt, createdBy: actor.name }
    const template = withRules(row)
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      async write(db) {
        const saved = await db.selectFrom('policyTemplates').select('name').execute()
        if ([...SHIPPED_TEMPLATES, ...saved].some((other) => other.name.toLowerCase() === name.toLowerCase()))
          throw new ApiError('CONFLICT', `There is a policy template named ${JSON.stringify(name)} already.`)
        if (saved.length >= MAX_TEMPLATES)
          throw new ApiError('TOO_LARGE', `There are ${MAX_TEMPLATES} policy templates already. Delete some.`)
        await db.insertInto('policyTemplates').values(row).execute()
      },
      audit: () => ({ action: 'policy-template.save', summary: `saved the policy template ${name}` }),
    })
    return template
  }
}

export function servePolicyTemplates(core: Core): PolicyTemplates {
  const templates = new PolicyTemplates(core)
  core.api.route({
    method: 'GET',
    path: '/api/policy-templates',
    summary: 'Rules to start from: the shipped templates, then the saved ones',
    role: 'viewer',
    result: z.array(policyTemplate),
    handle: () => templates.list(),
  })
  core.api.route({
    method: 'POST',
    path: '/api/policy-templates',
    summary: 'Save rules as a policy template',
    role: 'operator',
    body: newPolicyTemplate,
    result: policyTemplate,
    handle: ({ actor, body }) => templates.save(actor, body),
  })
  core.api.route({
    method: 'DELETE',
    path: '/api/policy-templates/:id',
    summary: 'Delete a saved policy template',
    role: 'operator',
    params: byId,
    async handle({ actor, params }) {
      await core.changes.commit({
        topic: TOPIC,
        actor,
        write: (db) =>
          db
            .deleteFrom('policyTemplates')
            .where('id', '=', params.id)
            .returning('name')
            .executeTakeFirstOrThrow(
              () => new ApiError('NOT_FOUND', 'No saved policy template has this id.'),
            ),
        audit: ({ name }) => ({
          action: 'policy-template.delete',
          summary: `deleted the policy template ${name}`,
        }),
      })
    },
  })
  return templates
}
