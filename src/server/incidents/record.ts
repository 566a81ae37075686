import { sql } from 'kysely'
import type { Alert } from '../alerts/schemas.ts'
import { clipped, subjectOf } from '../alerts/words.ts'
import { ApiError } from '../http/errors.ts'
import type { Db, Tables } from '../storage/tables.ts'
import type { Lesson } from './rules.ts'
import { type Figures, type IncidentSummary, incidentSummary, type OnsetEvidence } from './schemas.ts'

/** An incident as it is stored. It has its own copy of its alerts, which it outlasts. */
export interface IncidentRecord extends IncidentSummary {
  before: Figures | null
  peak: Figures
  after: Figures | null
  alerts: Alert[]
  lessons: Lesson[]
  /** The subjects of its alerts, for searching. */
  names: string[]
  /** How many entries the server has added to its timeline. */
  entries: number
  lastJoinedAt: number
  closedAt: number | null
}

export interface Search {
  q?: string
  state?: IncidentSummary['state']
  deployment?: string
  limit: number
  before?: string
}

const MAX_INCIDENTS = 10_000

/** Folded here, since the two databases differ on the case of anything but ASCII. */
export function wordsOf(text: string): string {
  return text.replaceAll('\0', '\\x00').toWellFormed().toUpperCase().toLowerCase().replaceAll('ς', 'σ')
}

export function titleOf(first: Alert, subjects: number): string {
  const what = clipped(subjectOf(first), 120)
  const title =
    first.on === 'key'
      ? `Hot key ${what}`
      : first.on === 'node'
        ? `${first.conditions[0]}: ${first.node}`
        : what
  return subjects > 1 ? `${title} and ${subjects - 1} more` : title
}

export async function saveRecord(db: Db, record: IncidentRecord): Promise<void> {
  const { id, deployment, state, title, severity, drill, names, alerts } = record
  const conditions = new Set(alerts.flatMap((alert) => [...alert.conditions, alert.node ?? '']))
  const words = wordsOf(
    [title, deployment, severity, drill ? 'drill' : '', ...names, ...conditions].join('\n'),
  )
  const summary = JSON.stringify(incidentSummary.parse(record))
  const changing = { state, summary, record: JSON.stringify(record), words }
  await db
    .insertInto('incidents')
    .values({ id, deployment, ...changing })
    .onConflict((row) => row.column('id').doUpdateSet(changing))
    .execute()
}

export async function findRecord(
  db: Db,
  id: string,
): Promise<IncidentRecord & { evidence: OnsetEvidence | null }> {
  const row = await db
    .selectFrom('incidents')
    .select(['record', 'evidence'])
    .where('id', '=', id)
    .executeTakeFirst()
  if (!row) throw new ApiError('NOT_FOUND', 'No incident has this id.')
  return { ...JSON.parse(row.record), evidence: JSON.parse(row.evidence ?? 'null') }
}

/** Each word of `q` must be in the incident or in its timeline. */
export async function searchRecords(
  db: Db,
  { q = '', limit, before, ...equal }: Search,
): Promise<IncidentSummary[]> {
  let page = db
    .selectFrom('incidents')
    .select('summary')
    .where((eb) => eb.and(equal))
  if (before) page = page.where('id', '<', before)
  for (const word of new Set(wordsOf(q).match(/\S+/g))) {
    const pattern = `%${word.replace(/[!%_]/g, '!$&')}%`
    const has = (table: keyof Tables) => sql<boolean>`${sql.ref(`${table}.words`)} like ${pattern} escape '!'`
    const inTimeline = db.selectFrom('timeline').select('incidentId').where(has('timeline'))
    page = page.where((eb) => eb.or([has('incidents'), eb('id', 'in', inTimeline)]))
  }
  const rows = await page.orderBy('id', 'desc').limit(limit).execute()
  return rows.map((row) => JSON.parse(row.summary))
}

/** Incidents do not expire. Only the oldest beyond a great many are deleted. */
export async function sweepRecords(db: Db): Promise<void> {
  const lastKept = db
    .selectFrom('incidents')
    .select('id')
    .orderBy('id', 'desc')
    .limit(1)
    .offset(MAX_INCIDENTS - 1)
  await db.deleteFrom('incidents').where('state', '=', 'closed').where('id', '<', lastKept).execute()
  await db
    .deleteFrom('timeline')
    .where('incidentId', 'not in', db.selectFrom('incidents').select('id'))
    .execute()
}
