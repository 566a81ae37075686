import { afterIo, type Clock } from '../../base/clock.ts'

/** With a longer round trip, waiting for it would cost callers more than it saves Redis. */
const NEAR_MS = 0.5
const NEAR_WAIT_MS = 1
/** A batch that is sent sooner only queues behind a large reply, and makes Redis send another. */
const LARGE_BYTES = 256 * 1024
const LARGE_WAIT_MS = 10

/**
 * Says when the hot reads that wait together are sent. A proxy that keeps up sees only a few in each turn of
 * the event loop, so while Redis is about to answer the last batch, the next one goes on gathering.
 */
export class Gatherer {
  private readonly clock: Clock
  private unanswered = 0
  /** The longest that a batch is held, going by the last reply. */
  private waitMs = 0
  private held: { send: () => void; patience: NodeJS.Timeout } | undefined

  constructor(clock: Clock) {
    this.clock = clock
  }

  /** Not to be called again until `send` has run. */
  schedule(send: () => void): void {
    afterIo(() => {
      if (this.unanswered === 0 || this.waitMs === 0) send()
      else this.held = { send, patience: setTimeout(() => this.release(), this.waitMs) }
    })
  }

  /** Gives the time to pass to `answered`. */
  sent(): number {
    this.unanswered++
    return this.clock.now()
  }

  answered(sentAt: number, bytes: number): void {
    this.unanswered--
    const large = bytes >= LARGE_BYTES
    this.waitMs = large ? LARGE_WAIT_MS : this.clock.now() - sentAt <= NEAR_MS ? NEAR_WAIT_MS : 0
    if (!large || this.unanswered === 0) this.release()
  }

  private release(): void {
    const { held } = this
    if (!held) return
    this.held = undefined
    clearTimeout(held.patience)
    afterIo(held.send)
  }
}
