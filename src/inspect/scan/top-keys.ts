import { detach } from '../../redis/key.ts'
import type { SizedKey } from './types.ts'

export interface KeptKey extends SizedKey {
  /** The index of its shard or file. */
  source: number
}

/** The keys with the highest scores. Most keys cost one comparison with `floor`. */
export class TopKeys {
  /** A key must score more than this to be worth offering. */
  floor = -1
  readonly #size: number
  readonly #score: (key: SizedKey) => number
  #kept: KeptKey[] = []

  constructor(size: number, score: (key: SizedKey) => number) {
    this.#size = size
    this.#score = score
  }

  offer(sized: SizedKey, source: number): void {
    const { db, key, type, elements, bytes, expiresAt, idleSeconds, frequency } = sized
    // A name may be a slice of a large buffer, which it would keep alive.
    this.#kept.push({
      db,
      key: detach(key),
      type,
      elements,
      bytes,
      expiresAt,
      idleSeconds,
      frequency,
      source,
    })
    if (this.#kept.length >= 2 * this.#size) this.list()
  }

  list(): KeptKey[] {
    const unique = new Map(this.#kept.map((key) => [`${key.source} ${key.db} ${key.key}`, key]))
    this.#kept = [...unique.values()].sort((a, b) => this.#score(b) - this.#score(a)).slice(0, this.#size)
    const last = this.#kept[this.#size - 1]
    if (last) this.floor = this.#score(last)
    return this.#kept
  }
}
