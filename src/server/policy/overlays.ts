import type { RuleInput } from '../../policy/input.ts'
import type { Overlay } from '../../policy/layers.ts'
import { parseSettings } from '../../policy/schema.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { newId } from '../storage/ids.ts'
import type { Db, Tables } from '../storage/tables.ts'

/** Commit changes to overlays under this topic. */
export const OVERLAYS = 'overlays'

const MAX_OVERLAYS = 200
const MAX_CHARACTERS = 2 * 1024 * 1024

type Source = Tables['overlays']['source']

/** The lowest first: what someone does during a sale overrides the sale's plan. */
const ORDER: Source[] = ['campaign', 'action', 'drill']

export interface NewOverlay {
  /** Give the id of an overlay to replace it. */
  id?: string
  source: Source
  /** What an explanation calls it. */
  label: string
  deployment: string
  /** Only for the agents of this service. */
  service?: string | null
  rules: RuleInput[]
  warm?: string[]
  from: number
  until: number
}

export interface StoredOverlay extends Omit<Tables['overlays'], 'content'> {
  overlay: Overlay
}

/** The overlays that have not expired, as every server holds them in memory. */
export class Overlays {
  private readonly core: Core
  private stored: StoredOverlay[] = []

  constructor(core: Core) {
    this.core = core
    core.retention.add(() => core.db.deleteFrom('overlays').where('until', '<', core.clock.now()).execute())
  }

  /** In force now, the lowest layer first. */
  active(): StoredOverlay[] {
    const now = this.core.clock.now()
    return this.stored.filter(({ startsAt, until }) => startsAt <= now && now < until)
  }

  async reload(): Promise<void> {
    const rows = await this.unexpired(this.core.db).selectAll().execute()
    this.stored = rows
      .sort((a, b) => ORDER.indexOf(a.source) - ORDER.indexOf(b.source) || (a.id < b.id ? -1 : 1))
      .map(({ content, ...row }) => ({
        ...row,
        overlay: { id: row.id, ...JSON.parse(content), until: row.until },
      }))
  }

  /** Gives its id. Throws INVALID_POLICY for a bad rule, so that no agent is sent one. */
  async add(transaction: Db, { rules, warm = [], from, ...given }: NewOverlay): Promise<string> {
    parseSettings({ rules })
    const { id = newId(this.core.clock.now()), service = null, source, label, deployment, until } = given
    const content = JSON.stringify({ rules, warm })
    await this.remove(transaction, id)
    const others = await this.unexpired(transaction)
      .where('deployment', '=', deployment)
      .select(({ fn }) => fn<number>('length', ['content']).as('size'))
      .execute()
    const size = others.reduce((sum, other) => sum + other.size, content.length)
    if (others.length >= MAX_OVERLAYS || size > MAX_CHARACTERS) {
      throw new ApiError(
        'TOO_LARGE',
        `A deployment takes ${MAX_OVERLAYS} actions, campaigns and drills at once, with 2 MB of rules in all. Undo some, or move their rules into the policy.`,
      )
    }
    await transaction
      .insertInto('overlays')
      .values({ id, source, label, deployment, service, content, startsAt: from, until })
      .execute()
    return id
  }

  async remove(transaction: Db, id: string): Promise<void> {
    await transaction.deleteFrom('overlays').where('id', '=', id).execute()
  }

  private unexpired(db: Db) {
    return db.selectFrom('overlays').where('until', '>', this.core.clock.now())
  }
}
