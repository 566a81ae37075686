import { createHash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import type { Emit } from '../engine/events.ts'
import type { Policy } from '../policy/policy.ts'
import { commandSpec, keysOf } from '../redis/commands.ts'
import { type Key, toArgument } from '../redis/key.ts'
import { command, failure, isError, type Wire } from '../redis/resp/wire.ts'
import { type Issued, Lane, type LaneHost } from './lane.ts'
import { LANE_IDLE_MS, MAX_LANES, SILENCE_MS, VERDICT_MS } from './limits.ts'
import { Outbox } from './outbox.ts'
import { Connection, type Identity, LOST } from './upstream/connection.ts'
import { addressOf, type Topology } from './upstream/topology.ts'

const TICK_MS = 1000
const FULL = failure(
  `ERR The proxy serves at most ${MAX_LANES} combinations of login, db and protocol at once`,
)

/** What the server says to a login: its reply to HELLO, and an error if it does not let it in. */
export interface Verdict {
  hello: Wire
  refusal: Wire | undefined
}

/** `null` stands for every key. */
export type Changed = readonly Key[] | null

export interface LanesOptions {
  topology: Topology
  policy: Policy
  clock: Clock
  random: Random
  emit: Emit
  /** Resolves once the other workers have dropped these keys. */
  tellPeers?: ((changed: Changed) => Promise<unknown>) | undefined
}

const idOf = ({ login, db, protocol }: Identity): string =>
  createHash('sha256')
    .update(command(`${protocol} ${db}`, login), 'latin1')
    .digest('base64')

/** Checks logins with the server, keeps a lane for each, and keeps the lanes' caches in step with writes. */
export class Lanes implements LaneHost {
  policy: Policy
  readonly topology: Topology
  readonly clock: Clock
  readonly random: Random
  readonly emit: Emit
  readonly tls: LaneHost['tls']
  readonly timeoutMs: number
  readonly outbox: Outbox = new Outbox()
  readonly all: Map<string, Lane> = new Map()
  private readonly tellPeers: LanesOptions['tellPeers']
  private readonly verdicts = new LRUCache<string, { at: number; verdict: Promise<Verdict> }>({ max: 1000 })
  private readonly heard = new WeakMap<Connection, { reads: number; ticks: number }>()
  private readonly stopTicking: () => void

  constructor({ topology, policy, clock, random, emit, tellPeers }: LanesOptions) {
    this.topology = topology
    this.policy = policy
    this.clock = clock
    this.random = random
    this.emit = emit
    this.tellPeers = tellPeers
    this.tls = topology.settings.tls
    this.timeoutMs = topology.settings.timeoutMs
    this.stopTicking = clock.every(TICK_MS, () => this.tick())
  }

  /** On a new connection: a shared one stays logged in after its password has been changed. */
  verify(identity: Identity): Promise<Verdict> {
    const [id, now] = [idOf(identity), this.clock.now()]
    const recent = this.verdicts.get(id)
    if (recent && now - recent.at < VERDICT_MS) return recent.verdict
    const verdict = this.ask(identity)
    this.verdicts.set(id, { at: now, verdict })
    // A user that was just created, or a server that is back, should work at once.
    void verdict.then(({ refusal }) => refusal && !refusal.startsWith('-NOAUTH') && this.verdicts.delete(id))
    return verdict
  }

  /** For a verified identity. Gives an error if there is no room. */
  join(identity: Identity): Lane | Wire {
    const id = idOf(identity)
    if (!this.all.has(id) && this.all.size >= MAX_LANES) this.closeIdle(0)
    if (!this.all.has(id) && this.all.size >= MAX_LANES) return FULL
    const lane = this.all.get(id) ?? new Lane(this, identity)
    this.all.set(id, lane)
    lane.clients++
    return lane
  }

  leave(lane: Lane): void {
    if (--lane.clients === 0) lane.idleSince = this.clock.now()
  }

  written(by: Lane, commands: readonly Issued[], done: () => void): void {
    const changed =
      this.policy.caches && (this.all.size > 1 || this.tellPeers) ? this.changedBy(commands) : []
    if (changed?.length !== 0) this.drop(changed, by)
    if (changed?.length !== 0 && this.tellPeers) void this.tellPeers(changed).then(done)
    else done()
  }

  /** To each engine it is a write of its own, so it also keeps away from copies that may be older. */
  drop(changed: Changed, except?: Lane): void {
    const [spec, args] = [commandSpec(changed ? 'del' : 'flushall'), changed?.map(toArgument) ?? []]
    for (const lane of this.all.values()) if (lane !== except) lane.engine.reissued(spec, args)?.(false)
  }

  setPolicy(policy: Policy): void {
    this.policy = policy
    for (const { engine } of this.all.values()) engine.setPolicy(policy)
  }

  close(): void {
    this.stopTicking()
    for (const lane of this.all.values()) lane.close()
    this.all.clear()
  }

  private changedBy(commands: readonly Issued[]): Changed {
    if (commands.some(({ spec }) => spec.effect === 'everything')) return null
    const isKept = (key: Key): boolean => {
      const rule = this.policy.ruleFor(key)
      return (rule?.maxStale ?? rule?.staleIfError) !== undefined
    }
    return commands.flatMap(({ spec, args }) =>
      spec.effect === 'write' || spec.effect === 'unknown' ? keysOf(spec, args).filter(isKept) : [],
    )
  }

  private async ask(identity: Identity): Promise<Verdict> {
    let verdict!: Verdict
    for (const node of this.topology.map.nodes) {
      const connection = new Connection(addressOf(node), identity, this)
      const patience = setTimeout(() => connection.close('it did not answer in time'), this.timeoutMs)
      const [hello, pong] = await Promise.all([
        connection.ask(command('HELLO', [String(identity.protocol)])),
        connection.ask(command('PING', [])),
      ])
      clearTimeout(patience)
      // A user that may not PING, or a server that is loading, has still accepted the login.
      const admitted =
        connection.opened && (!isError(pong) || /^-(NOPERM|LOADING|BUSY|MASTERDOWN)\b/.test(pong))
      connection.close()
      verdict = { hello, refusal: admitted ? undefined : pong.replace('OUTCOME_UNKNOWN', 'UPSTREAM_DOWN') }
      if (!LOST.test(pong)) break
      this.topology.hurry()
    }
    return verdict
  }

  private tick(): void {
    this.closeIdle(LANE_IDLE_MS)
    for (const lane of this.all.values()) {
      lane.callers.age()
      for (const connection of lane.router.all()) {
        const last = this.heard.get(connection)
        const ticks = connection.pending > 0 && last?.reads === connection.reads ? last.ticks + 1 : 0
        this.heard.set(connection, { reads: connection.reads, ticks })
        if (ticks * TICK_MS >= SILENCE_MS) connection.close('it stopped answering')
      }
    }
  }

  private closeIdle(ms: number): void {
    for (const [id, lane] of this.all) {
      if (lane.clients > 0 || this.clock.now() - lane.idleSince < ms) continue
      lane.close()
      this.all.delete(id)
    }
  }
}
