import * as z from 'zod'
import type { Core } from '../core.ts'
import { ApiError } from './errors.ts'
import { time } from './fields.ts'

const status = z.object({
  version: z.string(),
  now: time,
  servers: z.array(
    z.object({ id: z.string(), address: z.string(), startedAt: time, answering: z.boolean() }),
  ),
})
export type Status = z.output<typeof status>

export function serveStatus({ api, peers, clock }: Core, version: string): void {
  const probe = { method: 'GET', role: 'anyone', result: z.string(), contentType: 'text/plain' } as const
  api.route({ ...probe, path: '/health', summary: 'Whether the process is up', handle: () => 'ok\n' })
  api.route({
    ...probe,
    path: '/ready',
    summary: 'Whether the database answers too',
    handle() {
      if (peers.healthy) return 'ok\n'
      throw new ApiError('UNAVAILABLE', 'The database does not answer.')
    },
  })
  api.route({
    method: 'GET',
    path: '/api/status',
    summary: 'The version, and the servers that share the database',
    role: 'viewer',
    result: status,
    handle: () => ({
      version,
      now: clock.now(),
      servers: peers.live.map(({ id, address, startedAt }) => ({
        id,
        address,
        startedAt,
        answering: id === peers.id,
      })),
    }),
  })
}
