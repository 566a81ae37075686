import type { NodeLoad } from './meter.ts'
import type { COPIES_RULE, Mode, RULE } from './plan.ts'
import type { Latency } from './traffic.ts'

export interface RunReport {
  mode: Mode
  /** Reads of the hot key that were answered. */
  readsPerSec: number
  turnedAwayPerSec: number
  /** Reads of the hot key that reached Redis, copies included, by the nodes' own count. */
  redisReadsPerSec: number
  /** Those of them that reached the key's own node. */
  hotNodeReadsPerSec: number
  hotKey: Latency
  bystanders: Latency
  /** From the start of the storm; null if it never happened. */
  detectMs: number | null
  absorbMs: number | null
  nodes: NodeLoad[]
}

export interface DemoReport {
  server: string
  cores: number
  durationMs: number
  hotKey: { key: string; bytes: number; port: number; offeredPerSec: number; writesPerSec: number }
  rule: typeof RULE
  copiesRule: typeof COPIES_RULE
  /** Measured before any storm. */
  calmBystanders: Latency
  runs: RunReport[]
}

export interface StormProgress {
  mode: Mode
  /** From 0 to 1. */
  done: number
  readsPerSec: number
  hotPort: number
  nodes: NodeLoad[]
}

export interface DemoListener {
  onStep(message: string): void
  onProgress(progress: StormProgress): void
  onRun(run: RunReport): void
}
