import type { Key } from '../redis/key.ts'
import type { KeyStats } from './key-stats.ts'

/** Names may average this many characters before they, rather than their number, fill the table. */
const NAME_BUDGET_PER_KEY = 256
const VICTIMS_CONSIDERED = 8

/** The keys that are followed by name, bounded in number and in the length of their names. */
export class KeyTable {
  private readonly keys = new Map<Key, KeyStats>()
  private nameLength = 0
  /** Kept by the detector. */
  hotCount = 0
  /** The same keys by position, for a hand that goes round them, so that a victim is found in constant time. */
  private readonly ring: KeyStats[] = []
  private hand = 0

  get size(): number {
    return this.keys.size
  }

  get(key: Key): KeyStats | undefined {
    return this.keys.get(key)
  }

  all(): IterableIterator<KeyStats> {
    return this.keys.values()
  }

  hasRoom(key: Key, limit: number): boolean {
    return this.keys.size < limit && this.nameLength + key.length <= limit * NAME_BUDGET_PER_KEY
  }

  add(stats: KeyStats): void {
    this.keys.set(stats.key, stats)
    this.nameLength += stats.key.length
    stats.position = this.ring.push(stats) - 1
  }

  delete(stats: KeyStats): void {
    this.keys.delete(stats.key)
    this.nameLength -= stats.key.length
    const last = this.ring.pop() as KeyStats
    if (last === stats) return
    this.ring[stats.position] = last
    last.position = stats.position
  }

  /**
   * A key that should give way to one with this many accesses a second. A hot key gives way only to traffic
   * that is measured to be far heavier, and a warm one never.
   * A forced entry, given as infinity, replaces any key that is not hot.
   */
  colderThan(perSecond: number, now: number): KeyStats | undefined {
    const forced = perSecond === Number.POSITIVE_INFINITY
    if (forced && this.hotCount === this.keys.size) return undefined
    let victim: KeyStats | undefined
    let lowest = perSecond
    for (let looked = 0; looked < this.keys.size; looked++) {
      if (looked >= VICTIMS_CONSIDERED && (victim || !forced)) break
      this.hand = (this.hand + 1) % this.ring.length
      const stats = this.ring[this.hand] as KeyStats
      if (stats.hot === 'warm' || (stats.hot && forced)) continue
      const rate =
        (stats.meter.accessesPerSecond(now) + stats.pending.accesses) * (stats.hot || stats.big ? 4 : 1)
      if (rate >= lowest) continue
      victim = stats
      lowest = rate
    }
    return victim
  }

  /** The keys to drop so that at most `limit` remain, coldest first. */
  trim(limit: number, now: number): KeyStats[] {
    if (this.keys.size <= limit) return []
    return [...this.keys.values()]
      .filter((stats) => stats.hot !== 'warm')
      .sort((a, b) => a.meter.accessesPerSecond(now) - b.meter.accessesPerSecond(now))
      .slice(0, this.keys.size - limit)
  }
}
