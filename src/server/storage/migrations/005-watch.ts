import type { Kysely } from 'kysely'

export interface WatchTables {
  /** The latest of each kind for a deployment, as JSON. */
  readings: { deployment: string; kind: string; at: number; data: string }
  /** Runs of doctor and scans. */
  inspections: {
    id: string
    deployment: string
    kind: 'doctor' | 'scan'
    /** `<kind> <deployment>` while it runs. Unique, so that one runs at a time across servers. */
    running: string | null
    /** Who asked. Null on a schedule. */
    requestedBy: string | null
    startedAt: number
    seenAt: number
    endedAt: number | null
    /** Why it has no report. */
    error: string | null
    /** JSON: a scan's progress, and then its totals. */
    progress: string | null
    report: string | null
    stopAsked: number
    /** 1 for a scan that sized every key. */
    whole: number
  }
  /** One frame holds all that is known of a deployment for `stepMs` from `at`, as JSON. */
  history: { deployment: string; stepMs: number; at: number; frame: string }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('readings')
    .addColumn('deployment', 'text')
    .addColumn('kind', 'text')
    .addColumn('at', 'double precision')
    .addColumn('data', 'text')
    .addPrimaryKeyConstraint('readings_key', ['deployment', 'kind'])
    .execute()
  await schema
    .createTable('inspections')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('kind', 'text')
    .addColumn('running', 'text', (column) => column.unique())
    .addColumn('requestedBy', 'text')
    .addColumn('startedAt', 'double precision')
    .addColumn('seenAt', 'double precision')
    .addColumn('endedAt', 'double precision')
    .addColumn('error', 'text')
    .addColumn('progress', 'text')
    .addColumn('stopAsked', 'integer')
    .addColumn('whole', 'integer')
    .addColumn('report', 'text')
    .execute()
  await schema.createIndex('inspections_of').on('inspections').columns(['deployment', 'kind', 'id']).execute()
  await schema
    .createTable('history')
    .addColumn('deployment', 'text')
    .addColumn('stepMs', 'integer')
    .addColumn('at', 'double precision')
    .addColumn('frame', 'text')
    .addPrimaryKeyConstraint('history_key', ['deployment', 'stepMs', 'at'])
    .execute()
}
