import { onTestFinished } from 'vitest'
import { serve, serverTime } from '../support.ts'

export const UNSCHEDULED = { doctorEvery: null, scanWindow: null }

/** Stops a Redis, a cluster or a Sentinel group when the test ends. */
export async function forThisTest<T extends { stop(): Promise<unknown> }>(starting: Promise<T>) {
  const started = await starting
  onTestFinished(async () => void (await started.stop()))
  return started
}

/** A server whose clock moves only in `pass`. */
export async function watching(options: Parameters<typeof serve>[0] = {}, time = serverTime()) {
  const server = await serve({ clock: time.clock, ...options })
  return {
    ...server,
    time,
    pass: (ms: number, step?: number) => time.pass(ms, [server], step),
    async register(connection: object, schedule: object = UNSCHEDULED, name = 'shop') {
      const deployment = await server.ok('POST', '/api/deployments', { name, connection, schedule })
      await server.core.jobs.idle()
      return deployment
    },
    async scan(body: object = {}) {
      const { id } = await server.ok('POST', '/api/scans', body)
      await server.core.jobs.idle()
      return server.get(`/api/scans/${id}`)
    },
  }
}

export const addressOf = ({ host, port }: { host: string; port: number }) => `${host}:${port}`
