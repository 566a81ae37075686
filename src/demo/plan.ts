import type { Seeds } from './shop.ts'
import type { Latency } from './traffic.ts'

export const STORM_PER_SEC = 200_000
export const BROWSING_PER_SEC = 1500
export const BYSTANDERS_PER_SEC = 500
export const SALES_PER_SEC = 5
export const RULE = { match: 'product:*', maxStale: '1s' }
/** With memory off, so that every read shows in the nodes' figures. */
export const COPIES_RULE = { ...RULE, copies: 3, local: false }
/** The storm is absorbed once this share of the application's reads needs no command of its own. */
export const ABSORBED_SHARE = 0.9

export const MODES = ['bare', 'attached', 'rule', 'copies'] as const
export type Mode = (typeof MODES)[number]

export const RULES = { attached: [], rule: [RULE], copies: [COPIES_RULE] }

export interface AppPlan {
  seeds: Seeds
  mode: Mode
  durationMs: number
}

/** The sale that goes on while somebody looks at the console. */
export interface FleetPlan {
  seeds: Seeds
  serverUrl: string
}

/** What the application measured of the storm. Times count from its start; null means never. */
export interface StormFigures extends Latency {
  reads: number
  turnedAway: number
  elapsedMs: number
  detectMs: number | null
  absorbMs: number | null
}

export type AppMessage =
  | { type: 'ready' }
  | { type: 'progress'; reads: number; elapsedMs: number }
  | { type: 'done'; figures: StormFigures }
  | { type: 'failed'; reason: string }
