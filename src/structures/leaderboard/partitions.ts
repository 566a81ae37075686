import { groupBy } from '../shared/groups.ts'
import { bucketOf } from '../shared/placement.ts'
import { type Change, parseScore } from './changes.ts'
import type { Item, Place } from './order.ts'

/** How one board is stored. Positions count from the highest score, starting at 0. */
export interface Partitions {
  /** Gives each change its outcome. One call at a time. */
  apply(changes: readonly Change[]): Promise<void>
  /** These two leave out members that are not on the board. */
  scores(members: readonly string[]): Promise<Map<string, number>>
  places(members: readonly string[]): Promise<Map<string, Place>>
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

/** Asks each bucket once for the scores of the members that hash to it. */
export async function gatherScores(
  members: readonly string[],
  buckets: number,
  read: (bucket: number, members: string[]) => Promise<unknown>,
): Promise<Map<string, number>> {
  const scores = new Map<string, number>()
  await Promise.all(
    [...groupBy(new Set(members), (member) => bucketOf(member, buckets))].map(async ([bucket, group]) => {
      for (const [at, raw] of ((await read(bucket, group)) as unknown[]).entries()) {
        const score = parseScore(raw)
        if (score !== null) scores.set(group[at] as string, score)
      }
    }),
  )
  return scores
}
