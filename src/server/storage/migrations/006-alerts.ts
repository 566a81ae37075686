import type { Kysely } from 'kysely'
import type { Silence } from '../../alerts/schemas.ts'
import type { Delivery } from '../../delivery/schemas.ts'

export interface AlertTables {
  /** `settings` is JSON. Without a row, the defaults apply. */
  alertSettings: { version: number; settings: string }
  /** Counts the writes to a deployment's alerts and incidents, so that a server notices another's. */
  alertRevisions: { deployment: string; revision: number }
  alerts: {
    id: string
    deployment: string
    /** A hash, since a key's name may hold what a database cannot. */
    subject: string
    /** The subject until the alert ends, and then null. It is unique. */
    firing: string | null
    resolvedAt: number | null
    incidentId: string | null
    /** JSON of the `Alert`. */
    alert: string
    /** JSON of what another server needs to carry on. */
    memory: string
  }
  silences: Silence & { subject: string | null }
  channels: {
    id: string
    /** JSON, with the URL and the secret. */
    settings: string
    /** The server that is sending, and since when. */
    sender: string | null
    sendingAt: number | null
    failures: number
    nextAt: number
    deliveredAt: number | null
    error: string | null
  }
  outbox: Delivery & {
    incidentId: string | null
    /** Set at the first attempt, so that a retry is the same message. */
    messageId: string | null
    /** JSON of the `Notice`. */
    notice: string
  }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('alertSettings')
    .addColumn('version', 'integer', (column) => column.primaryKey())
    .addColumn('settings', 'text')
    .execute()
  await schema
    .createTable('alertRevisions')
    .addColumn('deployment', 'text', (column) => column.primaryKey())
    .addColumn('revision', 'double precision')
    .execute()
  await schema
    .createTable('alerts')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('subject', 'text')
    .addColumn('firing', 'text', (column) => column.unique())
    .addColumn('resolvedAt', 'double precision')
    .addColumn('incidentId', 'text')
    .addColumn('alert', 'text')
    .addColumn('memory', 'text')
    .execute()
  await schema.createIndex('alerts_subject').on('alerts').column('subject').execute()
  await schema.createIndex('alerts_incident').on('alerts').column('incidentId').execute()
  await schema
    .createTable('silences')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('alertId', 'text')
    .addColumn('subject', 'text')
    .addColumn('deployment', 'text')
    .addColumn('match', 'text')
    .addColumn('about', 'text')
    .addColumn('from', 'double precision')
    .addColumn('until', 'double precision')
    .addColumn('reason', 'text')
    .addColumn('createdBy', 'text')
    .execute()
  await schema
    .createTable('channels')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('settings', 'text')
    .addColumn('sender', 'text')
    .addColumn('sendingAt', 'double precision')
    .addColumn('failures', 'integer')
    .addColumn('nextAt', 'double precision')
    .addColumn('deliveredAt', 'double precision')
    .addColumn('error', 'text')
    .execute()
  await schema
    .createTable('outbox')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('channelId', 'text')
    .addColumn('channel', 'text')
    .addColumn('alertId', 'text')
    .addColumn('incidentId', 'text')
    .addColumn('event', 'text')
    .addColumn('state', 'text')
    .addColumn('createdAt', 'double precision')
    .addColumn('attempts', 'integer')
    .addColumn('deliveredAt', 'double precision')
    .addColumn('error', 'text')
    .addColumn('messageId', 'text')
    .addColumn('notice', 'text')
    .execute()
  await schema.createIndex('outbox_queue').on('outbox').columns(['state', 'channelId', 'id']).execute()
  await schema.createIndex('outbox_alert').on('outbox').column('alertId').execute()
  await schema.createIndex('outbox_incident').on('outbox').column('incidentId').execute()
}
