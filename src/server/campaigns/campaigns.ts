import { parseKey, printKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Alerts, Threshold } from '../alerts/alerts.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { millisecondsOf } from '../http/fields.ts'
import { OVERLAYS } from '../policy/overlays.ts'
import type { PolicyParts } from '../policy/routes.ts'
import { newId } from '../storage/ids.ts'
import type { Db, Tables } from '../storage/tables.ts'
import type { Watch } from '../watch/watch.ts'
import { readKeyList } from './key-list.ts'
import { planFor, rulesOf } from './plan.ts'
import { judgeReadiness, readTtls } from './readiness.ts'
import type { Campaign, CampaignPlan, CampaignRequest, Readiness } from './schemas.ts'

const DAY_MS = 86_400_000
const LONGEST_DAYS = 31
const FURTHEST_DAYS = 400

type Row = Tables['campaigns']

export interface CampaignParts extends PolicyParts {
  watch: Watch
  alerts: Alerts
}

/** A campaign is one overlay and some alert thresholds. Both end by the clock, so nothing has to run to undo it. */
export class Campaigns {
  private readonly core: Core
  private readonly parts: CampaignParts
  /** Of the campaigns that have not ended. */
  private watched: { from: number; until: number; thresholds: Threshold[] }[] = []
  private readonly checking = new Map<string, Promise<Readiness>>()

  private constructor(core: Core, parts: CampaignParts) {
    this.core = core
    this.parts = parts
  }

  static async start(core: Core, parts: CampaignParts): Promise<Campaigns> {
    const campaigns = new Campaigns(core, parts)
    await core.changes.follow(OVERLAYS, () => campaigns.reload())
    parts.alerts.watchFor(() => campaigns.thresholds())
    core.retention.add((before) => core.db.deleteFrom('campaigns').where('endsAt', '<', before).execute())
    return campaigns
  }

  async list(deployment: string | undefined, limit: number): Promise<Campaign[]> {
    const all = this.core.db.selectFrom('campaigns').selectAll().orderBy('endsAt', 'desc').limit(limit)
    const rows = await (deployment === undefined ? all : all.where('deployment', '=', deployment)).execute()
    return rows.map((row) => this.describe(row))
  }

  async get(id: string, db: Db = this.core.db): Promise<Campaign> {
    const row = await db
      .selectFrom('campaigns')
      .selectAll()
      .where('id', '=', id)
      .executeTakeFirstOrThrow(() => new ApiError('NOT_FOUND', 'No campaign has this id.'))
    return this.describe(row)
  }

  /** Those that are neither over nor cancelled. */
  async upcoming(db: Db = this.core.db): Promise<Campaign[]> {
    const rows = await db
      .selectFrom('campaigns')
      .selectAll()
      .where('endsAt', '>', this.core.clock.now())
      .where('cancelledAt', 'is', null)
      .execute()
    return rows.map((row) => this.describe(row))
  }

  async plan(request: CampaignRequest): Promise<CampaignPlan> {
    const { deployments, stacks, governance, fleet } = this.parts
    const deployment = deployments.named(request.deployment)
    checkWindow(request, this.core.clock.now())
    const keys = readKeyList(request.keys)
    const printed = new Set(keys.map(printKey))
    const seen = fleet.view(deployment)?.keys.filter(({ key }) => printed.has(key)) ?? []
    const plan = planFor(request, keys, {
      stacks: stacks.of(deployment, request.service),
      perCopy: governance.policy.settings.perCopy,
      primaries: await this.primariesOf(deployment),
      valueBytes: Math.max(0, ...seen.map(({ valueBytes }) => valueBytes ?? 0)),
    })
    for (const other of await this.upcoming()) {
      const overlaps =
        other.deployment === deployment && other.plan.warmAt < request.endsAt && plan.warmAt < other.endsAt
      if (overlaps && other.keys.some((key) => printed.has(key)))
        plan.warnings.push(
          `The campaign ${other.name} has some of these keys at the same time. The newer one's figures apply.`,
        )
    }
    return plan
  }

  /** Undefined while neither a poll of Redis nor an agent has told. */
  async primariesOf(deployment: string): Promise<number | undefined> {
    const polled = (await this.parts.watch.nodes(deployment)).filter(({ role }) => role === 'primary')
    return polled.length || this.parts.deployments.get(deployment)?.nodes.length || undefined
  }

  async create(actor: Actor, request: CampaignRequest): Promise<Campaign> {
    const { name, peakPerSec, startsAt, endsAt, maxStale, service = null } = request
    const deployment = this.parts.deployments.named(request.deployment)
    const plan = await this.plan(request)
    const createdAt = this.core.clock.now()
    const id = newId(createdAt)
    const content = { name, service, peakPerSec, startsAt, maxStale, plan, createdAt, createdBy: actor.name }
    const row: Row = {
      id,
      deployment,
      content: JSON.stringify(content),
      endsAt,
      cancelledAt: null,
      cancelledBy: null,
    }
    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        await this.parts.governance.overlays.add(db, {
          id,
          source: 'campaign',
          label: `the campaign ${name}`,
          deployment,
          service,
          rules: rulesOf(plan.keys.map(parseKey), plan.rule),
          warm: maxStale === null ? [] : plan.keys.filter((key) => !plan.exactKeys.includes(key)),
          from: plan.warmAt,
          until: endsAt,
        })
        await db.insertInto('campaigns').values(row).execute()
      },
      audit: () => ({ action: 'campaign.create', summary: `registered the campaign ${name}`, deployment }),
    })
    return this.describe(row)
  }

  /** Cancelling one that is over changes nothing. */
  async cancel(actor: Actor, id: string): Promise<Campaign> {
    await this.core.changes.commit({
      topic: OVERLAYS,
      actor,
      write: async (db) => {
        const campaign = await this.get(id, db)
        if (campaign.state === 'ended' || campaign.state === 'cancelled') return undefined
        const cancelled = { cancelledAt: this.core.clock.now(), cancelledBy: actor.name }
        await db.updateTable('campaigns').set(cancelled).where('id', '=', id).execute()
        await this.parts.governance.overlays.remove(db, id)
        return campaign
      },
      audit: (campaign) =>
        campaign && {
          action: 'campaign.cancel',
          summary: `cancelled the campaign ${campaign.name}`,
          deployment: campaign.deployment,
        },
    })
    return this.get(id)
  }

  /** People who ask at the same time share one visit to Redis. */
  readiness(id: string): Promise<Readiness> {
    const check = this.checking.get(id) ?? this.check(id).finally(() => this.checking.delete(id))
    this.checking.set(id, check)
    return check
  }

  private async check(id: string): Promise<Readiness> {
    const { deployments, fleet, governance, stacks } = this.parts
    const campaign = await this.get(id)
    const { deployment, service } = campaign
    const target = deployments.targetOf(deployment)
    // Before the TTLs are read, so that an expiry is never put later than it is.
    const now = this.core.clock.now()
    const ttls = target && (await readTtls(target, campaign.keys.map(parseKey)))
    const agents = fleet
      .agents()
      .filter((agent) => agent.deployment === deployment && agent.service === (service ?? agent.service))
      .map((agent) => ({ ...agent, current: governance.isAppliedBy(agent) }))
    return judgeReadiness(campaign, {
      now,
      ttls,
      agents,
      stacks: stacks.of(deployment, service ?? undefined),
    })
  }

  private async reload(): Promise<void> {
    this.watched = (await this.upcoming()).map(({ name, deployment, keys, plan, endsAt }) => ({
      from: plan.warmAt,
      until: endsAt,
      thresholds: keys.map((key) => ({
        deployment,
        key,
        overPerSec: plan.alertOverPerSec,
        label: `over the peak of ${name}`,
      })),
    }))
  }

  private thresholds(): Threshold[] {
    const now = this.core.clock.now()
    return this.watched.flatMap(({ from, until, thresholds }) =>
      from <= now && now < until ? thresholds : [],
    )
  }

  private describe({ content, ...row }: Row): Campaign {
    const stored: Omit<Campaign, keyof Row | 'state' | 'keys'> = JSON.parse(content)
    const now = this.core.clock.now()
    const stages = [
      [row.endsAt, 'ended'],
      [stored.startsAt, 'live'],
      [stored.plan.warmAt, 'warming'],
    ] as const
    const state =
      row.cancelledAt !== null ? 'cancelled' : (stages.find(([from]) => from <= now)?.[1] ?? 'scheduled')
    return { ...stored, ...row, keys: stored.plan.keys, state }
  }
}

function checkWindow({ startsAt, endsAt, warmBefore }: CampaignRequest, now: number): void {
  const problem = [
    endsAt <= startsAt && 'endsAt must be after startsAt',
    endsAt <= now &&
      `endsAt is in the past${endsAt < 1e11 ? '; a number is Unix milliseconds, not seconds' : ''}`,
    startsAt > now + FURTHEST_DAYS * DAY_MS && `startsAt is more than ${FURTHEST_DAYS} days away`,
    endsAt - startsAt > LONGEST_DAYS * DAY_MS &&
      `A campaign lasts up to ${LONGEST_DAYS} days; for longer, put rules in the policy`,
    millisecondsOf(warmBefore) > DAY_MS && 'warmBefore must be at most 1d',
  ].find(Boolean)
  if (problem) throw new ApiError('INVALID_ARGUMENT', `${problem}.`)
}
