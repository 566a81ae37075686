import type { Engine } from '../engine.ts'
import { OVERTAKEN } from '../link.ts'
import type { Copy } from './copy.ts'
import { MAX_LIFE_MS } from './layout.ts'

const FIRST_RETRY_MS = 50
const LAST_RETRY_MS = 2000
const OVERDUE_MS = 1000

interface Purge {
  askedAt: number
  sending: Promise<void> | undefined
  /** When to send it again, or while it is under way, when to count it as failed. */
  dueAt: number
  attempts: number
}

/** Removes copies, and keeps trying until that works or they must have expired. */
export class Purges {
  private readonly engine: Engine
  private readonly due = new Map<Copy, Purge>()

  constructor(engine: Engine) {
    this.engine = engine
  }

  isDue(copy: Copy): boolean {
    return this.due.has(copy)
  }

  settled(copy: Copy): Promise<void> | undefined {
    return this.due.get(copy)?.sending
  }

  /** Does nothing for a copy that this process has not claimed since its last purge. None is claimed while one is due. */
  add(copy: Copy): void {
    if (!copy.touched) return
    copy.touched = false
    const askedAt = this.engine.clock.now()
    const purge: Purge = { askedAt, sending: undefined, dueAt: 0, attempts: 0 }
    this.due.set(copy, purge)
    this.send(copy, purge, askedAt)
  }

  tick(now: number): void {
    for (const [copy, purge] of this.due) {
      if (now - purge.askedAt > MAX_LIFE_MS) this.due.delete(copy)
      else if (now < purge.dueAt) continue
      else if (!purge.sending) this.send(copy, purge, now)
      else {
        purge.dueAt = Number.POSITIVE_INFINITY
        this.engine.copies.failed()
      }
    }
  }

  private send(copy: Copy, purge: Purge, now: number): void {
    const { clock, copies } = this.engine
    purge.dueAt = now + OVERDUE_MS
    purge.sending = copy.site.call('unlink', copy.name).then(
      (removed) => {
        copies.totals.purges += Number(removed)
        if (this.due.get(copy) === purge) this.due.delete(copy)
      },
      (error: Error) => {
        purge.sending = undefined
        purge.dueAt = clock.now() + Math.min(FIRST_RETRY_MS * 2 ** purge.attempts++, LAST_RETRY_MS)
        if (error !== OVERTAKEN || !copy.site.link.isReady()) copies.failed()
      },
    )
  }
}
