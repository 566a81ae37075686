import * as z from 'zod'
import { parseKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Threshold } from '../alerts/alerts.ts'
import type { CampaignParts, Campaigns } from '../campaigns/campaigns.ts'
import { obstaclesTo } from '../campaigns/plan.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { byId } from '../http/fields.ts'
import { OVERLAYS } from '../policy/overlays.ts'
import { ruleIn, type Stack } from '../policy/stacks.ts'
import type { Db } from '../storage/tables.ts'
import { drilledKeys, type Stage, scratchKeyOf, serviceOf } from './protocol.ts'
import { type Drill, drill, type NewDrill, newDrill, stage } from './schemas.ts'
import { rulesFor, type Subject } from './stage-rules.ts'

/** The rules outlast the budget, so that the storm is over before they are, even where clocks differ. */
const GRACE_MS = 30_000

interface Running extends Subject, Pick<Drill, 'id' | 'deployment' | 'stage' | 'startedAt' | 'until'> {
  perSec: number
}

/** The server's side of `heatsink drill`: rules for the drill's own clients, and an alert threshold that they pass. */
class Drills {
  private readonly core: Core
  private readonly parts: CampaignParts
  private readonly campaigns: Campaigns
  private running: Running[] = []

  constructor(core: Core, parts: CampaignParts, campaigns: Campaigns) {
    this.core = core
    this.parts = parts
    this.campaigns = campaigns
  }

  async reload(): Promise<void> {
    this.running = await this.read(this.core.db, (rows) => rows.where('until', '>', this.core.clock.now()))
  }

  thresholds(): Threshold[] {
    // A quarter, since a busy machine may not reach the rate that was asked for.
    return this.running
      .filter(({ until }) => until > this.core.clock.now())
      .flatMap(({ deployment, keys, perSec }) =>
        keys.map((key) => ({ deployment, key, overPerSec: perSec / 4, label: 'drill', drill: true })),
      )
  }

  async start(actor: Actor, { id, perSec, budgetMs, ...request }: NewDrill): Promise<Drill> {
    const deployment = this.parts.deployments.named(request.deployment)
    const campaign = request.campaign === undefined ? undefined : await this.campaigns.get(request.campaign)
    const startedAt = this.core.clock.now()
    const until = startedAt + budgetMs + GRACE_MS
    const keys = campaign ? drilledKeys(campaign.plan) : [scratchKeyOf(id)]
    const stacks = this.parts.stacks.of(deployment)
    const isExact = (key: string): boolean =>
      campaign?.plan.exactKeys.includes(key) ||
      stacks.some(({ layers }) => ruleIn(layers, parseKey(key))?.exact)
    const subject: Subject = campaign
      ? { keys, exactKeys: keys.filter(isExact), maxStale: campaign.maxStale, copies: campaign.plan.copies }
      : { keys, exactKeys: [], maxStale: '1s', copies: 2 }
    const running: Running = { id, deployment, stage: 'storm', startedAt, until, perSec, ...subject }

    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        await this.refuseDuringSale(db, running)
        if ((await this.read(db, (rows) => rows.where('id', '=', id))).length > 0)
          throw new ApiError('CONFLICT', 'A drill has had this id already.')
        await this.save(db, running)
      },
      audit: () => ({
        action: 'drill.start',
        summary: `started a drill on ${campaign ? `the keys of the campaign ${campaign.name}` : 'a scratch key'}`,
        deployment,
      }),
    })
    return this.status(id)
  }

  async enter(actor: Actor, id: string, stage: Stage): Promise<Drill> {
    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        const running = await this.find(db, id)
        if (running.until <= this.core.clock.now()) throw new ApiError('CONFLICT', 'The drill is over.')
        await this.save(db, { ...running, stage })
      },
      audit: () => undefined,
    })
    return this.status(id)
  }

  async end(actor: Actor, id: string): Promise<void> {
    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        const running = await this.find(db, id)
        const until = this.core.clock.now()
        if (running.until <= until) return undefined
        await db.updateTable('drills').set({ until }).where('id', '=', id).execute()
        await this.parts.governance.overlays.remove(db, id)
        return running
      },
      audit: (ended) =>
        ended && { action: 'drill.end', summary: 'ended the drill', deployment: ended.deployment },
    })
  }

  async status(id: string): Promise<Drill> {
    const { fleet, governance, alerts, stacks } = this.parts
    const running = await this.find(this.core.db, id)
    const { deployment, keys, stage, startedAt, until } = running
    const service = serviceOf(id)
    const agents = fleet.agents().filter((agent) => agent.service === service)
    const layers = stacks.of(deployment, service)
    // Another server may have taken the change, and this one not have heard of it yet.
    const known = governance
      .overlaysFor({ service, deployment })
      .some(({ label }) => label === labelOf(stage))
    const hot = fleet.view(deployment)?.keys.filter((key) => key.hot) ?? []
    return {
      ...{ id, deployment, keys, stage, startedAt, until },
      over: until <= this.core.clock.now(),
      applied: known ? agents.filter((agent) => governance.isAppliedBy(agent)).length : 0,
      detected: hot.some(({ callers }) => callers.some((caller) => caller.service === service)),
      skip: known ? skipOf(running, layers) : null,
      obstacle:
        agents.find(({ refusal }) => refusal)?.refusal ?? obstaclesTo(keys.map(parseKey), layers)[0] ?? null,
      // One that was firing before is not the drill's.
      alerts: (await alerts.about(deployment, keys, startedAt)).filter(({ firedAt }) => firedAt >= startedAt),
    }
  }

  /** It would add to the load of the sale, and have a real alert marked as a drill's. */
  private async refuseDuringSale(db: Db, { deployment, keys, until }: Running): Promise<void> {
    const sale = (await this.campaigns.upcoming(db)).find(
      (each) =>
        each.deployment === deployment &&
        each.startsAt < until &&
        keys.some((key) => each.keys.includes(key)),
    )
    if (!sale) return
    throw new ApiError(
      'CONFLICT',
      `The campaign ${sale.name} is live, or will be before the budget is over. Drill a scratch key, or another Redis.`,
    )
  }

  private async save(db: Db, { id, deployment, until, ...rest }: Running): Promise<void> {
    const content = JSON.stringify(rest)
    await db
      .insertInto('drills')
      .values({ id, deployment, until, content })
      .onConflict((row) => row.column('id').doUpdateSet({ content }))
      .execute()
    const overlay = {
      id,
      deployment,
      service: serviceOf(id),
      rules: rulesFor(rest.stage, rest),
      from: 0,
      until,
    }
    await this.parts.governance.overlays.add(db, { source: 'drill', label: labelOf(rest.stage), ...overlay })
  }

  private async find(db: Db, id: string): Promise<Running> {
    const [found] = await this.read(db, (rows) => rows.where('id', '=', id))
    if (!found) throw new ApiError('NOT_FOUND', 'No drill has this id.')
    return found
  }

  private async read(db: Db, narrow: (rows: Rows) => Rows): Promise<Running[]> {
    const rows = await narrow(allDrills(db)).execute()
    return rows.map(({ content, ...row }) => ({ ...JSON.parse(content), ...row }))
  }
}

const allDrills = (db: Db) => db.selectFrom('drills').selectAll()
type Rows = ReturnType<typeof allDrills>

function labelOf(stage: Stage): string {
  return `the drill's stage "${stage}"`
}

function skipOf({ stage, keys, maxStale }: Running, stacks: Stack[]): string | null {
  if (stage !== 'caching' && stage !== 'copies') return null
  if (maxStale === null) return 'The campaign allows no stale answer.'
  const exact = keys.every((key) => stacks.every(({ layers }) => ruleIn(layers, parseKey(key))?.exact))
  return exact ? 'The keys are under exact.' : null
}

export async function serveDrills(core: Core, parts: CampaignParts, campaigns: Campaigns): Promise<void> {
  const drills = new Drills(core, parts, campaigns)
  await core.changes.follow(OVERLAYS, () => drills.reload())
  parts.alerts.watchFor(() => drills.thresholds())
  core.retention.add((before) => core.db.deleteFrom('drills').where('until', '<', before).execute())

  core.api.route({
    method: 'POST',
    path: '/api/drills',
    summary: 'Start a drill. The storm itself comes from heatsink drill',
    role: 'operator',
    body: newDrill,
    result: drill,
    handle: ({ actor, body }) => drills.start(actor, body),
  })
  core.api.route({
    method: 'GET',
    path: '/api/drills/:id',
    summary: 'What the server has seen of a drill',
    role: 'viewer',
    params: byId,
    result: drill,
    handle: ({ params }) => drills.status(params.id),
  })
  core.api.route({
    method: 'PUT',
    path: '/api/drills/:id',
    summary: "Give a drill's clients the rules of a stage",
    role: 'operator',
    params: byId,
    body: z.strictObject({ stage }),
    result: drill,
    handle: ({ actor, params, body }) => drills.enter(actor, params.id, body.stage),
  })
  core.api.route({
    method: 'DELETE',
    path: '/api/drills/:id',
    summary: 'End a drill',
    role: 'operator',
    params: byId,
    handle: ({ actor, params }) => drills.end(actor, params.id),
  })
}
