import type { Db } from '../storage/tables.ts'
import type { NodeLoad } from './schemas.ts'

/** What the owner of a deployment leaves for the other servers. */
interface Readings {
  nodes: NodeLoad[]
  /** The globs that agents' own policies hide, and when an agent last had each. */
  hidden: [glob: string, seenAt: number][]
}

export async function writeReadings<Kind extends keyof Readings>(
  db: Db,
  kind: Kind,
  at: number,
  readings: [deployment: string, data: Readings[Kind]][],
): Promise<void> {
  if (readings.length === 0) return
  await db
    .insertInto('readings')
    .values(readings.map(([deployment, data]) => ({ deployment, kind, at, data: JSON.stringify(data) })))
    .onConflict((row) =>
      row
        .columns(['deployment', 'kind'])
        .doUpdateSet((eb) => ({ at: eb.ref('excluded.at'), data: eb.ref('excluded.data') })),
    )
    .execute()
}

/** Empty unless it was written after `since`. */
export async function readReading<Kind extends keyof Readings>(
  db: Db,
  kind: Kind,
  deployment: string,
  since = 0,
): Promise<Readings[Kind]> {
  const row = await db
    .selectFrom('readings')
    .select('data')
    .where('deployment', '=', deployment)
    .where('kind', '=', kind)
    .where('at', '>=', since)
    .executeTakeFirst()
  return JSON.parse(row?.data ?? '[]')
}
