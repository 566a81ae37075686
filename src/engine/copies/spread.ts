import type { Rule } from '../../policy/schema.ts'
import type { Primary } from '../../redis/tags.ts'
import type { Engine } from '../engine.ts'
import type { HotKey } from '../hot-key.ts'
import { OVERTAKEN } from '../link.ts'
import type { Read } from '../read.ts'
import { ANY_PLACE } from '../waiters.ts'
import { type Copied, Copy } from './copy.ts'
import { Demand } from './demand.ts'
import { candidatesFor, storedName } from './layout.ts'
import type { Site } from './site.ts'
import type { CopiesReport } from './types.ts'

/** The reads that each copy must answer between two changes to be worth its refill. */
const READS_TO_PAY = 4
const WASTED_BEFORE_PAUSE = 3
const FIRST_PAUSE_MS = 25
const MAX_PAUSE_MS = 1000
const MAX_DEBT = 256

/** A time in which the key is not known to have changed, and the server would report it if it did. */
export interface Watch {
  /** Only copies that were reserved after this are read. */
  since: number
  scope: string
  dialect: string
}

/** The copies of one hot key: where they are, which one takes a read, and what a change does to them. */
export class Spread {
  readonly hot: HotKey
  readonly site: Site
  readonly maxStale: number
  /** Undefined from a change until the key is watched again. No copy is read in between. */
  watch: Watch | undefined
  private readonly engine: Engine
  private readonly rule: Rule
  private readonly demand: Demand | undefined
  private copies: Copy[] = []
  private layout: { primaries: readonly Primary[]; home: string; candidates: Primary[] } | undefined
  private scope: string | undefined
  private changes = 0
  private arming: Promise<void> | undefined
  private turn: number
  /** The commands that the original has had beyond its share. It skips that many turns. */
  private debt = 0
  private served = 0
  private wasted = 0
  private pausedUntil = 0

  constructor(engine: Engine, hot: HotKey, rule: Rule, site: Site) {
    this.engine = engine
    this.hot = hot
    this.rule = rule
    this.site = site
    this.maxStale = rule.maxStale as number
    this.demand = rule.copies === 'auto' ? new Demand(engine.clock.now()) : undefined
    // Processes that make few reads must not all begin at the same place.
    this.turn = Math.floor(engine.random() * 2 ** 20)
  }

  get shortfall(): number {
    return this.wanted - this.places
  }

  has(copy: Copy): boolean {
    return this.copies.includes(copy)
  }

  /** The copy that takes one command for these calls, or undefined for the original. */
  choose(read: Read, calls: number, seat: number, now: number): Copy | undefined {
    this.demand?.count(calls, read.bytes)
    // A field or range that is hardly asked for is not worth a fill, however hot its key is.
    if (read.args.length > 1 && read.uses < READS_TO_PAY) return undefined
    if (!this.isWatched(now)) return undefined
    const { copies } = this
    const places = copies.length + this.originals
    for (let tries = seat === ANY_PLACE ? places : 1; tries > 0; tries--) {
      const copy = copies[(seat === ANY_PLACE ? this.turn++ : seat) % places]
      if (copy?.offers(read, now)) {
        this.served += calls
        return copy
      }
      if (copy) continue
      if (seat !== ANY_PLACE || this.debt === 0) return undefined
      this.debt--
    }
    this.charge(1)
    return undefined
  }

  /** The replies that one of the copies has for a fill of memory. */
  async load(reads: readonly Read[]): Promise<(Copied | undefined)[]> {
    for (const read of reads) this.demand?.count(1, read.bytes)
    if (!this.isWatched(this.engine.clock.now())) await this.arming
    const copy = this.watch && this.copies[this.turn++ % this.copies.length]
    if (!copy) return []
    // Memory pauses its own fills when they go to waste.
    this.served = Number.POSITIVE_INFINITY
    return this.engine.copies.reads.load(copy, reads)
  }

  charge(commands: number): void {
    this.debt = Math.min(this.debt + commands, MAX_DEBT)
  }

  /** The original may have changed. Every process that uses the copies removes them, so none has to survive. */
  changed(): void {
    this.changes++
    if (this.watch) this.judge()
    this.watch = undefined
    for (const copy of this.copies) copy.forget()
    this.purgeSoon()
  }

  /** Call once an own write has ended, since the key cannot be watched before. */
  purgeSoon(): void {
    if (this.copies.some(({ touched }) => touched)) this.arm()
  }

  tick(now: number, primaries: readonly Primary[]): void {
    const { watch, demand, engine } = this
    this.place(primaries)
    if (!watch) this.purgeSoon()
    for (const copy of this.copies) copy.tick(now)
    if (this.scope === undefined || !demand?.isDue(now)) return
    const { tag } = this.layout?.candidates[0] ?? (primaries[0] as Primary)
    const name = storedName('demand', tag, this.scope, this.hot.key)
    demand.report(this.site, name, engine.policy.settings.perCopy, now).catch((error: Error) => {
      if (error !== OVERTAKEN) engine.copies.failed()
    })
  }

  /** Frees the copies' memory. Another process that still needs them fills them again. */
  close(): void {
    this.changes++
    this.watch = this.scope = undefined
    this.replace([])
  }

  report(now: number): CopiesReport {
    const nodes = this.copies.filter((copy) => copy.isReadable(now)).map(({ node }) => node)
    return { wanted: this.wanted, places: this.places, shortfall: this.shortfall, nodes }
  }

  private get originals(): number {
    return this.site.dedicated ? 0 : 1
  }

  private get wanted(): number {
    const { demand, engine, hot, rule } = this
    return demand?.places(engine.advice.get(hot.key)?.places) ?? (rule.copies as number | undefined) ?? 1
  }

  /** A second copy on a node would take no load off it. */
  private get places(): number {
    return Math.min(this.wanted, (this.layout?.candidates.length ?? this.wanted) + this.originals)
  }

  private isWatched(now: number): boolean {
    if (now < this.pausedUntil) return false
    if (!this.watch && (this.places > this.originals || (this.demand && !this.scope))) this.arm()
    return this.watch !== undefined
  }

  /** Pauses the copies of a key that changes too often for them to be of use. */
  private judge(): void {
    this.wasted = this.served >= READS_TO_PAY * this.copies.length ? 0 : this.wasted + 1
    this.served = 0
    if (this.wasted < WASTED_BEFORE_PAUSE) return
    const pause = Math.min(FIRST_PAUSE_MS * 2 ** (this.wasted - WASTED_BEFORE_PAUSE), MAX_PAUSE_MS)
    this.pausedUntil = this.engine.clock.now() + pause
  }

  private arm(): void {
    if (this.arming || this.watch) return
    const { changes } = this
    // Not at once: whoever reported the change may be about to open a write or close the connection.
    this.arming = Promise.resolve()
      .then(() => this.startWatch())
      .catch((error: Error) => {
        if (error === OVERTAKEN) return
        this.pausedUntil = this.engine.clock.now() + MAX_PAUSE_MS
        this.engine.copies.failed()
      })
      .finally(() => {
        this.arming = undefined
        if (this.changes !== changes) this.purgeSoon()
      })
  }

  /** The purge comes after tracking is armed, so that it also covers a change that was made in between. */
  private async startWatch(): Promise<void> {
    const { engine, changes } = this
    const { key } = this.hot
    const assertCurrent = (): void => {
      const current = this.changes === changes && this.hot.spread === this && !engine.writes.affect(key)
      if (!current || !engine.reader.isOpen()) throw OVERTAKEN
    }
    assertCurrent()
    const tracker = engine.tracking.trackerFor(key)
    const [identity] = await Promise.all([engine.copies.identityFor(key, this.site), tracker.settled()])
    await tracker.arm(key)
    assertCurrent()
    this.scope = identity.scope
    this.place(this.site.link.primaries())
    assertCurrent()
    this.watch = { ...identity, since: engine.clock.now() }
    for (const copy of this.copies) engine.copies.purges.add(copy)
  }

  /** Keeps the copies in step with the slot map and with the number of places. */
  private place(primaries: readonly Primary[]): void {
    const { layout, scope, site, engine } = this
    const { key } = this.hot
    const home = engine.link.nodeOf(key)
    if (layout?.primaries !== primaries || layout.home !== home) {
      const candidates = candidatesFor(key, primaries, site.dedicated ? undefined : home)
      this.layout = { primaries, home, candidates }
      // The key's old node sends no invalidations for it.
      if (layout && layout.home !== home) engine.invalidated(key)
    } else if (this.watch && this.copies.length === this.places - this.originals) return
    if (scope === undefined) return
    this.replace(
      (this.layout?.candidates ?? []).slice(0, this.places - this.originals).map(({ node, tag }) => {
        const name = storedName('copy', tag, scope, key)
        const known = this.copies.find((copy) => copy.name === name && copy.node === node)
        return known ?? new Copy(engine, this, name, node)
      }),
    )
  }

  private replace(copies: Copy[]): void {
    for (const copy of this.copies.filter((old) => !copies.includes(old))) {
      copy.forget()
      this.engine.copies.purges.add(copy)
    }
    this.copies = copies
  }
}
