import type { Key } from '../../redis/key.ts'

export type Vendor = 'redis' | 'valkey'

export interface RdbKey {
  db: number
  key: Key
  /** As TYPE names it. */
  type: string
  /** As OBJECT ENCODING names it. */
  encoding: string
  /** For a string, its length. A module's value counts as one. */
  elements: number
  /** An estimate of what `MEMORY USAGE <key> SAMPLES 0` gave on the server that wrote the dump. */
  bytes: number
  /** Milliseconds since the epoch. It may be in the past. */
  expiresAt?: number
  /** Saved under an LRU policy. */
  idleSeconds?: number
  /** The logarithmic counter, 0 to 255, saved under an LFU policy. */
  frequency?: number
}

/** What a dump says about itself before its first key. */
export interface RdbInfo {
  vendor: Vendor
  /** The version of the file format. */
  version: number
  /** Such as 7.2.4. */
  serverVersion?: string
  /** Milliseconds since the epoch. */
  createdAt?: number
  /** The auxiliary fields, such as `used-mem`, without script bodies and slot sizes. */
  aux: Record<string, string>
}

export interface RdbSummary extends RdbInfo {
  keys: number
  /** False if the server wrote no checksum, so that damage inside a value cannot be seen. */
  verified: boolean
}

export interface RdbOptions {
  /** Called once, before the first key. */
  onStart?: (info: RdbInfo) => void
  /** Checked between chunks. */
  signal?: AbortSignal
}
