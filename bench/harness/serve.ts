import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Storage } from '../../src/server/storage/open.ts'
import { startPostgres } from '../../test/support/postgres.ts'
import { type Program, type ServerProcess, startServerProcess } from '../../test/support/served.ts'
import { withPeak } from './peak.ts'

/** The server tells its usage when asked, and ends with the benchmark. */
const PRELUDE = withPeak(`
  process.on('message', () => process.send({ ...process.resourceUsage(), maxRSS: peak() }))
  process.on('disconnect', () => process.exit())`)

export const BUILT: Program = {
  file: new URL('../../dist/cli/main.mjs', import.meta.url),
  execArgv: ['--import', PRELUDE],
}

export type Database = 'SQLite' | 'PostgreSQL'

export interface Served extends ServerProcess {
  /** Of all its threads, since it started. */
  usage(): Promise<{ cpuMs: number; peakBytes: number }>
}

/** Runs `task` with an empty database. */
export async function withStorage<T>(kind: Database, task: (storage: Storage) => Promise<T>): Promise<T> {
  if (kind === 'SQLite') {
    const data = mkdtempSync(join(tmpdir(), 'heatsink-bench-'))
    return task({ data }).finally(() => rmSync(data, { recursive: true, force: true }))
  }
  const postgres = await startPostgres()
  process.on('exit', postgres.stop)
  try {
    return await task({ database: await postgres.database() })
  } finally {
    process.off('exit', postgres.stop)
    await postgres.stop()
  }
}

/** Runs `task` against the built `heatsink serve`, in a process of its own. By default its database is empty. */
export async function withServer<T>(task: (server: Served) => Promise<T>, storage?: Storage): Promise<T> {
  if (!storage) return withStorage('SQLite', (empty) => withServer(task, empty))
  const server = await startServerProcess(BUILT, storage)
  const usage = async () => {
    server.child.send('usage')
    const [used] = (await once(server.child, 'message')) as [NodeJS.ResourceUsage]
    return { cpuMs: (used.userCPUTime + used.systemCPUTime) / 1000, peakBytes: used.maxRSS * 1024 }
  }
  return task({ ...server, usage }).finally(server.kill)
}

export async function timed(task: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now()
  await task()
  return performance.now() - startedAt
}
