import type { Logger } from 'pino'
import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import type { Access } from './access/access.ts'
import type { Api } from './http/api.ts'
import type { Jobs } from './jobs.ts'
import type { Peers } from './peers.ts'
import type { Changes } from './storage/changes.ts'
import type { Retention } from './storage/retention.ts'
import type { Db } from './storage/tables.ts'

/** What every part of the server is given. */
export interface Core {
  readonly db: Db
  /** Unix milliseconds. */
  readonly clock: Clock
  readonly random: Random
  readonly log: Logger
  readonly jobs: Jobs
  readonly changes: Changes
  readonly peers: Peers
  readonly retention: Retention
  readonly access: Access
  readonly api: Api
  /** Where people open the console, for links in alerts. */
  publicUrl(): string
}
