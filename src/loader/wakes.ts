import { LRUCache } from 'lru-cache'
import type { Engine } from '../engine/engine.ts'
import type { SideConnection } from '../engine/link.ts'
import { isDenied } from '../redis/errors.ts'
import type { Key } from '../redis/key.ts'
import { WAKE_CHANNEL } from './scripts.ts'
import { after } from './waiting.ts'

/** Waiters poll even when subscribed, since the holder may be unable to publish. */
const POLL_MS = { subscribed: { first: 100, most: 500 }, alone: { first: 10, most: 200 } }
const RECONNECT_MS = 1000
const DENIED_PAUSE_MS = 600_000
const TOKENS_KEPT = 1000

/** Tells waiters when to look again. One subscription is enough on Cluster, which spreads each message. */
export class Wakes {
  private readonly engine: Engine
  private readonly waiting = new Map<string, () => void>()
  /** A message can arrive before the reply that names its token. */
  private readonly heard = new LRUCache<string, true>({ max: TOKENS_KEPT })
  private connection: SideConnection | undefined
  private subscribed = false
  private connectAt = 0

  constructor(engine: Engine) {
    this.engine = engine
  }

  /** Resolves when the lease of `owner` may have ended. `polls` is how often the caller has waited for it. */
  wait(key: Key, owner: string, expiresIn: number, polls: number): Promise<void> {
    if (this.heard.delete(owner) || this.engine.closed) return Promise.resolve()
    this.connect(key)
    const { first, most } = this.subscribed ? POLL_MS.subscribed : POLL_MS.alone
    const poll = Math.min(first * 2 ** polls, most) * (1 - this.engine.random() / 4)
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel()
        this.waiting.delete(owner)
        resolve()
      }
      const cancel = after(this.engine.clock, expiresIn < 0 ? poll : Math.min(poll, expiresIn + 1), wake)
      this.waiting.set(owner, wake)
    })
  }

  close(): void {
    this.connection?.close()
    this.wakeAll()
  }

  private wakeAll(): void {
    for (const wake of this.waiting.values()) wake()
  }

  private connect(key: Key): void {
    const { link, clock } = this.engine
    if (this.connection || clock.now() < this.connectAt) return
    const lost = (error?: unknown): void => {
      if (this.connection !== connection) return
      this.connection = undefined
      this.subscribed = false
      this.connectAt = clock.now() + (isDenied(error) ? DENIED_PAUSE_MS : RECONNECT_MS)
      connection.close()
    }
    const connection = link.open(link.nodeOf(key), { message: this.hear, closed: lost })
    this.connection = connection
    connection.call('subscribe', WAKE_CHANNEL).then(() => {
      this.subscribed = this.connection === connection
      this.wakeAll()
    }, lost)
  }

  private readonly hear = (payload: unknown): void => {
    const token = String(payload).slice(0, 64)
    const wake = this.waiting.get(token)
    if (wake) wake()
    else this.heard.set(token, true)
  }
}
