import { LRUCache } from 'lru-cache'
import { type Key, printKey } from '../redis/key.ts'

const MAX_KEYS = 1000
const MAX_CALLERS = 64
const SHOWN = 5

export interface CallerShare {
  /** Its address, and its name if it has set one. */
  client: string
  share: number
}

/** Which clients use each hot key, from a sample of their commands. */
export class Callers {
  private readonly byKey = new LRUCache<string, Map<string, number>>({ max: MAX_KEYS })

  count(key: Key, client: string): void {
    const name = printKey(key)
    const counts = this.byKey.get(name) ?? new Map<string, number>()
    if (counts.size < MAX_CALLERS || counts.has(client)) counts.set(client, (counts.get(client) ?? 0) + 1)
    this.byKey.set(name, counts)
  }

  /** Halves every count, so that old traffic fades and makes room. */
  age(): void {
    for (const counts of this.byKey.values()) {
      for (const [client, count] of counts) {
        if (count < 0.1) counts.delete(client)
        else counts.set(client, count / 2)
      }
    }
  }

  /** `name` is as in reports. */
  of(name: string): CallerShare[] {
    return topShares(this.byKey.peek(name) ?? new Map())
  }
}

export function topShares(counts: Map<string, number>): CallerShare[] {
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0)
  const shares = [...counts].map(([client, count]) => ({ client, share: total > 0 ? count / total : 0 }))
  return shares.sort((a, b) => b.share - a.share).slice(0, SHOWN)
}
