import type { Clock } from '../base/clock.ts'
import type { Detector } from '../detect/detector.ts'
import { isDenied } from '../redis/errors.ts'
import { toArgument } from '../redis/key.ts'
import type { Capabilities } from './capabilities.ts'
import type { Copied } from './copies/copy.ts'
import type { Spread } from './copies/spread.ts'
import type { HotKey, Obstacle } from './hot-key.ts'
import {
  type Ask,
  type Expiring,
  expiringType,
  isBounded,
  type Reading,
  readWithLifetime,
} from './lifetime.ts'
import { type Link, OVERTAKEN, request } from './link.ts'
import type { LastKnown } from './overload/last-known.ts'
import type { OwnWrites } from './own-writes.ts'
import type { Read } from './read.ts'
import type { Session } from './session.ts'
import type { Store } from './store.ts'
import type { Tracking } from './tracking.ts'
import type { Warnings } from './warnings.ts'

/** A fill costs four commands, so it must save at least as many. */
const HITS_TO_PAY = 4
const WASTED_BEFORE_PAUSE = 3
const FIRST_PAUSE_MS = 25
const MAX_PAUSE_MS = 1000
const RETRY_MS = 1000
const MAX_READS_PER_FILL = 256

export interface FillerParts {
  link: Link
  clock: Clock
  detector: Detector
  store: Store
  tracking: Tracking
  capabilities: Capabilities
  session: Session
  writes: OwnWrites
  warnings: Warnings
  lastKnown: LastKnown
}

/**
 * Loads replies into the store, one fill at a time per key. No caller ever waits for a fill: a miss is
 * answered as a shared read, so it keeps the order and freshness that it would have without a rule.
 *
 * 1. Note the key's version, and have the server watch the key.
 * 2. Read it through the application's connection, whose db and user apply.
 * 3. Store the replies unless the version moved. An invalidation can arrive before the reply that it outdates.
 */
export class Filler {
  fills = 0
  private readonly parts: FillerParts

  constructor(parts: FillerParts) {
    this.parts = parts
  }

  /** The read missed, or is due for a refresh. */
  want(read: Read, now: number): void {
    const hot = read.owner
    if (now < read.retryAt || now < hot.pausedUntil) return
    // A field or range that is asked for once is not worth a fill, however hot its key is.
    if (read.args.length > 1 && !read.warm && ++read.misses < 2) return
    // A key can be hot in the fleet and so rare here that its fills would add to the load on Redis.
    const { stats, maxStale } = hot
    if (stats.hot === 'fleet' && stats.meter.accessesPerSecond(now) * maxStale < HITS_TO_PAY * 1000) return
    hot.wanted.add(read)
    if (hot.filling) return
    if (this.parts.writes.affect(hot.key)) hot.obstacle = 'rewritten'
    else if (this.isPaying(hot, read, now)) this.start(hot)
  }

  /** Fills a read now, whatever came before. Resolves when that is done or has failed. */
  async load(read: Read): Promise<void> {
    const hot = read.owner
    while (hot.filling) await hot.filling
    if (this.parts.clock.now() < read.freshUntil) return
    hot.wanted.add(read)
    this.start(hot)
    await hot.filling
  }

  /** Judges the previous fill, and pauses a key whose fills keep going to waste. */
  private isPaying(hot: HotKey, read: Read, now: number): boolean {
    if (hot.filledVersion === undefined) return true
    const paid = hot.hits >= HITS_TO_PAY || (read.warm && hot.filledVersion === hot.version)
    hot.filledVersion = undefined
    hot.wasted = paid ? 0 : hot.wasted + 1
    if (hot.wasted < WASTED_BEFORE_PAUSE) return true
    hot.pausedUntil = now + Math.min(FIRST_PAUSE_MS * 2 ** (hot.wasted - WASTED_BEFORE_PAUSE), MAX_PAUSE_MS)
    hot.obstacle = 'rewritten'
    return false
  }

  private start(hot: HotKey): void {
    hot.hits = 0
    hot.filledVersion = hot.version
    hot.filling = this.fill(hot)
      .catch((error: Error) => this.failed(hot, error))
      .finally(() => {
        hot.filling = undefined
      })
  }

  private async fill(hot: HotKey): Promise<void> {
    const { link, clock, session, tracking, writes } = this.parts
    if (!link.isReady() || hot.maxStale === 0 || writes.affect(hot.key)) return
    const { version, key } = hot
    const tracker = tracking.trackerFor(key)
    const [expiring] = await Promise.all([expiringType(this.parts, key, hot.wanted), tracker.settled()])
    if (!hot.spread?.watch) await tracker.arm(key)

    // Inside the application's MULTI, these commands would become part of its transaction.
    const maySend = (): boolean => hot.version === version && session.plain && link.isReady()
    if (!maySend()) return
    let reads = this.takeWanted(hot, expiring)
    if (reads.length === 0) return
    this.fills++
    if (hot.spread) reads = await this.fromCopies(hot.spread, reads, version)
    if (reads.length === 0) return
    const ask: Ask = (name, rest) =>
      maySend() ? request(link, 'primary', key, name, [toArgument(key), ...rest]) : Promise.reject(OVERTAKEN)
    hot.counts.sent += reads.length
    const sentAt = clock.now()
    const reading = await readWithLifetime(ask, (task) => link.together(task), reads, expiring)
    if (hot.version === version) this.keep(hot, reads, reading, sentAt)
  }

  /** Returns the reads that are left for the original. A reply is as old as its copy, so one bound covers both. */
  private async fromCopies(spread: Spread, reads: Read[], version: number): Promise<Read[]> {
    const { hot } = spread
    const askedAt = this.parts.clock.now()
    const replies = await spread.load(reads)
    if (hot.version !== version) return []
    const now = this.parts.clock.now()
    return reads.filter((read, index) => {
      const copied = replies[index]
      if (!copied) return true
      hot.counts.sent++
      hot.obstacle = undefined
      this.put(read, copied, askedAt, now)
      return false
    })
  }

  private takeWanted(hot: HotKey, expiring: Expiring | undefined): Read[] {
    const reads: Read[] = []
    const now = this.parts.clock.now()
    for (const read of hot.wanted) {
      if (reads.length === MAX_READS_PER_FILL) break
      hot.wanted.delete(read)
      const { type } = read.form.spec.read
      if (type !== 'other' && type !== expiring?.type) continue
      if (!read.warm && now < read.freshUntil) continue
      if (!isBounded(read, expiring)) this.refuse(read, 'member-ttl', now)
      else if (!this.parts.store.mayHold(read)) this.refuse(read, 'full', now)
      else reads.push(read)
    }
    return reads
  }

  private keep(hot: HotKey, reads: Read[], { replies, ttl }: Reading, sentAt: number): void {
    const now = this.parts.clock.now()
    hot.obstacle = undefined
    for (const [index, read] of reads.entries()) {
      const reply = replies[index] as PromiseSettledResult<unknown>
      if (reply.status === 'rejected') this.refuse(read, 'refused', now)
      else this.put(read, { raw: reply.value, sentAt, expiresAt: sentAt + ttl }, sentAt, now)
    }
  }

  private put(read: Read, { raw, sentAt, expiresAt }: Copied, askedAt: number, now: number): void {
    const { detector, store, lastKnown } = this.parts
    const { form, args, owner } = read
    owner.holds = true
    lastKnown.remember(form, args, raw, sentAt)
    if (expiresAt > sentAt && !store.put(read, raw, sentAt, expiresAt, now)) this.refuse(read, 'full', now)
    detector.measured(owner.stats, { spec: form.spec, args, keyCount: 1, reply: raw }, 0, askedAt, now)
  }

  private refuse(read: Read, obstacle: Obstacle, now: number): void {
    read.retryAt = now + RETRY_MS
    read.owner.obstacle = obstacle
    read.owner.filledVersion = undefined
    if (obstacle === 'full') this.parts.warnings.once('cache-full')
  }

  private failed(hot: HotKey, error: Error): void {
    if (error === OVERTAKEN) return
    if (isDenied(error) && /ttl|hkeys|smembers/i.test(error.message)) this.parts.warnings.once('ttl-denied')
    hot.obstacle = 'refused'
    hot.pausedUntil = this.parts.clock.now() + RETRY_MS
  }
}
