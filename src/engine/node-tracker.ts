import { noop } from '../base/noop.ts'
import { type Argument, type Key, toArgument, toKey } from '../redis/key.ts'
import type { Link, SideConnection } from './link.ts'

export type TrackerState = 'connecting' | 'active' | 'denied' | 'lost'

// Counted in ticks, not by the clock: a process that was blocked has not yet read the reply that is waiting.
export const TICK_MS = 50
const TIMEOUT_TICKS = 2000 / TICK_MS
const HEARTBEAT_TICKS = 750 / TICK_MS
const FIRST_RETRY_TICKS = 100 / TICK_MS
const LAST_RETRY_TICKS = 5000 / TICK_MS
const DENIED_RETRY_TICKS = 30_000 / TICK_MS

export interface TrackerHost {
  /** `null` means every key. */
  invalidated(key: Key | null): void
  changed(from: TrackerState, to: TrackerState): void
}

interface Pair {
  /** Reads a key to have the server watch it. */
  tracked: SideConnection
  /** Gets the invalidations, as RESP2 pub/sub messages: no ioredis version delivers RESP3 pushes. */
  subscriber: SideConnection
  /** The tick at which each unanswered command was sent, oldest first. */
  waiting: Set<{ sentAt: number }>
}

/** Server-side tracking on one node. The two connections live and die together, as neither works alone. */
export class NodeTracker {
  state: TrackerState = 'connecting'
  private readonly link: Link
  private readonly node: string
  private readonly host: TrackerHost
  private readonly firstAttempt: Promise<void>
  private pair: Pair | undefined
  private ticks = 0
  private retryAt = 0
  private retryTicks = FIRST_RETRY_TICKS

  constructor(link: Link, node: string, host: TrackerHost) {
    this.link = link
    this.node = node
    this.host = host
    this.firstAttempt = this.connect()
  }

  /** Resolves once a fill may go ahead: tracking is up, or known not to be. */
  settled(): Promise<void> {
    return this.firstAttempt
  }

  /** Asks for one invalidation when the key next changes. Never rejects: the bound does not depend on it. */
  async arm(key: Key): Promise<void> {
    const { pair } = this
    if (pair && this.state === 'active')
      await this.call(pair, pair.tracked, 'pttl', toArgument(key)).catch(noop)
  }

  tick(): void {
    this.ticks++
    const { pair } = this
    if (!pair) {
      if (this.ticks >= this.retryAt) void this.connect()
      return
    }
    const [oldest] = pair.waiting
    if (oldest && this.ticks - oldest.sentAt > TIMEOUT_TICKS) this.fail(pair, 'lost')
    else if (this.state === 'active' && this.ticks % HEARTBEAT_TICKS === 0) {
      // Finds a silent network, and keeps the server's idle timeout away. An error reply does both too.
      for (const side of [pair.tracked, pair.subscriber]) this.call(pair, side, 'ping').catch(noop)
      this.retryTicks = FIRST_RETRY_TICKS
    }
  }

  close(): void {
    const { pair } = this
    this.pair = undefined
    pair?.tracked.close()
    pair?.subscriber.close()
  }

  private async connect(): Promise<void> {
    const listener = {
      message: (keys: unknown): void => {
        if (!Array.isArray(keys)) this.host.invalidated(null)
        else for (const key of keys) this.host.invalidated(toKey(key))
      },
      closed: (): void => this.fail(pair, 'lost'),
    }
    const open = (): SideConnection => this.link.open(this.node, listener)
    const pair: Pair = { tracked: open(), subscriber: open(), waiting: new Set() }
    this.pair = pair
    try {
      const id = String(await this.call(pair, pair.subscriber, 'client', 'id'))
      await Promise.all([
        this.call(pair, pair.subscriber, 'subscribe', '__redis__:invalidate'),
        this.call(pair, pair.tracked, 'client', 'tracking', 'on', 'redirect', id),
      ])
      if (this.pair === pair) this.enter('active')
    } catch (error) {
      const refused = this.link.isRefusal(error as Error) && !/max number|LOADING|BUSY/.test(String(error))
      this.fail(pair, refused ? 'denied' : 'lost')
    }
  }

  private call(pair: Pair, side: SideConnection, name: string, ...args: Argument[]): Promise<unknown> {
    const entry = { sentAt: this.ticks }
    pair.waiting.add(entry)
    return side.call(name, ...args).finally(() => pair.waiting.delete(entry))
  }

  private fail(pair: Pair, state: 'denied' | 'lost'): void {
    if (this.pair !== pair) return
    this.close()
    this.retryAt = this.ticks + (state === 'denied' ? DENIED_RETRY_TICKS : this.retryTicks)
    this.retryTicks = Math.min(2 * this.retryTicks, LAST_RETRY_TICKS)
    this.enter(state)
  }

  private enter(state: TrackerState): void {
    const from = this.state
    this.state = state
    if (from !== state) this.host.changed(from, state)
  }
}
