import { type Migration, Migrator } from 'kysely'
import { HeatsinkError } from '../../base/errors.ts'
import * as core from './migrations/001-core.ts'
import * as deployments from './migrations/002-deployments.ts'
import * as policy from './migrations/003-policy.ts'
import * as fleet from './migrations/004-fleet.ts'
import * as watch from './migrations/005-watch.ts'
import * as alerts from './migrations/006-alerts.ts'
import * as incidents from './migrations/007-incidents.ts'
import * as campaigns from './migrations/008-campaigns.ts'
import * as indexes from './migrations/009-indexes.ts'
import type { Db } from './tables.ts'

/** The last name is the version of the database's format. A released migration never changes: add another. */
export const MIGRATIONS: Record<string, Migration> = {
  '001-core': core,
  '002-deployments': deployments,
  '003-policy': policy,
  '004-fleet': fleet,
  '005-watch': watch,
  '006-alerts': alerts,
  '007-incidents': incidents,
  '008-campaigns': campaigns,
  '009-indexes': indexes,
}

export async function migrate(db: Db): Promise<void> {
  const migrator = new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } })
  const { error } = await migrator.migrateToLatest()
  if (!error) return
  const [, unknown] = /previously executed migration (\S+) is missing/.exec(String(error)) ?? []
  if (!unknown) throw error
  throw new HeatsinkError(
    'BAD_FILE',
    `a newer Heatsink wrote it (format ${unknown}); run that version or later`,
  )
}
