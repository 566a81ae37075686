import type { Actor } from '../access/schemas.ts'
import type { Jobs } from '../jobs.ts'
import { newId } from './ids.ts'
import type { Db } from './tables.ts'

/** What the audit log, and an incident's timeline, say of a change. It never holds a secret. */
export interface Audited {
  /** Such as `policy.apply`. */
  action: string
  /** Completes "<actor> ...", such as "applied policy version 4". */
  summary: string
  deployment?: string | null
  key?: string | null
}

export interface Change<Result> {
  /** Whose followers are told. Changes to one topic happen one at a time, across servers. */
  topic: string
  actor: Pick<Actor, 'name'>
  write(transaction: Db): Promise<Result>
  /** Undefined if nothing changed. */
  audit(result: Result): Audited | undefined
}

interface Follower {
  topic: string
  reload: () => Promise<void>
  /** The revision that it has loaded. */
  revision: number | undefined
  /** Reloads run in turn, so that a slow one cannot put back older state. */
  turn: Promise<unknown>
}

const POLL_MS = 250

/** Commits changes together with their audit entries, and keeps what each server holds in memory up to date. */
export class Changes {
  private readonly db: Db
  private readonly jobs: Jobs
  private readonly followers: Follower[] = []

  constructor(db: Db, jobs: Jobs) {
    this.db = db
    this.jobs = jobs
    jobs.every('following changes', POLL_MS, () => this.catchUp())
  }

  /** Runs `reload` now, and again whenever any server has changed the topic. */
  async follow(topic: string, reload: () => Promise<void>): Promise<void> {
    this.followers.push({ topic, reload, revision: undefined, turn: Promise.resolve() })
    await this.catchUp(topic)
  }

  /** Resolves once the change is durable and this server's followers have it. */
  async commit<Result>({ topic, actor, write, audit }: Change<Result>): Promise<Result> {
    const result = await this.db.transaction().execute(async (transaction) => {
      // First, because this row's lock is what puts changes in order.
      await transaction
        .insertInto('revisions')
        .values({ topic, revision: 1 })
        .onConflict((row) =>
          row.column('topic').doUpdateSet((eb) => ({ revision: eb('revisions.revision', '+', 1) })),
        )
        .execute()
      const written = await write(transaction)
      const entry = audit(written)
      if (entry) {
        const at = this.jobs.clock.now()
        await transaction
          .insertInto('audit')
          .values({ id: newId(at), at, actor: actor.name, ...entry })
          .execute()
      }
      return written
    })
    await this.jobs.run('following changes', () => this.catchUp(topic))
    return result
  }

  private async catchUp(only?: string): Promise<void> {
    const rows = await this.db.selectFrom('revisions').selectAll().execute()
    const revisions = new Map(rows.map(({ topic, revision }) => [topic, revision]))
    const followers = this.followers.filter(({ topic }) => topic === (only ?? topic))
    await Promise.all(followers.map((follower) => bringTo(follower, revisions.get(follower.topic) ?? 0)))
  }
}

function bringTo(follower: Follower, revision: number): Promise<unknown> {
  const reload = async (): Promise<void> => {
    if (follower.revision === revision) return
    await follower.reload()
    follower.revision = revision
  }
  follower.turn = follower.turn.then(reload, reload)
  return follower.turn
}
