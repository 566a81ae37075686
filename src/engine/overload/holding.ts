import type { Clock } from '../../base/clock.ts'
import type { Key } from '../../redis/key.ts'
import { Ticker } from './ticker.ts'

const POLL_MS = 2
export const MAX_HELD = 100_000

/**
 * What keeps a call behind an earlier one: a change of the connection's state such as WATCH or FLUSHDB, a key
 * that both name, or a brief wait that nobody asked for.
 */
export type Obstacle = 'session' | 'key' | 'pause'

/** Something that the application has issued and that may not go yet. */
export interface Held {
  readonly keys: readonly Key[]
  /** Nothing may pass it, and it may pass nothing. */
  readonly ordersAll: boolean
  /** It waits only for an answer from Redis, and until then nothing is sent past it. */
  readonly pauses: boolean
  /** Returns true once it has gone or been refused. */
  retry(obstacle: Obstacle | undefined, now: number): boolean
  fail(error: Error): void
}

/**
 * The calls that wait at the gate, in the order in which they were issued. A call never passes an earlier one
 * on any of its keys. It may pass calls on other keys, unless either one `ordersAll` or the earlier one `pauses`.
 */
export class Holding {
  private readonly clock: Clock
  private readonly ticker: Ticker
  private queue: Held[] = []
  private readonly keys = new Set<Key>()
  private ordered = false
  private paused = false
  private draining = false

  constructor(clock: Clock) {
    this.clock = clock
    this.ticker = new Ticker(clock, POLL_MS, () => {
      this.drain()
      return this.size > 0
    })
  }

  get size(): number {
    return this.queue.length
  }

  get isDraining(): boolean {
    return this.draining
  }

  /** Even a read from memory must wait its turn. */
  get blocksAll(): boolean {
    return this.ordered
  }

  /** Why a call with these keys would have to wait behind what is here. */
  blocks(keys: readonly Key[], ordersAll: boolean): Obstacle | undefined {
    if (this.size === 0) return undefined
    if (this.ordered || ordersAll) return 'session'
    if (keys.some((key) => this.keys.has(key))) return 'key'
    return this.paused ? 'pause' : undefined
  }

  add(held: Held): void {
    this.queue.push(held)
    this.ordered ||= held.ordersAll
    this.paused ||= held.pauses
    for (const key of held.keys) this.keys.add(key)
    this.ticker.start()
  }

  /** Lets go whatever can go now. */
  drain(): void {
    if (this.draining || this.size === 0) return
    this.draining = true
    const now = this.clock.now()
    for (const held of this.takeAll()) {
      if (!held.retry(this.blocks(held.keys, held.ordersAll), now)) this.add(held)
    }
    this.draining = false
  }

  failAll(error: Error): void {
    for (const held of this.takeAll()) held.fail(error)
    if (this.size === 0) this.ticker.stop()
  }

  private takeAll(): Held[] {
    const { queue } = this
    this.queue = []
    this.keys.clear()
    this.ordered = this.paused = false
    return queue
  }
}
