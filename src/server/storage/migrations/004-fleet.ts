import type { Kysely } from 'kysely'

export interface FleetTables {
  /** What each server knows of its own agents, for the others. `body` is JSON, and carries its format. */
  fleetParts: { server: string; part: 'sums' | 'agents'; at: number; body: string }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('fleetParts')
    .addColumn('server', 'text')
    .addColumn('part', 'text')
    .addColumn('at', 'double precision')
    .addColumn('body', 'text')
    .addPrimaryKeyConstraint('fleetParts_key', ['server', 'part'])
    .execute()
}
