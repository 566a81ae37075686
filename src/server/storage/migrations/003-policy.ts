import type { Kysely } from 'kysely'

export interface PolicyTables {
  policies: { version: number; text: string; author: string; message: string; at: number }
  /** `content` is JSON: the rules, and the keys to warm. */
  overlays: {
    id: string
    source: 'campaign' | 'action' | 'drill'
    label: string
    deployment: string
    service: string | null
    content: string
    startsAt: number
    until: number
  }
  /** `content` is JSON: the action as it was taken. */
  actions: {
    id: string
    deployment: string
    key: string | null
    content: string
    until: number
    undoneAt: number | null
    undoneBy: string | null
  }
  policyTemplates: {
    id: string
    name: string
    description: string
    text: string
    createdAt: number
    createdBy: string
  }
}

export async function up({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('policies')
    .addColumn('version', 'integer', (column) => column.primaryKey())
    .addColumn('text', 'text')
    .addColumn('author', 'text')
    .addColumn('message', 'text')
    .addColumn('at', 'double precision')
    .execute()
  await schema
    .createTable('overlays')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('source', 'text')
    .addColumn('label', 'text')
    .addColumn('deployment', 'text')
    .addColumn('service', 'text')
    .addColumn('content', 'text')
    .addColumn('startsAt', 'double precision')
    .addColumn('until', 'double precision')
    .execute()
  await schema
    .createTable('actions')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('deployment', 'text')
    .addColumn('key', 'text')
    .addColumn('content', 'text')
    .addColumn('until', 'double precision')
    .addColumn('undoneAt', 'double precision')
    .addColumn('undoneBy', 'text')
    .execute()
  await schema
    .createTable('policyTemplates')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('name', 'text')
    .addColumn('description', 'text')
    .addColumn('text', 'text')
    .addColumn('createdAt', 'double precision')
    .addColumn('createdBy', 'text')
    .execute()
}
