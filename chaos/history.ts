/** What the processes record and the checker reads. */

/** Milliseconds on the machine's monotonic clock, which all its processes share. */
export const now = (): number => Number(process.hrtime.bigint() / 1000n) / 1000

export type Call =
  /** `exact` is for a read that may not use its key's `maxStale`. */
  | { kind: 'read'; key: string; exact?: boolean }
  /** Its value is the number that the key holds from now on. */
  | { kind: 'write'; key: string }
  /** A read and a write, issued without waiting in between. Its value is the read's minus the write's. */
  | { kind: 'read-then-write' | 'write-then-read'; key: string }
  /** Its value is how many milliseconds before the call the answer had expired. */
  | { kind: 'read-expiring' | 'write-expiring'; key: string }
  | Change
  | { kind: 'total'; round: number; of: Summed }

export type Summed = 'counter' | 'tally'

/** A call that changes a total. It is also recorded before it is made, since its process may be killed. */
export type Change =
  | { kind: 'add'; round: number; of: Summed; units: number }
  | { kind: 'take' | 'release'; round: number; order: string; units: number }

/** `at` is taken after the answer and `start` before the call, so the real operation lies between them. */
export type Operation<Made extends Call = Call> = Made & {
  type: 'operation'
  at: number
  start: number
  /** Whose own writes it must see. All connections to the proxy are one client. */
  client: string
  value?: number
  error?: string
  /** The error's code, or else its class. */
  errorCode?: string
}

export interface Served {
  sharedReads: number
  cachedReads: number
  copyReads: number
}

export interface LedgerLine {
  units: number
  released: boolean
}

/** What a primary held and its replica lacked, read from both while the primary took no writes. */
export interface Loss {
  type: 'loss'
  /** From here on the primary answered nothing. */
  at: number
  /** From here on the replica may have missed writes. */
  cutAt: number
  round: number
  /** For each register or row that differed, the number on the replica. */
  kept: Record<string, number>
  /** Increments of registers. */
  writes: number
  units: Record<Summed, number>
  /** Orders whose line of the ledger differed. */
  orders: string[]
  /** Units that a bucket forgot it had sent to another, and that can therefore be sold twice. */
  forgottenUnits: number
  stockDiffered: boolean
}

/** A round's results, read when none of its calls is under way. */
export interface Audit {
  type: 'audit'
  at: number
  round: number
  totals: Record<Summed, number>
  stock: {
    added: number
    /** Read from the buckets with a bare client. */
    ledger: Record<string, LedgerLine>
    reported: { added: number; sold: number; remaining: number }
    /** Whether one order could take all that was reported to remain, and another one unit more. */
    soldTheRest: boolean
    soldMore: boolean
  }
}

export type Entry =
  | Operation
  | { type: 'begin'; at: number; change: Change }
  /** A process has nothing earlier left to report. `served` counts since its last beat. */
  | { type: 'beat'; at: number; client: string; served?: Served }
  /** While it is on, calls may fail, and client libraries may send them again. */
  | { type: 'disturbance'; at: number; on: boolean }
  | Loss
  | Audit
