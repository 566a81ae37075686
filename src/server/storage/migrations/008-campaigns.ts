import type { Kysely } from 'kysely'

export interface CampaignTables {
  /** `content` is JSON: what the team asked for, and the plan. */
  campaigns: {
    id: string
    deployment: string
    content: string
    endsAt: number
    cancelledAt: number | null
    cancelledBy: string | null
  }
  /** `content` is JSON: the drill as it was started. */
  drills: { id: string; deployment: string; content: string; until: number }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('campaigns')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('content', 'text')
    .addColumn('endsAt', 'double precision')
    .addColumn('cancelledAt', 'double precision')
    .addColumn('cancelledBy', 'text')
    .execute()
  await schema
    .createTable('drills')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('content', 'text')
    .addColumn('until', 'double precision')
    .execute()
}
