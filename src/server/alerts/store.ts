import { hash } from 'node:crypto'
import type { Notice } from '../delivery/notice.ts'
import { ApiError } from '../http/errors.ts'
import { inChunks } from '../storage/chunks.ts'
import type { Db } from '../storage/tables.ts'
import { type Case, type Memory, newCase } from './case.ts'
import { idOf, type Subject } from './readings.ts'
import type { Alert } from './schemas.ts'

export function subjectHash(deployment: string, subject: Subject): string {
  return hash('sha256', JSON.stringify([deployment, idOf(subject)]), 'base64url')
}

export function keyHash(deployment: string, key: string): string {
  return subjectHash(deployment, { on: 'key', key, node: null, finding: null })
}

/** Of one deployment, or of all. */
export async function firingCases(db: Db, deployment?: string): Promise<(Case & { alert: Alert })[]> {
  const rows = await db
    .selectFrom('alerts')
    .select(['alert', 'memory'])
    .where('firing', 'is not', null)
    .where((eb) => eb.and({ deployment }))
    .execute()
  return rows.map((row) => {
    const alert: Alert = JSON.parse(row.alert)
    return { ...newCase(alert), ...(JSON.parse(row.memory) as Memory), alert }
  })
}

/** Each firing alert that the channel has heard of, as it heard of it. */
export async function stillFiring(db: Db, channelId: string): Promise<Notice[]> {
  return (await firingCases(db)).flatMap(({ alert, told }) =>
    told[channelId] ? { event: 'firing' as const, alert: { ...alert, ...told[channelId] } } : [],
  )
}

export async function saveCases(db: Db, cases: Case[]): Promise<void> {
  const rows = cases.flatMap(({ id: _, subject, reading: __, alert, ...memory }) => {
    if (!alert) return []
    const { id, deployment, resolvedAt, incidentId } = alert
    const hashed = subjectHash(deployment, subject)
    const stored = { alert: JSON.stringify(alert), memory: JSON.stringify(memory) }
    return {
      id,
      deployment,
      subject: hashed,
      firing: resolvedAt === null ? hashed : null,
      resolvedAt,
      incidentId,
      ...stored,
    }
  })
  await inChunks(rows, (chunk) =>
    db
      .insertInto('alerts')
      .values(chunk)
      .onConflict((row) =>
        row.column('id').doUpdateSet(({ ref }) => ({
          firing: ref('excluded.firing'),
          resolvedAt: ref('excluded.resolvedAt'),
          incidentId: ref('excluded.incidentId'),
          alert: ref('excluded.alert'),
          memory: ref('excluded.memory'),
        })),
      )
      .execute(),
  )
}

/** False if another server has written since `revision`. Until the transaction ends, no other can. */
export async function claimRevision(db: Db, deployment: string, revision: number): Promise<boolean> {
  const claimed = await db
    .insertInto('alertRevisions')
    .values({ deployment, revision: revision + 1 })
    .onConflict((row) =>
      row
        .column('deployment')
        .doUpdateSet({ revision: revision + 1 })
        .where('alertRevisions.revision', '=', revision),
    )
    .returning('revision')
    .executeTakeFirst()
  return claimed !== undefined
}

export async function findAlert(db: Db, id: string): Promise<Alert> {
  const row = await db.selectFrom('alerts').select('alert').where('id', '=', id).executeTakeFirst()
  if (!row) throw new ApiError('NOT_FOUND', 'No alert has this id.')
  return JSON.parse(row.alert)
}
