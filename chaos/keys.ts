import type { PolicyInput } from '../src/index.ts'

export const MAX_STALE_MS = 400

const named = (family: string, count: number): string[] =>
  Array.from({ length: count }, (_, n) => `${family}:${n}`)

/** Each holds a number that is only ever incremented, so an answer shows how old it is. */
export const REGISTERS = {
  /** Too many to be hot. */
  plain: named('plain', 40),
  /** One slot, so that their reads can be merged into a snapshot. */
  shared: named('shared:{s}', 2),
  cached: named('cached:{c}', 3),
  /** Hashes, with the number in `FIELD`. */
  record: named('record', 1),
  copied: named('copied', 3),
  /** Served by copies, with nothing in memory. */
  remote: named('remote', 2),
}
/**
 * An own write evicts a key, which hides whether anything else would have. So only the proxy's clients write the
 * second hot key of a family, and only the SDK's the third.
 */
export const mayWrite = (key: string, door: 'sdk' | 'proxy'): boolean =>
  !key.endsWith(door === 'sdk' ? ':1' : ':2')

export const FIELD = 'n'
export const ALL_REGISTERS: string[] = Object.values(REGISTERS).flat()
export const HOT_REGISTERS: string[] = ALL_REGISTERS.filter((key) => !REGISTERS.plain.includes(key))

/** Cached keys whose value is the time at which they expire. */
export const EXPIRING: string[] = named('expiring', 2)

/** Rows of a database that are read with `fetch` and changed with `invalidate`. */
export const ROWS: string[] = ['row:exact', 'row:cached']
/** A row that one process alone changes, with `put`. */
export const ownRow = (app: number): string => `row:own:${app}`
/** Part of every row, and so never part of a log. */
export const PRIVATE_TEXT = 'private-row-text'

export const FILLER = 'filler'
/** The name of a round's counter and stock. */
export const roundName = (round: number): string => `round-${round}`
/** A plain number that a round increments through the proxy only. */
export const tallyKey = (round: number): string => `tally:${round}`

const maxStale = `${MAX_STALE_MS}ms` as const

export const POLICY = {
  rules: [
    { match: 'shared:*', pin: true },
    ...['cached:*', 'record:*', 'expiring:*', 'row:cached'].map((match) => ({ match, pin: true, maxStale })),
    { match: 'copied:*', pin: true, maxStale, copies: 3 },
    { match: 'remote:*', pin: true, maxStale, copies: 3, local: false },
  ],
} satisfies PolicyInput

/** How old an answer may be. It is stated apart from the policy, so that the check does not rest on Heatsink's matching. */
export function boundOf(key: string): number {
  return /^(cached:|record:|copied:|remote:|row:cached$)/.test(key) ? MAX_STALE_MS : 0
}

export const isRow = (key: string): boolean => key.startsWith('row:')
export const isRecord = (key: string): boolean => key.startsWith('record:')

export const REGISTER_RANGE = 1e9

/** Each register counts in a range of its own, so another key's answer shows. */
export const firstValueOf = (key: string): number => (ALL_REGISTERS.indexOf(key) + 1) * REGISTER_RANGE

export function isWorkloadKey(key: string): boolean {
  return ALL_REGISTERS.includes(key) || EXPIRING.includes(key) || /^(row|tally):/.test(key)
}
