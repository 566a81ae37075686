import type { Kysely } from 'kysely'
import type { Role } from '../../access/schemas.ts'

export interface CoreTables {
  revisions: { topic: string; revision: number }
  servers: { id: string; address: string; startedAt: number; seenAt: number }
  tokens: { id: string; name: string; role: Role; hash: string; createdAt: number; createdBy: string }
  sessions: { hash: string; tokenHash: string; expiresAt: number }
  audit: {
    id: string
    at: number
    actor: string
    action: string
    summary: string
    deployment: string | null
    key: string | null
  }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('revisions')
    .addColumn('topic', 'text', (column) => column.primaryKey())
    .addColumn('revision', 'double precision')
    .execute()
  await schema
    .createTable('servers')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('address', 'text')
    .addColumn('startedAt', 'double precision')
    .addColumn('seenAt', 'double precision')
    .execute()
  await schema
    .createTable('tokens')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('name', 'text', (column) => column.unique())
    .addColumn('role', 'text')
    .addColumn('hash', 'text')
    .addColumn('createdAt', 'double precision')
    .addColumn('createdBy', 'text')
    .execute()
  await schema
    .createTable('sessions')
    .addColumn('hash', 'text', (column) => column.primaryKey())
    .addColumn('tokenHash', 'text')
    .addColumn('expiresAt', 'double precision')
    .execute()
  await schema
    .createTable('audit')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('at', 'double precision')
    .addColumn('actor', 'text')
    .addColumn('action', 'text')
    .addColumn('summary', 'text')
    .addColumn('deployment', 'text')
    .addColumn('key', 'text')
    .execute()
  await schema.createIndex('audit_at').on('audit').column('at').execute()
}
