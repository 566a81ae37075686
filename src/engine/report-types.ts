import type { HotReason } from '../detect/key-stats.ts'
import type { RuleInput } from '../policy/input.ts'
import type { CopiesReport, CopyStats } from './copies/types.ts'
import type { Obstacle } from './hot-key.ts'
import type { BreakerReport } from './overload/breakers.ts'
import type { HeavyCommandReport } from './overload/heavy-commands.ts'
import type { Phase, Timing } from './telemetry.ts'
import type { TrackingStatus } from './tracking.ts'
import type { Warning } from './warnings.ts'

/** Rates over the last few seconds, as this client sees them. */
export interface Rates {
  /** Demand: every read that the application made, however it was answered. */
  readsPerSec: number
  writesPerSec: number
  /** The payload of that demand. */
  bytesPerSec: number
  /** The reads that reached Redis. */
  redisReadsPerSec: number
  sharedReadsPerSec: number
  cachedReadsPerSec: number
  /** The reads that a rule in observe mode would have served from memory. */
  wouldCacheReadsPerSec: number
  /** The calls that a rule kept from Redis. */
  refusedPerSec: number
  /** The reads that got a last known value or a fallback. */
  degradedReadsPerSec: number
  /** The calls that a rule in observe mode would have kept from Redis. */
  wouldRefusePerSec: number
}

export type KeyKind = 'read-hot' | 'write-hot' | 'big' | 'big-and-hot' | 'normal'

export interface HotKeyReport extends Rates {
  /** As Redis stores it. A name that is not text is escaped, and a hidden one is replaced by its template. */
  key: string
  hot: boolean
  kind: KeyKind
  /** Why it is hot. */
  reason: HotReason | null
  template: string
  /** The address of its primary, or `sentinel:<name>`. */
  node: string
  /** Its part of this client's accesses to that node, from 0 to 1. */
  nodeShare: number
  /** Of the commands that reached Redis. Null until one was measured. */
  latencyMs: number | null
  /** The largest recent command or reply. Null until one was measured. */
  valueBytes: number | null
  /** The most elements that a recent reply showed it to have. Null if none did. */
  elements: number | null
  /** Reads per command, among the reads that memory did not answer. 1 means that nothing is shared. */
  sharingRatio: number
  /** The glob of the rule that applies. */
  rule: string | null
  /** `off` without `maxStale` or while not hot, `cached` while in memory, and otherwise why it is not. */
  cache: 'off' | 'observing' | 'filling' | 'cached' | 'transaction' | Obstacle
  /** Null unless it is hot under a rule with copies. */
  copies: CopiesReport | null
  /** A rule that would help, when sharing does not. Whether the data may be stale is for you to judge. */
  suggestion: RuleInput | null
  /** The HTTP routes that ask for it most, where `sink.middleware` sees them. */
  routes: { route: string; share: number }[]
}

export interface TemplateReport extends Rates {
  template: string
  hotKeys: number
}

export interface MemberReport {
  member: string
  /** Its part of the commands on the key that name a member, from 0 to 1. */
  share: number
}

/** Totals since `attach`. A command counts once for each key that it names. */
export interface Totals {
  reads: number
  writes: number
  redisReads: number
  sharedReads: number
  cachedReads: number
  wouldCacheReads: number
  refused: number
  degradedReads: number
  wouldRefuse: number
}

/** An agent's standing with `heatsink serve`. */
export interface ServerStatus {
  /** The agent's id in the console. */
  id: string
  state: 'connecting' | 'connected' | 'unreachable' | 'refused'
  /** The server's name for this Redis. Null, like `policyVersion`, until the server has said. */
  deployment: string | null
  policyVersion: number | null
  /** The ids of the overlays in force. */
  overlays: string[]
}

export interface Stats extends Totals {
  bypassed: boolean
  hotKeys: number
  cache: { entries: number; bytes: number; fills: number; invalidations: number }
  copies: CopyStats
  tracking: TrackingStatus
  /** The calls that are waiting at a limit now. */
  waiting: number
  /** The breakers that are not closed. */
  breakers: BreakerReport[]
  /** The globs given to `degrade`. */
  degraded: string[]
  heavyCommands: HeavyCommandReport[]
  timings: Record<Phase, Timing>
  warnings: Warning[]
  /** Only with the `server` option. */
  server?: ServerStatus
}
