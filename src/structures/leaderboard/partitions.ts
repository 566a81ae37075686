import type { Change } from './changes.ts'
import type { Item } from './order.ts'

/** How one board is stored. Positions count from the highest score, starting at 0. */
export interface Partitions {
  /** Gives each change its outcome. One call at a time. */
  apply(changes: readonly Change[]): Promise<void>
  score(member: string): Promise<number | null>
  standing(member: string): Promise<{ score: number; rank: number } | null>
  page(offset: number, count: number): Promise<Item[]>
  size(): Promise<number>
  delete(): Promise<void>
}

export interface BoardSettings {
  /** Without the `keyPrefix`. */
  name: string
  buckets: number | undefined
  ranges: readonly number[] | undefined
  cap: number | undefined
  /** Unix milliseconds. */
  expiresAt: number | undefined
}
