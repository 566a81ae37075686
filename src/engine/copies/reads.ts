import type { Key } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import { TICK_MS } from '../node-tracker.ts'
import type { Read } from '../read.ts'
import { append, byRead, ORIGINAL, type Party, type Waiter } from '../waiters.ts'
import type { Copied, Copy } from './copy.ts'

// Counted in ticks, not by the clock: a process that was blocked has not yet read the reply that is waiting.
const PATIENCE_TICKS = 250 / TICK_MS
const TOO_SLOW = new Error('A copy did not answer in time')

interface Pending {
  copy: Copy
  sentAt: number
  /** Set for the application's reads, and not for fills of memory. */
  key: Key | undefined
  /** Goes on without the copy. */
  abandon(): void
}

/** The reads that copies have yet to answer. Whatever goes wrong with one, the original answers it. */
export class CopyReads {
  private readonly engine: Engine
  private readonly pending = new Set<Pending>()
  /** Copies that a fill of memory gave up on, until they answer it. */
  private readonly stalled = new WeakSet<Copy>()
  private ticks = 0

  constructor(engine: Engine) {
    this.engine = engine
  }

  /** Sends the reads whose turn it is to copies, equal ones as one command, and returns the others in order. */
  take(waiters: Waiter[], now: number): Waiter[] {
    const seats = new Map<number, Waiter[]>()
    for (const waiter of waiters) if (waiter.seat !== ORIGINAL) append(seats, waiter.seat, waiter)
    const bound = new Map<Copy, Waiter[]>()
    for (const [seat, seated] of seats) {
      for (const { read, calls, waiters: callers } of byRead(seated)) {
        const copy = read.owner.spread?.choose(read, calls, seat, now)
        for (const waiter of callers) {
          if (copy) append(bound, copy, waiter)
          else waiter.seat = ORIGINAL
        }
      }
    }
    if (bound.size === 0) return waiters
    this.engine.link.together(() => {
      for (const [copy, callers] of bound) for (const party of byRead(callers)) this.send(party, copy, now)
    })
    return waiters.filter(({ seat }) => seat === ORIGINAL)
  }

  load(copy: Copy, reads: readonly Read[]): Promise<(Copied | undefined)[]> {
    if (this.stalled.has(copy)) return Promise.resolve([])
    return new Promise((resolve) => {
      const pending = this.track(copy, undefined, () => {
        this.stalled.add(copy)
        resolve([])
      })
      void copy.load(reads).then((copied) => {
        this.pending.delete(pending)
        this.stalled.delete(copy)
        resolve(copied)
      })
    })
  }

  /**
   * Call before a command that may change these keys, or any key. Their reads go to the original ahead of it:
   * one that fell back later would see a write that the application issued after it.
   */
  secure(keys: readonly Key[] | undefined): void {
    if (this.pending.size === 0) return
    const changing = keys && new Set(keys)
    for (const pending of this.pending) {
      if (pending.key !== undefined && (!changing || changing.has(pending.key))) this.abandon(pending)
    }
  }

  tick(): void {
    this.ticks++
    for (const pending of this.pending) {
      if (this.ticks - pending.sentAt <= PATIENCE_TICKS) break
      pending.copy.failed(TOO_SLOW)
      this.abandon(pending)
    }
  }

  private send(party: Party, copy: Copy, now: number): void {
    const { sharing, copies } = this.engine
    const { owner } = party.read
    sharing.count(party)
    const pending = this.track(copy, owner.key, () => {
      copies.totals.fallbacks += party.calls
      owner.spread?.charge(1)
      sharing.resend([party], [party], now)
    })
    void copy.read(party.read).then((copied) => {
      if (!copied) return this.abandon(pending)
      if (!this.pending.delete(pending)) return
      copies.totals.reads += party.calls
      sharing.answer(party, now, undefined, copied.raw, copied.sentAt)
    })
  }

  private track(copy: Copy, key: Key | undefined, abandon: () => void): Pending {
    const pending = { copy, key, abandon, sentAt: this.ticks }
    this.pending.add(pending)
    return pending
  }

  private abandon(pending: Pending): void {
    if (this.pending.delete(pending)) pending.abandon()
  }
}
