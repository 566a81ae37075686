import type { Counts } from '../detect/counts.ts'
import type { KeyStats } from '../detect/key-stats.ts'
import type { Rule } from '../policy/schema.ts'
import type { Key } from '../redis/key.ts'
import { slotOf } from '../redis/slots.ts'
import type { Spread } from './copies/spread.ts'
import type { Read } from './read.ts'

/** Why a key under `maxStale` is not in memory. */
export type Obstacle = 'rewritten' | 'full' | 'refused' | 'member-ttl'

/** What the engine keeps for a key while it is hot. */
export class HotKey {
  readonly key: Key
  readonly stats: KeyStats
  readonly counts: Counts
  /** Zero outside Cluster, where all keys can be read together. */
  readonly slot: number
  readonly reads: Map<string, Read> = new Map()
  /** The plain GET, which is common enough to skip the map for. */
  get: Read | undefined = undefined
  rule: Rule | undefined = undefined
  /** Zero unless a rule has it served from memory. */
  maxStale = 0
  /** The `maxStale` of a rule in observe mode. */
  observedStale = 0
  /** Its copies, if its rule asks for any. */
  spread: Spread | undefined = undefined

  /** Changes whenever the key may have changed. A fill that spans a change is thrown away. */
  version = 0
  /** Something is cached, being filled or observed, so a change has work to do. */
  holds = false
  /** The reads that the next fill loads. */
  readonly wanted: Set<Read> = new Set()
  filling: Promise<void> | undefined = undefined
  /** Cached reads since the last fill. */
  hits = 0
  /** The version at the start of the last fill, until that fill has been judged. */
  filledVersion: number | undefined = undefined
  /** Fills in a row that did not pay for themselves. */
  wasted = 0
  pausedUntil = 0
  obstacle: Obstacle | undefined = undefined
  /** Roughly the seconds that it has been hot. */
  sweeps = 0
  suggested = false

  constructor(stats: KeyStats, clustered: boolean) {
    this.key = stats.key
    this.stats = stats
    this.counts = stats.pending
    this.slot = clustered ? slotOf(stats.key) : 0
  }

  apply(rule: Rule | undefined): void {
    this.rule = rule
    this.maxStale = rule?.observe || rule?.local === false ? 0 : (rule?.maxStale ?? 0)
    this.observedStale = rule?.observe ? (rule.maxStale ?? 0) : 0
    this.wanted.clear()
    this.wasted = 0
    this.pausedUntil = 0
    this.obstacle = undefined
    for (const read of this.reads.values()) read.retryAt = 0
  }
}
