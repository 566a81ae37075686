import { type Kysely, sql } from 'kysely'

/** What is firing, open or upcoming is found without reading all that has ended. */
export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createIndex('alerts_firing')
    .on('alerts')
    .column('id')
    .where(sql.ref('firing'), 'is not', null)
    .execute()
  await schema.createIndex('incidents_state').on('incidents').columns(['state', 'id']).execute()
  await schema.createIndex('campaigns_end').on('campaigns').column('endsAt').execute()
}
