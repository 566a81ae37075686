import { randomBytes } from 'node:crypto'
import type { Key } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import { OVERTAKEN } from '../link.ts'
import type { Read } from '../read.ts'
import { decode, fieldOf, sameReply } from './codec.ts'
import { lifeFor, MAX_LIFE_MS } from './layout.ts'
import { readOriginal } from './original.ts'
import { CLAIM, FILL, HELD, RECONCILE_MS, YOURS } from './scripts.ts'
import type { Site } from './site.ts'
import type { Spread, Watch } from './spread.ts'

const MAX_READS_PER_CLAIM = 64
/** A newcomer leaves a copy this young in place, so that a stream of them cannot keep it empty. */
const GRACE_MS = 100
/** The part of its life after which a copy is replaced instead of joined. */
const JOIN_UNTIL = 0.9
const MAX_WAIT_MS = 250
const RETRY_MS = 1000
const POLL_MS = 1000
const US_PER_MS = 1000

/** One version of a copy that this process may read. Its times are by the local clock, and err on the early side. */
interface Lease {
  version: string
  /** Every reply in it comes from a read that was sent after this. */
  bornAt: number
  until: number
  /** The field of each reply that it is known to hold. A field has the version in its name. */
  fields: Map<Read, string>
}

/** A reply from a copy, with the times that bound it. */
export interface Copied {
  raw: unknown
  sentAt: number
  expiresAt: number
}

/**
 * One copy of one key, as this process knows it.
 *
 * 1. Claim it: join the version that is there, or reserve a new one with its expiry.
 * 2. Read the original, for the replies that the claim gave this process to fill.
 * 3. Store them if the version survives. A purge in between removes it, so an old reply never lands.
 */
export class Copy {
  readonly name: Key
  readonly node: string
  readonly site: Site
  /** It has been claimed since its last purge, so it may hold something. */
  touched = false
  private readonly engine: Engine
  private readonly spread: Spread
  private readonly wanted = new Set<Read>()
  private lease: Lease | undefined
  private syncing: Promise<void> | undefined
  private claimedAt = 0
  private retryAt = 0
  private setbacks = 0

  constructor(engine: Engine, spread: Spread, name: Key, node: string) {
    this.engine = engine
    this.spread = spread
    this.site = spread.site
    this.name = name
    this.node = node
  }

  isReadable(now: number): boolean {
    return this.lease !== undefined && now < this.lease.until && this.lease.fields.size > 0
  }

  /** Whether it can answer the read now. If not, it gets ready to. */
  offers(read: Read, now: number): boolean {
    const { lease } = this
    if (lease && now < lease.until && lease.fields.has(read)) return true
    if (this.wanted.size < MAX_READS_PER_CLAIM) this.wanted.add(read)
    this.sync(now)
    return false
  }

  /** Call when it `offers` the read. Undefined if the copy turns out not to have the reply. Never rejects. */
  async read(read: Read): Promise<Copied | undefined> {
    const lease = this.lease as Lease
    const askedAt = this.engine.clock.now()
    try {
      const stored = await this.site.call('hget', this.name, lease.fields.get(read) as string)
      const entry = decode(stored)
      const expiresAt = lease.bornAt + (entry?.holdsFor ?? 0)
      if (entry && askedAt < expiresAt) return { raw: entry.raw, sentAt: lease.bornAt, expiresAt }
      if (this.lease !== lease) return undefined
      if (stored !== null && !entry) this.drifted()
      this.lease = undefined
    } catch (error) {
      this.failed(error as Error)
    }
    return undefined
  }

  /** For a fill of memory, which can wait for the copy to be filled first. */
  async load(reads: readonly Read[]): Promise<(Copied | undefined)[]> {
    const { clock, copies } = this.engine
    await copies.purges.settled(this)
    await this.syncing
    for (const read of reads.slice(0, MAX_READS_PER_CLAIM)) this.wanted.add(read)
    if (!reads.every((read) => this.offers(read, clock.now()))) await this.syncing
    return Promise.all(reads.map((read) => (this.offers(read, clock.now()) ? this.read(read) : undefined)))
  }

  /** The original may have changed. */
  forget(): void {
    this.lease = undefined
    this.wanted.clear()
  }

  /** A copy that has failed is left alone for a while, and a node that hangs gets one command at a time. */
  failed(error: Error): void {
    if (error === OVERTAKEN) return
    this.lease = undefined
    this.backOff(RETRY_MS, 4)
    this.engine.copies.failed()
  }

  /** A claim is also how a process learns that it is its turn to reconcile. */
  tick(now: number): void {
    if (!this.isReadable(now) || now - this.claimedAt < POLL_MS) return
    const age = now - (this.lease as Lease).bornAt
    if (age > RECONCILE_MS && age < lifeFor(this.spread.maxStale) * JOIN_UNTIL) this.sync(now)
  }

  private sync(now: number): void {
    const { watch } = this.spread
    if (this.syncing || now < this.retryAt || !watch || this.engine.copies.purges.isDue(this)) return
    if (!this.site.isOpen) return
    this.syncing = this.claim(watch, now)
      .catch((error: Error) => this.failed(error))
      .finally(() => {
        this.syncing = undefined
      })
  }

  private async claim(watch: Watch, now: number): Promise<void> {
    const reads = [...this.wanted]
    const fields = new Map(reads.map((read) => [read, fieldOf(read, watch.dialect)]))
    this.wanted.clear()
    this.touched = true
    this.claimedAt = now
    const life = lifeFor(this.spread.maxStale)
    // A copy from before the watch may have missed a change, or be older than this client's own write.
    const ages = [now - watch.since, GRACE_MS].map((ms) => Math.min(ms, life * JOIN_UNTIL) * US_PER_MS)
    const args = [randomBytes(6).toString('hex'), life, ...ages.map(Math.floor), ...fields.values()]
    const [found, ...numbers] = (await this.site.run(CLAIM, this.name, args.map(String))) as unknown[]
    const isCurrent = (): boolean => this.spread.watch === watch && this.spread.has(this)
    if (!isCurrent()) return
    if (found === undefined) return this.backOff(MAX_WAIT_MS)

    const [serverNow = 0, ageUs = 0, leftUs = 0, reconcile, ...states] = numbers.map(Number)
    const version = String(found)
    const age = ageUs / US_PER_MS
    if (this.lease?.version !== version) {
      const until = now + Math.min(life - age, leftUs / US_PER_MS)
      this.lease = { version, bornAt: now - age, until, fields: new Map() }
    }
    const { lease } = this
    const hold = (read: Read): unknown => lease.fields.set(read, `${version}:${fields.get(read)}`)
    reads.filter((_, index) => states[index] === HELD).forEach(hold)

    const mine = reads.filter((_, index) => states[index] === YOURS)
    if (mine.length > 0) {
      const { entries, ttl } = await readOriginal(this.engine, mine, age, isCurrent)
      this.spread.charge(mine.length + 2)
      const expires = serverNow + Math.min(ttl, MAX_LIFE_MS) * US_PER_MS
      const pairs = [...entries].flatMap(([read, entry]) => [fields.get(read) as string, entry])
      const fill = (): Promise<unknown> =>
        this.site.run(FILL, this.name, [version, String(expires), ...pairs])
      if (pairs.length > 0 && isCurrent() && Number(await fill()) === 1) {
        this.engine.copies.totals.fills++
        lease.until = Math.min(lease.until, now + ttl)
        for (const read of entries.keys()) hold(read)
      }
    }
    if (!isCurrent()) return
    this.pace(lease, reads)
    if (reconcile === 1 && lease.fields.size > 0) await this.reconcile(lease, isCurrent)
  }

  /** A read that cannot be copied must not delay the renewal of those that can. */
  private pace(lease: Lease, asked: readonly Read[]): void {
    const now = this.engine.clock.now()
    if (!this.isReadable(now)) this.backOff(MAX_WAIT_MS)
    else if (asked.every((read) => lease.fields.has(read))) this.setbacks = 0
    else this.backOff(Math.min(MAX_WAIT_MS, lease.until - now))
  }

  /** Finds a change that no invalidation reported, and a copy that something else has written to. */
  private async reconcile(lease: Lease, isCurrent: () => boolean): Promise<void> {
    const { entries } = await readOriginal(this.engine, [...lease.fields.keys()], 0, isCurrent)
    const stored = (await this.site.call('hmget', this.name, ...lease.fields.values())) as (Buffer | null)[]
    const differs = [...lease.fields.keys()].some((read, index) => {
      const [copied, original] = [stored[index], entries.get(read)]
      return copied && !(original && sameReply(copied, original))
    })
    if (differs && isCurrent()) this.drifted()
  }

  private drifted(): void {
    this.engine.copies.drifted(this.spread)
  }

  private backOff(longest: number, firstMs = 1): void {
    this.retryAt = this.engine.clock.now() + Math.min(firstMs * 2 ** this.setbacks++, longest)
  }
}
