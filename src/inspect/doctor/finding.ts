import type { Key } from '../../redis/key.ts'
import type { Remedy } from '../scan/types.ts'
import type { Evidence, NodeEvidence } from './evidence.ts'

export type FindingKind =
  | 'big-key'
  | 'hot-key'
  | 'hot-slot'
  | 'slow-script'
  | 'slow-command'
  | 'blocking-del'
  | 'memory-skew'
  | 'heavy-slot'
  | 'memory-full'
  | 'falling-hit-rate'
  | 'mass-expiry'
  | 'fork-stall'
  | 'disk-stall'
  | 'output-buffer'
  | 'replication-lag'
  | 'connection-pressure'
  | 'node-down'

export interface Finding {
  kind: FindingKind
  /** `critical` is hurting now. `warning` did so in the last minutes, or will. */
  severity: 'critical' | 'warning'
  summary: string
  key?: string
  /** Other keys that its words name. Those of a `big-key` are only the start of a name. */
  mentions?: string[]
  db?: number
  /** On a `big-key`: whether the key is hot too. */
  hot?: boolean
  slot?: number
  node: string
  evidence: string[]
  /** The first thing to do. Its last lines are the `rule` or the `command`. */
  remedy: string
  /** A policy, as YAML. */
  rule?: string
  /** For a POSIX shell. */
  command?: string
  /** On a `big-key`: the lasting remedies, cheapest first. */
  afterwards?: Remedy[]
  /** What not to do first. */
  avoid: string
}

/** A finding as a judge gives it. Lines of evidence that do not apply may be left falsy. */
export interface Suspicion extends Omit<Finding, 'severity' | 'key' | 'node' | 'evidence'> {
  rank: number
  key?: Key
  evidence: (string | false | undefined)[]
}

export type Judge = (node: NodeEvidence, all: Evidence) => Suspicion[]

/** A cause ranks above its symptoms, and what is happening above what has happened or may. */
export const RANK = {
  down: 100,
  refusing: 95,
  /** Up to 20 more, for the share of the time that the node was blocked. */
  blocking: 70,
  buffering: 68,
  massExpiry: 66,
  hotSlot: 65,
  /** Up to 4 more, for the share of the traffic. */
  hotKey: 60,
  hitRate: 58,
  churn: 56,
  /** Anything lower is a warning. */
  critical: 55,
  /** Up to 10 less, with age. */
  past: 50,
  heavySlot: 34,
  skew: 32,
  /** Up to 1 more, for size. */
  idleBigKey: 30,
  explainedSkew: 25,
} as const
