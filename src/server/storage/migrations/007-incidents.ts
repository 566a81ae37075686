import type { Kysely } from 'kysely'
import type { TimelineEntry } from '../../incidents/schemas.ts'

export interface IncidentTables {
  incidents: {
    id: string
    deployment: string
    state: 'open' | 'closed'
    /** JSON of the `IncidentSummary`, so that a list need not read the rest. */
    summary: string
    /** JSON of the `IncidentRecord`. */
    record: string
    /** JSON of the `OnsetEvidence`. */
    evidence: string | null
    /** What a search looks through, in lower case. */
    words: string
  }
  timeline: TimelineEntry & { incidentId: string; words: string }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('incidents')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('state', 'text')
    .addColumn('summary', 'text')
    .addColumn('record', 'text')
    .addColumn('evidence', 'text')
    .addColumn('words', 'text')
    .execute()
  await schema
    .createTable('timeline')
    .addColumn('incidentId', 'text')
    .addColumn('id', 'text')
    .addColumn('at', 'double precision')
    .addColumn('kind', 'text')
    .addColumn('actor', 'text')
    .addColumn('text', 'text')
    .addColumn('words', 'text')
    .addPrimaryKeyConstraint('timeline_id', ['incidentId', 'id'])
    .execute()
}
