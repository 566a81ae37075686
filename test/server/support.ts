import { pino } from 'pino'
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest'
import { type ServerOptions, startServer } from '../../src/server/server.ts'
import type { Storage } from '../../src/server/storage/open.ts'
import { manualClock, seededRandom } from '../support/clock.ts'
import { tempFolder } from '../support/folders.ts'
import { hasPostgres, startPostgres } from '../support/postgres.ts'

export const TOKEN = 'an-admin-token-for-tests'

/** Declares the same tests for SQLite and for PostgreSQL. `storage()` gives an empty database. */
export function onEachDatabase(tests: (storage: () => Promise<Storage>, kind: string) => void) {
  describe('on SQLite', () => tests(async () => ({ data: tempFolder() }), 'sqlite'))
  describe.runIf(hasPostgres)('on PostgreSQL', () => {
    let postgres: Awaited<ReturnType<typeof startPostgres>>
    beforeAll(async () => {
      postgres = await startPostgres()
    })
    afterAll(() => postgres?.stop())
    tests(async () => ({ database: await postgres.database() }), 'postgres')
  })
}

/** Calls the API at `url`. `ok` gives the body, and fails the test unless the call succeeded. */
export function apiAt(url: string, token: string | null = TOKEN) {
  const call = async (method: string, path: string, body?: unknown, headers: Record<string, string> = {}) => {
    const response = await fetch(url + path, {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        'content-type': 'application/json',
        ...headers,
      },
      body: body === undefined ? undefined : JSON.stringify(body),
    })
    const isJson = response.headers.get('content-type')?.includes('json')
    const answer: any = isJson ? await response.json() : await response.text()
    return { status: response.status, headers: response.headers, body: answer }
  }
  const ok = async (method: string, path: string, body?: unknown) => {
    const answer = await call(method, path, body)
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300)
    return answer.body
  }
  return { call, ok, get: (path: string) => ok('GET', path) }
}

/** A server that lasts for one test. Each answer is checked against its schema, and a logged error fails the test. */
export async function serve(options: Partial<ServerOptions> & { mayLogErrors?: boolean } = {}) {
  const errors: string[] = []
  const server = await startServer({
    listen: { host: '127.0.0.1', port: 0 },
    adminToken: TOKEN,
    random: seededRandom(),
    log: pino({ level: 'error' }, { write: (line) => errors.push(line) }),
    ...options,
    storage: options.storage ?? { data: tempFolder() },
  })
  for (const route of server.core.api.routes as any[]) {
    const { handle, result } = route
    route.handle = async (call: unknown) => {
      const answer = await handle(call)
      result?.parse(answer)
      return answer
    }
  }
  let stopping: Promise<void> | undefined
  const stop = () => (stopping ??= server.stop())
  onTestFinished(async () => {
    await stop()
    if (!options.mayLogErrors) expect(errors).toEqual([])
  })
  return { ...server, ...apiAt(server.url), errors, stop }
}

/** A wall clock for `serve`. `pass` moves it in steps, and lets the servers' jobs finish after each. */
export function serverTime(start = Date.UTC(2027, 0, 1)) {
  const clock = manualClock(start)
  const pass = async (ms: number, servers: { core: { jobs: { idle(): Promise<void> } } }[], step = 1000) => {
    for (let left = ms; left > 0; left -= step) {
      clock.advance(Math.min(step, left))
      for (const { core } of servers) await core.jobs.idle()
    }
  }
  return { clock, pass }
}
