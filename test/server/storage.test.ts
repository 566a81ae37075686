import { setImmediate } from 'node:timers/promises'
import { Migrator, sql } from 'kysely'
import { expect, it, onTestFinished } from 'vitest'
import { MIGRATIONS } from '../../src/server/storage/migrate.ts'
import { connect, openDatabase, type Storage } from '../../src/server/storage/open.ts'
import type { Db } from '../../src/server/storage/tables.ts'
import { KINDS, killWhileWriting } from '../support/crashes.ts'
import { tempFolder } from '../support/folders.ts'
import { FROM_SOURCE } from '../support/served.ts'
import { onEachDatabase, serve } from './support.ts'

const migrator = (db: Db, migrations = MIGRATIONS) =>
  new Migrator({ db, provider: { getMigrations: async () => migrations } })

async function unmigrated(storage: Storage) {
  const db = await connect(storage)
  onTestFinished(() => db.destroy())
  return db
}

async function contentsOf(db: Db) {
  const tables = await db.introspection.getTables()
  const rowsOf = async (name: string) => (await sql`select * from ${sql.table(name)}`.execute(db)).rows
  return Object.fromEntries(
    await Promise.all(tables.map(async ({ name, columns }) => [name, { columns, rows: await rowsOf(name) }])),
  )
}

async function addRowToEachTable(db: Db) {
  for (const { name, columns } of await db.introspection.getTables()) {
    const names = columns.map((column) => sql.ref(column.name))
    const values = columns.map(({ name, dataType }, at) => (/text/i.test(dataType) ? `${name} é` : at))
    await sql`insert into ${sql.table(name)} (${sql.join(names)}) values (${sql.join(values)})`.execute(db)
  }
}

onEachDatabase((storage) => {
  it('loses nothing that it has acknowledged when it is killed', { timeout: 120_000 }, async () => {
    const { acknowledged, lost, incidents } = await killWhileWriting(FROM_SOURCE, await storage(), 2)
    expect(lost).toEqual([])
    expect(KINDS.filter((kind) => acknowledged[kind] === 0)).toEqual([])
    expect(incidents).toBe(2)
  })

  it.each(Object.keys(MIGRATIONS).slice(0, -1))('opens a database of format %s whole', async (format) => {
    const [old, fresh] = [await storage(), await storage()]
    const db = await unmigrated(old)
    expect((await migrator(db).migrateTo(format)).error).toBeUndefined()
    await addRowToEachTable(db)
    const before = await contentsOf(db)
    for (const each of [old, fresh]) await (await openDatabase(each)).destroy()
    expect(await contentsOf(await unmigrated(old))).toEqual({
      ...(await contentsOf(await unmigrated(fresh))),
      ...before,
    })
  })

  it('refuses the database of a newer release, and leaves it unchanged', async () => {
    const newer = await storage()
    const db = await unmigrated(newer)
    const up = ({ schema }: Db) => schema.createTable('later').addColumn('id', 'text').execute()
    await migrator(db, { ...MIGRATIONS, '999-later': { up } }).migrateToLatest()
    await addRowToEachTable(db)
    const before = await contentsOf(db)
    await expect(serve({ storage: newer })).rejects.toThrow('a newer Heatsink wrote it (format 999-later)')
    expect(await contentsOf(db)).toEqual(before)
    expect((await migrator(db, { ...MIGRATIONS, '999-later': { up } }).migrateToLatest()).results).toEqual([])
  })
})

it('commits what it writes after SQLite was locked for too long, and waits out a short lock', async () => {
  const storage = { data: tempFolder() }
  await (await openDatabase(storage)).destroy()
  const [db, other] = [await unmigrated(storage), await unmigrated(storage)]
  const write = (topic: string) => db.insertInto('revisions').values({ topic, revision: 1 }).execute()
  let waiting: Promise<unknown> | undefined
  await other.transaction().execute(async (holder) => {
    await holder.deleteFrom('revisions').execute()
    await expect(write('refused')).rejects.toThrow('database is locked')
    waiting = write('waited')
    await setImmediate()
  })
  await waiting
  await expect(write('waited')).rejects.toThrow('UNIQUE')
  await write('later')
  const topics = await other.selectFrom('revisions').select('topic').orderBy('topic').execute()
  expect(topics).toEqual([{ topic: 'later' }, { topic: 'waited' }])
})
