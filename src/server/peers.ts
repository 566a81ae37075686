import { hash, randomUUID } from 'node:crypto'
import { EventEmitter } from 'node:events'
import type { Jobs } from './jobs.ts'
import type { Db, Tables } from './storage/tables.ts'

const BEAT_MS = 1000
const DEAD_AFTER_MS = 5000

/**
 * The servers that share the database, and which of them does each piece of work. Each beats once a second, and
 * rendezvous hashing over the live ones picks the owner, so only a dead server's work moves. While one joins,
 * two may own the same work for up to a beat: what must happen once needs a constraint in the database too.
 */
export class Peers extends EventEmitter<{ change: [] }> {
  readonly id: string = randomUUID()
  /** This server included. */
  live: Tables['servers'][] = []
  private readonly db: Db
  private readonly jobs: Jobs
  private address = ''
  private readonly startedAt: number
  private beatAt = Number.NEGATIVE_INFINITY

  constructor(db: Db, jobs: Jobs) {
    super()
    this.db = db
    this.jobs = jobs
    this.startedAt = jobs.clock.now()
  }

  async join(address: string): Promise<void> {
    this.address = address
    await this.beat()
    this.jobs.every('sending a heartbeat', BEAT_MS, () => this.beat())
  }

  /** The database has answered lately. If not, the others take this server for dead. */
  get healthy(): boolean {
    return this.jobs.clock.now() - this.beatAt < DEAD_AFTER_MS
  }

  /** `work` is a deployment's name, or any other that the servers agree on. */
  owns(work: string): boolean {
    return this.healthy && this.ownerOf(work) === this.id
  }

  ownerOf(work: string): string | undefined {
    if (this.live.length === 1) return this.live[0]?.id
    const draws = this.live.map(({ id }) => ({ id, draw: hash('sha1', `${id} ${work}`) }))
    return draws.sort((a, b) => (a.draw < b.draw ? -1 : 1))[0]?.id
  }

  async leave(): Promise<void> {
    await this.db.deleteFrom('servers').where('id', '=', this.id).execute()
  }

  private async beat(): Promise<void> {
    const { db, id, address, startedAt } = this
    const seenAt = this.jobs.clock.now()
    await db
      .insertInto('servers')
      .values({ id, address, startedAt, seenAt })
      .onConflict((row) => row.column('id').doUpdateSet({ seenAt }))
      .execute()
    const all = await db.selectFrom('servers').selectAll().orderBy('startedAt').execute()
    // On one host, a server that listens where another did has outlived it.
    const replaced = (other: Tables['servers']): boolean =>
      other.address === address && other.seenAt <= startedAt
    const before = this.live.map((each) => each.id).join()
    this.live = all.filter(
      (other) => other.id === id || (other.seenAt > seenAt - DEAD_AFTER_MS && !replaced(other)),
    )
    this.beatAt = seenAt
    if (this.live.map((each) => each.id).join() !== before) this.emit('change')
    const dead = all.filter((other) => !this.live.includes(other))
    for (const other of dead)
      await db.deleteFrom('servers').where('id', '=', other.id).where('seenAt', '=', other.seenAt).execute()
  }
}
