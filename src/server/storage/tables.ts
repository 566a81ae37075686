import type { Kysely } from 'kysely'
import type { CoreTables } from './migrations/001-core.ts'
import type { DeploymentTables } from './migrations/002-deployments.ts'
import type { PolicyTables } from './migrations/003-policy.ts'
import type { FleetTables } from './migrations/004-fleet.ts'
import type { WatchTables } from './migrations/005-watch.ts'
import type { AlertTables } from './migrations/006-alerts.ts'
import type { IncidentTables } from './migrations/007-incidents.ts'
import type { CampaignTables } from './migrations/008-campaigns.ts'

/**
 * One query layer serves SQLite and PostgreSQL, so columns keep to what both read alike: `text` for ids and
 * JSON, `double precision` for Unix milliseconds and rates, and `integer` for counts and flags.
 */
export type Tables = CoreTables &
  DeploymentTables &
  WatchTables &
  PolicyTables &
  FleetTables &
  AlertTables &
  IncidentTables &
  CampaignTables

/** The database, or a transaction on it. SQLite has one connection: inside a transaction, use only that. */
export type Db = Kysely<Tables>
