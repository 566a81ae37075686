import { inChunks } from '../storage/chunks.ts'
import type { Db } from '../storage/tables.ts'
import { type IncidentRecord, wordsOf } from './record.ts'
import { type TimelineEntry, timelineEntry } from './schemas.ts'

/** A change shortly before may be the cause. */
const LEAD_MS = 900_000
const MAX_CHANGES = 200
const MAX_MESSAGES = 200

export async function addEntries(db: Db, incidentId: string, entries: TimelineEntry[]): Promise<void> {
  const rows = entries.map((entry) => ({
    ...entry,
    incidentId,
    words: wordsOf(`${entry.actor ?? ''} ${entry.text}`),
  }))
  await inChunks(rows, (chunk) =>
    db
      .insertInto('timeline')
      .values(chunk)
      .onConflict((row) => row.doNothing())
      .execute(),
  )
}

/** What the audit log and the outbox say. It is copied when the incident closes, since those expire. */
export async function borrowedEntries(db: Db, record: IncidentRecord): Promise<TimelineEntry[]> {
  return [...(await changes(db, record)), ...(await messages(db, record))]
}

export async function timelineOf(db: Db, record: IncidentRecord): Promise<TimelineEntry[]> {
  const own = await db
    .selectFrom('timeline')
    .select(['id', 'at', 'kind', 'actor', 'text'])
    .where('incidentId', '=', record.id)
    .execute()
  const entries = new Map([...own, ...(await borrowedEntries(db, record))].map((entry) => [entry.id, entry]))
  const order = ({ kind }: TimelineEntry): number => timelineEntry.shape.kind.options.indexOf(kind)
  return [...entries.values()].sort((a, b) => a.at - b.at || order(a) - order(b) || (a.id < b.id ? -1 : 1))
}

async function changes(
  db: Db,
  { deployment, startedAt, closedAt }: IncidentRecord,
): Promise<TimelineEntry[]> {
  const rows = await db
    .selectFrom('audit')
    .select(['id', 'at', 'actor', 'summary'])
    .where('at', '>=', startedAt - LEAD_MS)
    .where('at', '<=', closedAt ?? Number.MAX_SAFE_INTEGER)
    .where((eb) => eb('deployment', 'is', null).or('deployment', '=', deployment))
    .where('action', 'not like', 'token.%')
    .where('action', 'not like', 'incident.%')
    .where('action', 'not like', 'policy-template.%')
    .orderBy('id', 'desc')
    .limit(MAX_CHANGES)
    .execute()
  return rows.map(({ summary, ...row }) => ({ ...row, kind: 'changed', text: summary }))
}

async function messages(db: Db, { id }: IncidentRecord): Promise<TimelineEntry[]> {
  const message = ['messageId', 'channel', 'deliveredAt', 'error'] as const
  const rows = await db
    .selectFrom('outbox')
    .select(message)
    .select(({ fn }) => [fn.countAll<number>().as('count'), fn.min<number>('createdAt').as('createdAt')])
    .where('incidentId', '=', id)
    .where('messageId', 'is not', null)
    .where('event', 'in', ['firing', 'escalated'])
    .where((eb) => eb('deliveredAt', 'is not', null).or('error', 'is not', null))
    .groupBy(message)
    .orderBy('messageId')
    .limit(MAX_MESSAGES)
    .execute()
  return rows.map(({ messageId, channel, deliveredAt, error, count, createdAt }) => ({
    id: messageId as string,
    at: deliveredAt ?? createdAt,
    kind: 'alerted',
    actor: null,
    text:
      deliveredAt === null
        ? `Not delivered to ${channel}. ${error}`
        : `Told ${channel} of ${count === 1 ? '1 alert' : `${count} alerts`}.`,
  }))
}
