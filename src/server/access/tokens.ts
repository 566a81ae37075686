import * as z from 'zod'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { byId } from '../http/fields.ts'
import { newId } from '../storage/ids.ts'
import type { Db } from '../storage/tables.ts'
import { hashOf, newSecret } from './access.ts'
import { type CreatedToken, createdToken, newToken, type Role, SERVER, token } from './schemas.ts'

const MAX_TOKENS = 1000
/** These would pass for the environment's token, or for the server, in the audit log. */
const RESERVED = ['admin', SERVER.name]

async function insert(
  db: Db,
  name: string,
  role: Role,
  createdBy: string,
  createdAt: number,
): Promise<CreatedToken> {
  const secret = newSecret()
  const row = { id: newId(createdAt), name, role, createdAt, createdBy }
  await db
    .insertInto('tokens')
    .values({ ...row, hash: hashOf(secret) })
    .execute()
  return { ...row, token: secret }
}

/** Makes an admin token unless there is one. Only its hash is kept. */
export async function generateAdminToken({ changes, clock }: Core): Promise<string | undefined> {
  const made = await changes.commit({
    topic: 'tokens',
    actor: SERVER,
    async write(db) {
      const existing = await db
        .selectFrom('tokens')
        .select('id')
        .where('role', '=', 'admin')
        .executeTakeFirst()
      return existing ? undefined : insert(db, 'admin', 'admin', SERVER.name, clock.now())
    },
    audit: (made) => made && { action: 'token.create', summary: 'generated the admin token' },
  })
  return made?.token
}

export function serveTokens({ api, db, changes, clock }: Core): void {
  api.route({
    method: 'GET',
    path: '/api/tokens',
    summary: 'The stored tokens, without their secrets',
    role: 'admin',
    result: z.array(token),
    handle: () =>
      db
        .selectFrom('tokens')
        .select(['id', 'name', 'role', 'createdAt', 'createdBy'])
        .orderBy('id')
        .execute(),
  })
  api.route({
    method: 'POST',
    path: '/api/tokens',
    summary: 'Make a token. Its name is the author of what it changes',
    role: 'admin',
    body: newToken,
    result: createdToken,
    handle: ({ body: { name, role }, actor }) =>
      changes.commit({
        topic: 'tokens',
        actor,
        async write(db) {
          const taken = await db.selectFrom('tokens').select('name').execute()
          if (
            [...RESERVED, ...taken.map((row) => row.name)].some(
              (other) => other.toLowerCase() === name.toLowerCase(),
            )
          )
            throw new ApiError('CONFLICT', `The name ${JSON.stringify(name)} is taken.`)
          if (taken.length >= MAX_TOKENS)
            throw new ApiError('TOO_LARGE', `There are ${MAX_TOKENS} tokens already. Agents can share one.`)
          return insert(db, name, role, actor.name, clock.now())
        },
        audit: () => ({ action: 'token.create', summary: `made the ${role} token ${name}` }),
      }),
  })
  api.route({
    method: 'DELETE',
    path: '/api/tokens/:id',
    summary: 'Revoke a token, with its sessions and agents',
    role: 'admin',
    params: byId,
    async handle({ params, actor }) {
      await changes.commit({
        topic: 'tokens',
        actor,
        write: (db) =>
          db
            .deleteFrom('tokens')
            .where('id', '=', params.id)
            .returning('name')
            .executeTakeFirstOrThrow(() => new ApiError('NOT_FOUND', 'No token has this id.')),
        audit: ({ name }) => ({ action: 'token.revoke', summary: `revoked the token ${name}` }),
      })
    },
  })
}
