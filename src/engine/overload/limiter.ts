import { createHash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.ts'
import type { Random } from '../../base/random.ts'
import type { Limit } from '../../policy/overload.ts'
import { detach, type Key, toArgument } from '../../redis/key.ts'
import type { Advice } from '../advice.ts'
import type { Commands } from '../commands.ts'
import type { Link } from '../link.ts'
import type { Warnings } from '../warnings.ts'
import { type Allowance, TokenBucket } from './allowance.ts'
import { FleetAllowance, LEASE } from './fleet-allowance.ts'

/** The least recently used key goes first, and its bucket has long been full again. */
export const MAX_KEYS_WITH_STATE = 50_000

export interface LimiterParts {
  link: Link
  clock: Clock
  random: Random
  commands: Commands
  warnings: Warnings
  advice: ReadonlyMap<Key, Advice>
}

/** The allowance of each key under a limit. One that is unchanged by a new policy carries on. */
export class Limiter {
  private readonly parts: LimiterParts
  /** Keeps the gateway's count of a key apart from the client's, since one request may pass both. */
  private readonly door: string
  private readonly changed: () => void
  private readonly entries = new LRUCache<Key, { limit: Limit; allowance: Allowance }>({
    maxSize: MAX_KEYS_WITH_STATE,
    sizeCalculation: (_, key) => 1 + (key.length >> 8),
  })

  constructor(parts: LimiterParts, door: 'client' | 'gateway', changed: () => void) {
    this.parts = parts
    this.door = door
    this.changed = changed
  }

  allowance(key: Key, limit: Limit, now: number): Allowance {
    const entry = this.entries.get(key)
    if (entry && entry.limit !== limit && JSON.stringify(entry.limit) === JSON.stringify(limit))
      entry.limit = limit
    if (entry?.limit === limit) return entry.allowance
    const kept = detach(key)
    const allowance = limit.scope === 'fleet' ? this.forFleet(kept, limit, now) : new TokenBucket(limit, now)
    this.entries.set(kept, { limit, allowance })
    return allowance
  }

  private forFleet(key: Key, limit: Limit, now: number): Allowance {
    const { link, clock, random, commands, warnings } = this.parts
    const lease = async (wanted: number, spent: number): Promise<number> => {
      // Out of the command that is being judged.
      await undefined
      // Named by a digest, which keeps it off the hot key's own slot and keeps hidden names out of Redis's logs.
      const digest = createHash('sha1').update(toArgument(key)).digest('base64url')
      const bucket = `${link.keyPrefix}heatsink:limit:v1:${this.door}:${digest}`
      const granted = await commands.evalAhead(LEASE, bucket, [limit.perSecond, wanted, spent].map(String))
      warnings.withdraw('fleet-limit-local')
      return Number(granted)
    }
    const failed = (): void => warnings.once('fleet-limit-local')
    const share = (): number => this.parts.advice.get(key)?.share ?? 1
    return new FleetAllowance(limit, { clock, random, lease, changed: this.changed, failed, share }, now)
  }
}
