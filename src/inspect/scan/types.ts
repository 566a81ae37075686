import type { Key } from '../../redis/key.ts'

/** What is known of one key, from a server or from a dump. */
export interface SizedKey {
  db: number
  key: Key
  /** As TYPE names it. */
  type: string
  /** For a string, its length. Unknown if it was not counted, or cannot be. */
  elements: number | undefined
  bytes: number
  /** Unix milliseconds. */
  expiresAt?: number
  idleSeconds?: number
  frequency?: number
}

export type Grade = 'fine' | 'big' | 'huge'

export interface Remedy {
  kind: 'guard' | 'page' | 'split' | 'cap' | 'delete' | 'remodel' | 'archive'
  advice: string
  /** Quoted for a POSIX shell. */
  command?: string
  /** One entry for a policy's `rules`, as YAML. */
  rule?: string
}

export interface ReportedKey {
  db: number
  /** In the printed form, which every command accepts. */
  key: string
  type: string
  elements: number | null
  bytes: number
  /** Whether `bytes` comes from a sample or a model, as against the server's count of every element. */
  estimated: boolean
  grade: Grade
  template: string
  /** The shard's primary, or the file. */
  node: string
  slot?: number
  expiresAt: number | null
  idleSeconds?: number
  frequency?: number
  /** Cheapest first. Empty for a key that is fine. */
  remedies: Remedy[]
}

export interface Usage {
  keys: number
  bytes: number
}

export interface TemplateUsage extends Usage {
  template: string
  noTtlKeys: number
  noTtlBytes: number
}

export interface NodeUsage extends Usage {
  node: string
  /** The replica that was read in the primary's place. */
  replica?: string
  server?: string
  complete: boolean
}

export interface ExpiryBunch {
  /** Unix milliseconds. */
  at: number
  seconds: number
  keys: number
  /** Set where most of the keys are known to share one. */
  template?: string
}

export interface Thresholds {
  /** A string is big from this length. */
  stringBytes: number
  /** A collection is big from this many elements, or from this much memory. */
  elements: number
  collectionBytes: number
}

export interface Change {
  /** Unknown for a key that the earlier report does not list. */
  bytesBefore: number | null
  bytes: number
  growth: number | null
}

export interface Comparison {
  /** When the earlier scan's data was current. */
  since: number
  keysGrowth: number
  bytesGrowth: number
  templates: (Change & { template: string; keysBefore: number; keys: number })[]
  keys: (Change & { db: number; key: string })[]
  /** Why the two scans may not be comparable. */
  caveats: string[]
}

/** Every list is largest first. */
export interface ScanReport extends Usage {
  format: 'heatsink-scan/1'
  /** The URL without credentials, or the files. */
  source: string
  match: string | null
  /** When the data was current, in Unix milliseconds. */
  at: number
  complete: boolean
  /** Why it is not complete. */
  gaps: string[]
  notes: string[]
  /** The file to pass as `resume`, to go on with an unfinished scan. */
  resume?: string
  thresholds: Thresholds
  /** All keys that are big or huge, listed or not. */
  bigKeys: number
  biggest: ReportedKey[]
  /** Collections, by elements. */
  longest: ReportedKey[]
  /** By LFU counter, where a dump has them. */
  hottest: ReportedKey[]
  templates: TemplateUsage[]
  types: (Usage & { type: string })[]
  dbs: (Usage & { db: number })[]
  nodes: NodeUsage[]
  slots: (Usage & { slot: number })[]
  noTtl: Usage & { biggest: ReportedKey[] }
  expiryBunches: ExpiryBunch[]
  /** The limits of `failOver` that were passed. */
  failures: string[]
  comparison?: Comparison
}

export interface ScanProgress extends Usage {
  /** From 0 to 1, where the total is known. */
  fraction: number | undefined
}
