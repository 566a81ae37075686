import type { Kysely } from 'kysely'

export interface DeploymentTables {
  deployments: {
    name: string
    createdAt: number
    /** JSON of a `Connection`, secrets included. Null unless a URL is registered. */
    connection: string | null
    /** JSON of a `Schedule`. */
    schedule: string
    /** JSON lists of addresses: those behind the URL, and those that agents gave. */
    foundNodes: string
    agentNodes: string
  }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('deployments')
    .addColumn('name', 'text', (column) => column.primaryKey())
    .addColumn('createdAt', 'double precision')
    .addColumn('connection', 'text')
    .addColumn('schedule', 'text')
    .addColumn('foundNodes', 'text')
    .addColumn('agentNodes', 'text')
    .execute()
}
