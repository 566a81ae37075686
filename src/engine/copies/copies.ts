import type { Key } from '../../redis/key.ts'
import type { Primary } from '../../redis/tags.ts'
import type { Engine } from '../engine.ts'
import type { HotKey } from '../hot-key.ts'
import { type Link, OVERTAKEN, request } from '../link.ts'
import { dialectOf, type Question, scopeOf, viewerOf } from './identity.ts'
import { Purges } from './purges.ts'
import { CopyReads } from './reads.ts'
import { Site } from './site.ts'
import { Spread, type Watch } from './spread.ts'
import type { CopyStats } from './types.ts'

/** The warning is withdrawn when nothing has failed for this long. */
const RECOVERED_MS = 5000

type Identity = Omit<Watch, 'since'>

/** Keeps copies for every hot key whose rule asks for them. */
export class Copies {
  readonly totals: Omit<CopyStats, 'keys'> = {
    reads: 0,
    fallbacks: 0,
    fills: 0,
    purges: 0,
    failures: 0,
    drift: 0,
  }
  readonly reads: CopyReads
  readonly purges: Purges
  private readonly engine: Engine
  private readonly spreads = new Set<Spread>()
  private readonly sites = new Map<Link, Site>()
  private readonly identities = new Map<string, Promise<Identity>>()
  private failedAt = 0

  constructor(engine: Engine) {
    this.engine = engine
    this.reads = new CopyReads(engine)
    this.purges = new Purges(engine)
  }

  get size(): number {
    return this.spreads.size
  }

  /** Call when a key has been given a rule, or has lost it. */
  apply(hot: HotKey): void {
    const { engine } = this
    const { rule, spread } = hot
    if (spread) {
      hot.spread = undefined
      this.spreads.delete(spread)
      spread.close()
    }
    if (!rule || rule.observe || (rule.copiesOn === undefined && (rule.copies ?? 1) === 1)) return
    const link = rule.copiesOn === undefined ? engine.link : (engine.dedicated.get(rule.copiesOn) as Link)
    const site = this.sites.get(link) ?? new Site(engine, link)
    this.sites.set(link, site)
    hot.spread = new Spread(engine, hot, rule, site)
    this.spreads.add(hot.spread)
  }

  /** Any key may have changed, and so may the connection's user, db or server. */
  changedAll(): void {
    this.identities.clear()
    for (const spread of this.spreads) spread.changed()
  }

  /** The application's write of these keys has ended. */
  written(keys: readonly (Key | null)[]): void {
    for (const key of keys) if (key !== null) this.engine.hotKeys.get(key)?.spread?.purgeSoon()
  }

  /** Asked on the application's own connection, which may have changed its user or db since it was made. */
  identityFor(key: Key, { dedicated }: Site): Promise<Identity> {
    const { link, reader } = this.engine
    const id = `${dedicated} ${link.nodeOf(key)}`
    const known = this.identities.get(id)
    if (known) return known
    const ask: Question = (name, ...args) =>
      reader.isOpen() ? request(link, 'primary', key, name, args) : Promise.reject(OVERTAKEN)
    const identity = Promise.all([viewerOf(ask, dedicated), dialectOf(ask)]).then(([viewer, dialect]) => ({
      scope: scopeOf(viewer),
      dialect: dialect + (link.dialect ?? ''),
    }))
    this.identities.set(id, identity)
    identity.catch(() => this.identities.delete(id))
    return identity
  }

  failed(): void {
    if (this.engine.closed) return
    this.totals.failures++
    this.failedAt = this.engine.clock.now()
    this.engine.warnings.once('copies-failing')
  }

  /** A copy differs from its original. Whatever missed one copy has missed the others and memory too. */
  drifted({ hot }: Spread): void {
    this.totals.drift++
    this.engine.invalidated(hot.key)
    this.engine.emit('drift', this.engine.reports.key(hot.stats))
  }

  tick(now: number): void {
    const { reader, warnings, link } = this.engine
    this.reads.tick()
    this.purges.tick(now)
    if (now - this.failedAt > RECOVERED_MS) warnings.withdraw('copies-failing')
    const maps = new Map<Site, readonly Primary[]>()
    let short = false
    for (const spread of reader.enabled && link.isReady() ? this.spreads : []) {
      const { site } = spread
      if (!site.link.isReady()) {
        if (now - this.failedAt > RECOVERED_MS / 2 && spread.watch) this.failed()
        continue
      }
      const primaries = maps.get(site) ?? site.link.primaries()
      maps.set(site, primaries)
      spread.tick(now, primaries)
      short ||= spread.shortfall > 0
    }
    if (short) warnings.once('copies-short')
    else warnings.withdraw('copies-short')
  }
}
