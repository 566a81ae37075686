import type { Key } from '../redis/key.ts'

/**
 * The application's writes that Redis has not answered yet. No fill starts while one is open on its key,
 * since a client can hold a write back or send it again, and the fill would then overtake it:
 *
 * 1. SET is issued, and the cached value is dropped.
 * 2. The node answers TRYAGAIN, and the client waits.
 * 3. A fill reads and stores the old value.
 * 4. SET runs and is acknowledged. Its invalidation is still on the way, or tracking is denied.
 * 5. GET is served the old value.
 */
export class OwnWrites {
  /** Counts by key. `null` stands for every key. */
  private open = new Map<Key | null, number>()

  /** Returns the function to call when the command has been answered or has failed. */
  begin(keys: readonly (Key | null)[]): () => void {
    const { open } = this
    for (const key of keys) open.set(key, (open.get(key) ?? 0) + 1)
    return () => {
      for (const key of keys) {
        const count = open.get(key) ?? 0
        if (count > 1) open.set(key, count - 1)
        else open.delete(key)
      }
    }
  }

  affect(key: Key): boolean {
    return this.open.has(key) || this.open.has(null)
  }

  /** After a lost connection, commands are either sent again, which opens them anew, or never answered. */
  reset(): void {
    this.open = new Map()
  }
}
