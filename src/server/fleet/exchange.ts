import type { Core } from '../core.ts'
import type { AgentInfo, OwnPolicy } from './schemas.ts'
import type { Sum } from './sum.ts'

/** A part in another format is left out, as during an upgrade. */
const FORMAT = 1
const EXCHANGE_MS = 250
/** A server that has not written a part for this long is gone, and its agents are reporting elsewhere. */
const STALE_MS = { sums: 1500, agents: 4000 }
const AGENTS_EVERY = 4
const DELETE_AFTER_MS = 60_000

export interface Roster {
  agents: AgentInfo[]
  policies: (OwnPolicy & { deployment: string; digest: string })[]
}

interface Parts {
  sums: [deployment: string, sum: Sum][]
  agents: Roster
}

interface Known {
  part: keyof Parts
  /** By its writer's clock, and when this server saw that change. */
  at: number
  seenAt: number
  content: unknown
}

export interface ExchangeHost {
  own: { [Part in keyof Parts]: () => Parts[Part] }
  /** The others' sums are no longer the same. */
  changed(): void
}

/** Shares what this server knows of its own agents with the others, through their database. Alone, it does nothing. */
export class Exchange {
  private readonly core: Core
  private readonly host: ExchangeHost
  private readonly known = new Map<string, Known>()
  private turns = 0

  constructor(core: Core, host: ExchangeHost) {
    this.core = core
    this.host = host
    core.jobs.every('exchanging sums with other servers', EXCHANGE_MS, () => this.exchange())
    core.retention.add(() =>
      core.db
        .deleteFrom('fleetParts')
        .where('at', '<', core.clock.now() - DELETE_AFTER_MS)
        .execute(),
    )
  }

  /** That of each other server. */
  of<Part extends keyof Parts>(part: Part): Parts[Part][] {
    const now = this.core.clock.now()
    return [...this.known.values()]
      .filter((known) => known.part === part && known.content && now - known.seenAt < STALE_MS[part])
      .map(({ content }) => content as Parts[Part])
  }

  private async exchange(): Promise<void> {
    const { peers } = this.core
    const others = peers.live.map(({ id }) => id).filter((id) => id !== peers.id)
    if (others.length === 0 && this.known.size === 0) return
    try {
      if (others.length === 0) return this.known.clear()
      await this.write('sums')
      if (this.turns++ % AGENTS_EVERY === 0) await this.write('agents')
      await this.read(others)
    } finally {
      this.host.changed()
    }
  }

  private async write(part: keyof Parts): Promise<void> {
    const { db, peers, clock } = this.core
    const body = JSON.stringify({ format: FORMAT, content: this.host.own[part]() })
    await db
      .insertInto('fleetParts')
      .values({ server: peers.id, part, at: clock.now(), body })
      .onConflict((row) =>
        row
          .columns(['server', 'part'])
          .doUpdateSet((eb) => ({ at: eb.ref('excluded.at'), body: eb.ref('excluded.body') })),
      )
      .execute()
  }

  private async read(others: string[]): Promise<void> {
    const { db, clock } = this.core
    const rows = await db
      .selectFrom('fleetParts')
      .select(['server', 'part', 'at'])
      .where('server', 'in', others)
      .execute()
    const ids = rows.map(({ server, part }) => `${server} ${part}`)
    for (const id of this.known.keys()) if (!ids.includes(id)) this.known.delete(id)
    for (const { server, part, at } of rows) {
      const id = `${server} ${part}`
      if (this.known.get(id)?.at === at) continue
      const row = await db
        .selectFrom('fleetParts')
        .select(['at', 'body'])
        .where('server', '=', server)
        .where('part', '=', part)
        .executeTakeFirst()
      if (!row) continue
      const { format, content } = JSON.parse(row.body)
      this.known.set(id, { part, at: row.at, seenAt: clock.now(), content: format === FORMAT && content })
    }
  }
}
