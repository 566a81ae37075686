import { serialize } from 'cookie'
import type { FastifyReply } from 'fastify'
import * as z from 'zod'
import type { Core } from '../core.ts'
import { hashOf, newSecret, SESSION_COOKIE, SESSION_MS, sessionOf } from './access.ts'
import { session } from './schemas.ts'

const MAX_SESSIONS_PER_TOKEN = 200

/** The console trades a token for a cookie that its scripts cannot read. */
export function serveSessions({ api, db, access, clock, retention, publicUrl }: Core): void {
  const setCookie = (reply: FastifyReply, value: string, ms: number): void => {
    const secure = (reply.request.headers.origin ?? publicUrl()).startsWith('https:')
    const options = { httpOnly: true, sameSite: 'strict', path: '/api', secure, maxAge: ms / 1000 } as const
    reply.header('set-cookie', serialize(SESSION_COOKIE, value, options))
  }
  retention.add(() => db.deleteFrom('sessions').where('expiresAt', '<', clock.now()).execute())

  api.route({
    method: 'POST',
    path: '/api/session',
    summary: 'Sign in to the console',
    role: 'anyone',
    body: z.strictObject({ token: z.string().trim() }),
    result: session,
    async handle({ body, reply }) {
      const { name, role, tokenHash } = access.holderOf(body.token, 'viewer')
      const secret = newSecret()
      const own = db.selectFrom('sessions').select('hash').where('tokenHash', '=', tokenHash)
      const newest = own.orderBy('expiresAt', 'desc').limit(MAX_SESSIONS_PER_TOKEN - 1)
      await db
        .deleteFrom('sessions')
        .where('tokenHash', '=', tokenHash)
        .where('hash', 'not in', newest)
        .execute()
      await db
        .insertInto('sessions')
        .values({ hash: hashOf(secret), tokenHash, expiresAt: clock.now() + SESSION_MS })
        .execute()
      setCookie(reply, secret, SESSION_MS)
      return { name, role }
    },
  })
  api.route({
    method: 'GET',
    path: '/api/session',
    summary: 'Who the caller is',
    role: 'viewer',
    result: session,
    handle: ({ actor: { name, role } }) => ({ name, role }),
  })
  api.route({
    method: 'DELETE',
    path: '/api/session',
    summary: 'Sign out of the console',
    role: 'viewer',
    async handle({ request, reply }) {
      await db
        .deleteFrom('sessions')
        .where('hash', '=', hashOf(sessionOf(request.raw) ?? ''))
        .execute()
      setCookie(reply, '', 0)
    },
  })
}
