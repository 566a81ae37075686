import { closeSync, mkdirSync, openSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type QueryResult,
  SqliteAdapter,
  SqliteDialect,
  SqliteDriver,
} from 'kysely'
import type Libsql from 'libsql'

const LOCK_WAIT_MS = 5000
const RETRY_MS = 10

export async function sqlite(folder: string): Promise<Dialect> {
  const { default: Database } = await import('libsql')
  const file = join(folder, 'heatsink.db')
  // It holds Redis passwords and webhook secrets. SQLite gives its side files the same mode.
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  closeSync(openSync(file, 'a', 0o600))
  const database = new Database(file)
  database.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL`)
  // From here on the driver does the waiting, so that the process goes on serving meanwhile.
  database.exec('PRAGMA busy_timeout = 0')
  const dialect = new SqliteDialect({ database })
  dialect.createDriver = () => new LockingDriver(database)
  // SQLite can roll back a change of schema, so a server that is killed while migrating loses nothing.
  dialect.createAdapter = () =>
    Object.defineProperty(new SqliteAdapter(), 'supportsTransactionalDdl', { value: true })
  return dialect
}

/**
 * Takes the write lock before any statement that may write. libsql leaves a prepared statement unfinished if it
 * meets another process's lock, and until that is garbage-collected, later writes succeed but are not committed.
 */
class LockingDriver extends SqliteDriver {
  private readonly database: Libsql.Database

  constructor(database: Libsql.Database) {
    super({ database })
    this.database = database
  }

  override async acquireConnection(): Promise<DatabaseConnection> {
    const connection = await super.acquireConnection()
    return {
      executeQuery: (query) => this.execute(connection, query),
      streamQuery: (query, size) => connection.streamQuery(query, size),
    }
  }

  override async beginTransaction(): Promise<void> {
    const deadline = performance.now() + LOCK_WAIT_MS
    for (;;) {
      try {
        this.database.exec('BEGIN IMMEDIATE')
        return
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException
        if (!code?.startsWith('SQLITE_BUSY') || performance.now() > deadline) throw error
      }
      await sleep(RETRY_MS)
    }
  }

  private async execute<Row>(
    connection: DatabaseConnection,
    query: CompiledQuery,
  ): Promise<QueryResult<Row>> {
    const { database } = this
    if (database.inTransaction || query.query.kind === 'SelectQueryNode')
      return connection.executeQuery(query)
    await this.beginTransaction()
    try {
      const result = await connection.executeQuery<Row>(query)
      if (database.inTransaction) database.exec('COMMIT')
      return result
    } finally {
      if (database.inTransaction) database.exec('ROLLBACK')
    }
  }
}
