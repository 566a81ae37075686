import type { VNode } from 'preact'
import { useParam } from '../data/location.ts'
import { useNow } from '../data/time.ts'
import { Choices } from './lists.tsx'

const MINUTE = 60_000
const RANGES = new Map([
  ['5m', 5 * MINUTE],
  ['1h', 60 * MINUTE],
  ['6h', 360 * MINUTE],
  ['24h', 1440 * MINUTE],
  ['7d', 7 * 1440 * MINUTE],
  ['30d', 30 * 1440 * MINUTE],
])

export interface Range {
  ms: number
  /** The last five minutes, which are known by the second. */
  isLive: boolean
}

export function useRange(): Range {
  const ms = RANGES.get(useParam('range')[0] ?? '') ?? 5 * MINUTE
  return { ms, isLive: ms === 5 * MINUTE }
}

/** The start of a range for a query. It moves in steps, so that the query stays the same in between. */
export function useRangeStart({ ms }: Range): number {
  return Math.floor(useNow() / MINUTE) * MINUTE - ms
}

export function RangeTabs(): VNode {
  const choices = Object.fromEntries([...RANGES.keys()].map((name) => [name, name]))
  return <Choices label="Time range" param="range" choices={choices} />
}
