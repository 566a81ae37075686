export const CHECKS = ['detection', 'caching', 'copies', 'limits', 'degrading', 'alert', 'delivery'] as const
export type CheckName = (typeof CHECKS)[number]

export interface Check {
  name: CheckName
  /** `skipped` means that it does not apply to these keys or this Redis. */
  outcome: 'fired' | 'failed' | 'skipped'
  /** Since the storm began. Null unless it fired. */
  atMs: number | null
  /** Since its rule was sent, or for the others since the storm began. */
  tookMs: number | null
  detail: string
}

export interface DrillPlan {
  /** Without user and password. */
  url: string
  campaign: string | null
  keys: string[]
  /** On each key. */
  perSec: number
  agents: number
  budgetMs: number
}

export interface DrillReport extends DrillPlan {
  deployment: string
  /** No check failed. */
  passed: boolean
  checks: Check[]
  reads: number
  elapsedMs: number
}
