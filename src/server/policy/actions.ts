import * as z from 'zod'
import { globFor, literalOf } from '../../policy/glob.ts'
import { type Key, parseKey, printKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { byId, limit, millisecondsOf, name } from '../http/fields.ts'
import { newId } from '../storage/ids.ts'
import type { Tables } from '../storage/tables.ts'
import { type ActionRequest, remedyOf, warningsFor } from './action-rules.ts'
import { explain } from './explain.ts'
import { OVERLAYS } from './overlays.ts'
import type { PolicyParts } from './routes.ts'
import { type Action, action, newAction, printedKey } from './schemas.ts'
import { proposed } from './stacks.ts'

const LONGEST_MS = 30 * 86_400_000

type Row = Tables['actions']

/** One-click remedies. Each is an overlay that expires by itself, or is undone before that. */
class Actions {
  private readonly core: Core
  private readonly parts: PolicyParts

  constructor(core: Core, parts: PolicyParts) {
    this.core = core
    this.parts = parts
    core.retention.add((before) => core.db.deleteFrom('actions').where('until', '<', before).execute())
  }

  async take(actor: Actor, request: ActionRequest): Promise<Action> {
    const { kind, service = null } = request
    const deployment = this.parts.deployments.named(request.deployment)
    if ((request.key === undefined) === (request.match === undefined))
      throw new ApiError('INVALID_ARGUMENT', 'Give either key or match.')
    if (millisecondsOf(request.for) > LONGEST_MS)
      throw new ApiError(
        'INVALID_ARGUMENT',
        'An action lasts up to 30d. For longer, put a rule in the policy.',
      )

    const match = request.match ?? globFor(parseKey(request.key as string))
    const { fields, summary } = remedyOf(request)
    const rule = { match, ...fields }
    const layer = proposed('action', [rule])
    const named = literalOf(match)
    const stacks = this.parts.stacks.of(deployment, request.service)
    const groups =
      named === undefined
        ? []
        : explain(
            stacks.map((stack) => ({ ...stack, layers: [...stack.layers, layer] })),
            named,
          )
    if (request.key !== undefined) this.refuseHidden(deployment, named as Key, groups)
    const warnings = groups.length > 0 ? warningsFor(kind, groups) : []
    if (stacks.every(({ agents }) => agents === 0))
      warnings.push('No agent that it is for is connected. It takes effect in those that connect.')

    const createdAt = this.core.clock.now()
    const row: Row = {
      id: newId(createdAt),
      deployment,
      key: named === undefined ? null : printKey(named),
      content: JSON.stringify({ kind, service, rule, summary, warnings, createdAt, createdBy: actor.name }),
      until: createdAt + millisecondsOf(request.for),
      undoneAt: null,
      undoneBy: null,
    }
    const { id, key, until } = row
    const label = `the action "${summary}" by ${actor.name}`
    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        // From 0, so that a server whose clock is behind does not hold it back.
        const overlay = { id, label, deployment, service, rules: [rule], from: 0, until }
        await this.parts.governance.overlays.add(db, { source: 'action', ...overlay })
        await db.insertInto('actions').values(row).execute()
      },
      audit: () => ({
        action: `action.${kind}`,
        summary: `chose, for ${request.for}, to ${summary}: ${key ?? match}`,
        deployment,
        key,
      }),
    })
    return this.describe(row)
  }

  /** Undoing one that has ended changes nothing. */
  async undo(actor: Actor, id: string): Promise<Action> {
    const { after } = await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        const row = await db
          .selectFrom('actions')
          .selectAll()
          .where('id', '=', id)
          .executeTakeFirstOrThrow(() => new ApiError('NOT_FOUND', 'No action has this id.'))
        if (this.describe(row).state !== 'active') return { changed: false, after: this.describe(row) }
        const undone = { undoneAt: this.core.clock.now(), undoneBy: actor.name }
        await db.updateTable('actions').set(undone).where('id', '=', id).execute()
        await this.parts.governance.overlays.remove(db, id)
        return { changed: true, after: this.describe({ ...row, ...undone }) }
      },
      audit: ({ changed, after: { summary, deployment, key, rule } }) =>
        changed
          ? { action: 'action.undo', summary: `undid "${summary}": ${key ?? rule.match}`, deployment, key }
          : undefined,
    })
    return after
  }

  async list(query: z.output<typeof listing>): Promise<Action[]> {
    let rows = this.core.db.selectFrom('actions').selectAll().orderBy('id', 'desc').limit(query.limit)
    if (query.deployment !== undefined) rows = rows.where('deployment', '=', query.deployment)
    if (query.key !== undefined) rows = rows.where('key', '=', printKey(parseKey(query.key)))
    if (query.state) rows = rows.where('undoneAt', 'is', null).where('until', '>', this.core.clock.now())
    return (await rows.execute()).map((row) => this.describe(row))
  }

  /** What stands for hidden keys is no key's name, and a name that is hidden must stay out of the audit log. */
  private refuseHidden(deployment: string, key: Key, groups: { hiddenBy: string | null }[]): void {
    const shown = this.parts.fleet.view(deployment)?.keys.find((each) => each.hidden && each.key === key)
    const glob = groups.find(({ hiddenBy }) => hiddenBy)?.hiddenBy ?? shown?.key.replace(/\{\w+\}/g, '*')
    if (glob === undefined) return
    throw new ApiError(
      'INVALID_ARGUMENT',
      `A rule hides the names of these keys. Give match in place of key, such as ${JSON.stringify(glob)}.`,
    )
  }

  private describe({ content, ...row }: Row): Action {
    const state = row.undoneAt !== null ? 'undone' : row.until > this.core.clock.now() ? 'active' : 'expired'
    return { ...JSON.parse(content), ...row, state }
  }
}

const listing = z.object({
  deployment: name.optional(),
  key: printedKey.optional(),
  state: z.literal('active').optional(),
  limit,
})

export function serveActions(core: Core, parts: PolicyParts): void {
  const actions = new Actions(core, parts)
  core.api.route({
    method: 'GET',
    path: '/api/actions',
    summary: 'One-click actions, newest first',
    role: 'viewer',
    query: listing,
    result: z.array(action),
    handle: ({ query }) => actions.list(query),
  })
  core.api.route({
    method: 'POST',
    path: '/api/actions',
    summary: 'Cache, copy, limit or degrade a key for a while',
    role: 'operator',
    body: newAction,
    result: action,
    handle: ({ actor, body }) => actions.take(actor, body),
  })
  core.api.route({
    method: 'DELETE',
    path: '/api/actions/:id',
    summary: 'Undo an action',
    role: 'operator',
    params: byId,
    result: action,
    handle: ({ actor, params }) => actions.undo(actor, params.id),
  })
}
