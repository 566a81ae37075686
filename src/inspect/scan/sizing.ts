import type { Argument } from '../../redis/key.ts'
import type { SizedKey } from './types.ts'

export const LENGTH_COMMANDS: Record<string, string | undefined> = {
  string: 'strlen',
  hash: 'hlen',
  list: 'llen',
  set: 'scard',
  zset: 'zcard',
  stream: 'xlen',
}

/** MEMORY USAGE looks at this many elements. Its default of five is far out for a skewed collection. */
export const SAMPLES = 5000
/** An element that MEMORY USAGE visits takes at least this much memory, which bounds the visits. */
export const BYTES_PER_VISIT = 48
/** Work is counted in small keys, and one costs about as much as this many visits. */
export const VISITS_PER_KEY = 20

/** Counting elements touches a key's LRU and LFU data, so it is done only from these sizes up. */
export interface CountFrom {
  string: number
  collection: number
}

/** One short turn on the server: either the next page of a SCAN, or keys that are already named. */
export interface Step {
  db: number
  scan?: { cursor: string; match: string }
  names: Argument[]
  /** In small keys. */
  budget: number
  countFrom: CountFrom
}

export interface StepResult {
  cursor: string | undefined
  /** Decoded on demand, so that the next step can be sent first. */
  sized(): SizedKey[]
  /** The keys that the budget did not reach. */
  rest: Argument[]
  /** How many keys the server would not describe. */
  refused: number
}
