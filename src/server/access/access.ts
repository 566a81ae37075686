import { hash, randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { parse as parseCookies } from 'cookie'
import type { Clock } from '../../base/clock.ts'
import { ApiError } from '../http/errors.ts'
import type { Db } from '../storage/tables.ts'
import type { Actor, Role } from './schemas.ts'

export const SESSION_COOKIE = 'heatsink_session'
export const SESSION_MS = 12 * 3_600_000
/** Another site cannot set a header without a preflight, and the server grants none. */
const CSRF_HEADER = 'x-heatsink-console'

const HOLDS: Record<Role, Role[]> = {
  agent: ['agent'],
  viewer: ['viewer'],
  operator: ['viewer', 'operator'],
  admin: ['agent', 'viewer', 'operator', 'admin'],
}

/** Secrets are long and random, so a slow hash would add nothing. */
export function hashOf(secret: string): string {
  return hash('sha256', secret)
}

export function newSecret(): string {
  return `hs_${randomBytes(32).toString('base64url')}`
}

export function sessionOf({ headers }: IncomingMessage): string | undefined {
  return parseCookies(headers.cookie ?? '')[SESSION_COOKIE]
}

/** Says who is calling, from a bearer token or the console's session. */
export class Access {
  private readonly db: Db
  private readonly clock: Clock
  private readonly given: Actor[]
  private actors = new Map<string, Actor>()

  /** `adminToken` comes from the environment and is never stored. */
  constructor(db: Db, clock: Clock, adminToken: string | undefined) {
    this.db = db
    this.clock = clock
    this.given = adminToken ? [{ name: 'admin', role: 'admin', tokenHash: hashOf(adminToken) }] : []
  }

  async reload(): Promise<void> {
    const stored = await this.db.selectFrom('tokens').select(['name', 'role', 'hash as tokenHash']).execute()
    this.actors = new Map([...stored, ...this.given].map((actor) => [actor.tokenHash, actor]))
  }

  /** False once its token is revoked. */
  isValid(actor: Actor): boolean {
    return this.actors.has(actor.tokenHash)
  }

  /** Throws unless the token holds `role`. */
  holderOf(token: string, role: Role): Actor {
    const actor = this.actors.get(hashOf(token))
    if (!actor) throw new ApiError('UNAUTHENTICATED', 'The token is unknown or revoked.')
    return holding(actor, role)
  }

  /** Throws unless the caller holds `role`. */
  async admit(request: IncomingMessage, role: Role): Promise<Actor> {
    const [, bearer] = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '') ?? []
    if (bearer) return this.holderOf(bearer, role)
    // A browser sends its cookie with a WebSocket from any site, so agents must use a token.
    const session = role === 'agent' ? undefined : sessionOf(request)
    if (!session)
      throw new ApiError('UNAUTHENTICATED', 'Send a token as "Authorization: Bearer <token>", or sign in.')
    if (request.method !== 'GET' && request.method !== 'HEAD' && !request.headers[CSRF_HEADER])
      throw new ApiError(
        'FORBIDDEN',
        `A change made with the console's session needs the header ${CSRF_HEADER}.`,
      )
    const row = await this.db
      .selectFrom('sessions')
      .select('tokenHash')
      .where('hash', '=', hashOf(session))
      .where('expiresAt', '>', this.clock.now())
      .executeTakeFirst()
    const actor = row && this.actors.get(row.tokenHash)
    if (!actor) throw new ApiError('UNAUTHENTICATED', 'The session has ended. Sign in again.')
    return holding(actor, role)
  }
}

function holding(actor: Actor, role: Role): Actor {
  if (HOLDS[actor.role].includes(role)) return actor
  throw new ApiError('FORBIDDEN', `This needs the ${role} role, and the token has the ${actor.role} role.`)
}
