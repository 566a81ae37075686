import { type Dialect, Kysely, PostgresDialect } from 'kysely'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { migrate } from './migrate.ts'
import { sqlite } from './sqlite.ts'
import type { Db } from './tables.ts'

/** A folder for SQLite, or the URL of a PostgreSQL database. */
export type Storage = { data: string } | { database: string }

const POSTGRES_TIMEOUT_MS = 10_000

/** Opens the database and brings it to this release's format. */
export async function openDatabase(storage: Storage): Promise<Db> {
  let db: Db | undefined
  try {
    db = await connect(storage)
    await migrate(db)
    return db
  } catch (error) {
    await db?.destroy()
    const { message, code } = error as NodeJS.ErrnoException
    const [errorCode, where] =
      'data' in storage
        ? (['BAD_FILE', `in ${storage.data}`] as const)
        : (['CONNECT_FAILED', 'on PostgreSQL'] as const)
    throw new HeatsinkError(errorCode, `Cannot open the database ${where}: ${message || code}`)
  }
}

/** The database in whatever format it has. */
export async function connect(storage: Storage): Promise<Db> {
  return new Kysely({
    dialect: await ('data' in storage ? sqlite(storage.data) : postgres(storage.database)),
  })
}

async function postgres(url: string): Promise<Dialect> {
  if (!/^postgres(ql)?:\/\//i.test(url))
    throw new Error('give a URL such as postgres://user@host:5432/heatsink')
  const { default: pg } = await import('pg')
  const types = new pg.TypeOverrides()
  types.setTypeParser(pg.types.builtins.INT8, Number)
  const pool = new pg.Pool({
    connectionString: url,
    types,
    application_name: 'heatsink',
    connectionTimeoutMillis: POSTGRES_TIMEOUT_MS,
    query_timeout: 3 * POSTGRES_TIMEOUT_MS,
    keepAlive: true,
    // A server that freezes inside a transaction must not hold the others up.
    idle_in_transaction_session_timeout: POSTGRES_TIMEOUT_MS / 2,
  })
  // A lost connection fails its query, and the pool opens another.
  pool.on('error', noop).on('connect', (client) => client.on('error', noop))
  return new PostgresDialect({ pool })
}
