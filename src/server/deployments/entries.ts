import type { Db } from '../storage/tables.ts'
import type { Connection, Deployment, Schedule } from './schemas.ts'

/** A deployment as it is stored, secrets included. */
export interface Entry {
  name: string
  createdAt: number
  connection: Connection | null
  schedule: Schedule
  foundNodes: string[]
  agentNodes: string[]
}

const addressSets = new WeakMap<Entry, Set<string>>()

export function newEntry(name: string, createdAt: number): Entry {
  const { timeZone = 'UTC' } = new Intl.DateTimeFormat().resolvedOptions()
  const scanWindow = { from: '03:00', to: '05:00', timeZone: timeZone === 'Etc/Unknown' ? 'UTC' : timeZone }
  const schedule = { doctorEvery: '1m', scanWindow }
  return { name, createdAt, connection: null, schedule, foundNodes: [], agentNodes: [] }
}

/** Oldest first. */
export async function readEntries(db: Db): Promise<Map<string, Entry>> {
  const rows = await db.selectFrom('deployments').selectAll().orderBy('createdAt').orderBy('name').execute()
  const entries = rows.map(
    (row): Entry => ({
      ...row,
      connection: JSON.parse(row.connection ?? 'null'),
      schedule: JSON.parse(row.schedule),
      foundNodes: JSON.parse(row.foundNodes),
      agentNodes: JSON.parse(row.agentNodes),
    }),
  )
  return new Map(entries.map((entry) => [entry.name, entry]))
}

export async function saveEntry(db: Db, entry: Entry): Promise<void> {
  const row = {
    ...entry,
    connection: entry.connection && JSON.stringify(entry.connection),
    schedule: JSON.stringify(entry.schedule),
    foundNodes: JSON.stringify(entry.foundNodes),
    agentNodes: JSON.stringify(entry.agentNodes),
  }
  await db
    .insertInto('deployments')
    .values(row)
    .onConflict((conflict) => conflict.column('name').doUpdateSet(row))
    .execute()
}

export function describe({
  name,
  createdAt,
  connection,
  schedule,
  foundNodes,
  agentNodes,
}: Entry): Deployment {
  return {
    name,
    createdAt,
    url: connection?.url ?? null,
    username: connection?.username ?? null,
    hasPassword: Boolean(connection?.password || connection?.sentinelPassword),
    hasClientCertificate: Boolean(connection?.tlsKey),
    nodes: [...new Set([...foundNodes, ...agentNodes])],
    schedule,
  }
}

/** One form for the ways to write an address. */
export function canonical(address: string): string {
  if (address.startsWith('sentinel:')) return address
  return address
    .toLowerCase()
    .replace(/[[\]]/g, '')
    .replace(/^(localhost|::1)(?=:\d+$)/, '127.0.0.1')
}

export function unknownTo(entry: Entry, nodes: string[]): string[] {
  const known = addressSets.get(entry) ?? new Set([...entry.foundNodes, ...entry.agentNodes].map(canonical))
  addressSets.set(entry, known)
  return nodes.filter((node) => !known.has(canonical(node)))
}

/** The deployments that have one of the nodes, oldest first. */
export function sharing(entries: Map<string, Entry>, nodes: string[]): Entry[] {
  return [...entries.values()].filter((entry) => unknownTo(entry, nodes).length < nodes.length)
}
