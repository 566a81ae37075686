import type { SelectQueryBuilder, UpdateQueryBuilder, UpdateResult } from 'kysely'
import { inChunks } from '../storage/chunks.ts'
import { newId } from '../storage/ids.ts'
import type { Db, Tables } from '../storage/tables.ts'
import type { Message, Notice } from './notice.ts'
import type { Delivery } from './schemas.ts'

export interface Addressed extends Notice {
  channel: { id: string; name: string }
}

const MAX_WAITING = 10_000
const MAX_WAIT_MS = 86_400_000
const MAX_RECORDS = 200_000

/** Belongs in the transaction that changes the alerts, so that neither is stored without the other. */
export async function enqueue(db: Db, notices: Addressed[], now: number): Promise<void> {
  const rows = notices.map(({ channel, ...notice }) => ({
    id: newId(now),
    channelId: channel.id,
    channel: channel.name,
    alertId: notice.alert.id,
    incidentId: notice.alert.incidentId,
    event: notice.event,
    state: 'pending' as const,
    createdAt: now,
    attempts: 0,
    notice: JSON.stringify(notice),
  }))
  await inChunks(rows, (chunk) => db.insertInto('outbox').values(chunk).execute())
  for (const channelId of new Set(rows.map((row) => row.channelId)))
    await giveUp(db, `More than ${MAX_WAITING} notices were waiting.`)
      .where('channelId', '=', channelId)
      .where(
        'id',
        '<=',
        waiting(db, channelId).select('id').orderBy('id', 'desc').limit(1).offset(MAX_WAITING),
      )
      .execute()
}

/** The channel's oldest notices. Once they have been tried, the same ones come back until they are settled. */
export async function nextMessage(
  db: Db,
  channelId: string,
  most: number,
  now: number,
): Promise<(Pick<Message, 'id' | 'notices'> & { attempts: number }) | undefined> {
  await giveUp(db, 'Not delivered within a day.')
    .where('channelId', '=', channelId)
    .where('createdAt', '<', now - MAX_WAIT_MS)
    .execute()
  const oldest = await waiting(db, channelId)
    .select(['id', 'messageId', 'attempts', 'notice'])
    .orderBy('id')
    .limit(most)
    .execute()
  // A transaction that commits late can put an untried notice ahead of those that were tried.
  const first = oldest.find((row) => row.messageId) ?? oldest[0]
  if (!first) return undefined
  const rows = oldest.filter((row) => row.messageId === first.messageId)
  const [id, attempts] = [first.messageId ?? newId(now), first.attempts + 1]
  await db
    .updateTable('outbox')
    .set({ messageId: id, attempts })
    .where(
      'id',
      'in',
      rows.map((row) => row.id),
    )
    .execute()
  return { id, attempts, notices: rows.map((row) => ({ id: row.id, ...JSON.parse(row.notice) })) }
}

type Update = UpdateQueryBuilder<Tables, 'outbox', 'outbox', UpdateResult>

/** These three change notices that wait. The caller says which. */
export function giveUp(db: Db, error: string): Update {
  return changeWaiting(db).set({ state: 'failed', error, notice: '' })
}

export function markDelivered(db: Db, deliveredAt: number): Update {
  return changeWaiting(db).set({ state: 'delivered', deliveredAt, error: null, notice: '' })
}

export function changeWaiting(db: Db): Update {
  return db.updateTable('outbox').where('state', '=', 'pending')
}

export function deliveries(db: Db): SelectQueryBuilder<Tables, 'outbox', Delivery> {
  return db
    .selectFrom('outbox')
    .select(['id', 'channelId', 'channel', 'alertId', 'event', 'state'])
    .select(['createdAt', 'attempts', 'deliveredAt', 'error'])
}

export async function sweepOutbox(db: Db, before: number): Promise<void> {
  const lastKept = db.selectFrom('outbox').select('id').orderBy('id', 'desc').limit(1).offset(MAX_RECORDS)
  await db
    .deleteFrom('outbox')
    .where((eb) => eb('createdAt', '<', before).or(eb('id', '<', lastKept).and('state', '!=', 'pending')))
    .execute()
}

function waiting(db: Db, channelId: string): SelectQueryBuilder<Tables, 'outbox', object> {
  return db.selectFrom('outbox').where('state', '=', 'pending').where('channelId', '=', channelId)
}
