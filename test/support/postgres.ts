import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import pg from 'pg'
import { freePort } from '../../src/demo/servers/ports.ts'

const DEBIAN = '/usr/lib/postgresql'
const folders = [
  ...(process.env.PATH ?? '').split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []),
]
const programs = folders.find((folder) =>
  ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))),
)

/** CI requires it. Elsewhere its tests are skipped when it is not installed. */
export const hasPostgres = programs !== undefined || process.env.HEATSINK_REQUIRE_CLIENTS === '1'

/** PostgreSQL refuses to run as root. */
function owner() {
  if (process.getuid?.() !== 0) return undefined
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
  return { uid: id('-u'), gid: id('-g') }
}

/** A private PostgreSQL on a free loopback port. */
export async function startPostgres() {
  if (!programs) throw new Error('PostgreSQL is not installed: initdb and postgres are not on PATH')
  const folder = mkdtempSync(join(tmpdir(), 'heatsink-postgres-'))
  const user = owner()
  if (user) chownSync(folder, user.uid, user.gid)
  const options = { ...user, cwd: folder, stdio: 'ignore' } as const
  const init = ['-D', folder, '-U', 'heatsink', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync']
  await once(spawn(join(programs, 'initdb'), init, options), 'close')
  const port = await freePort()
  const args = ['-D', folder, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F']
  const child = spawn(join(programs, 'postgres'), args, options)
  const closed = once(child, 'close')
  const urlOf = (name: string) => `postgres://heatsink@127.0.0.1:${port}/${name}`
  const query = async (sql: string) => {
    const client = new pg.Client(urlOf('postgres'))
    await client.connect()
    return client.query(sql).finally(() => client.end())
  }
  while (!(await query('SELECT 1').catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`PostgreSQL exited with ${child.exitCode}`)
    await new Promise((resolve) => setTimeout(resolve, 50))
  }
  let made = 0
  return {
    query,
    /** The URL of a new, empty database. */
    async database() {
      const name = `test${made++}`
      await query(`CREATE DATABASE ${name}`)
      return urlOf(name)
    },
    async stop() {
      child.kill('SIGQUIT')
      await closed
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
