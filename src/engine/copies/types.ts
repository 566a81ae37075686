/** Where a hot key's reads are served. */
export interface CopiesReport {
  /** The places that the rule or the demand asks for. */
  wanted: number
  /** The places that there are nodes for. The original is one, unless the copies are on a dedicated Redis. */
  places: number
  /** How many more nodes it would take. */
  shortfall: number
  /** The nodes that hold a copy which this client can read now. */
  nodes: string[]
}

/** Totals since `attach`. */
export interface CopyStats {
  /** The hot keys that are under a rule with copies now. */
  keys: number
  /** Reads that a copy answered. */
  reads: number
  /** Reads that were sent to a copy, and then to the original after all. */
  fallbacks: number
  fills: number
  /** Copies removed because the original changed, or because they were no longer needed. */
  purges: number
  /** Commands on copies that failed or were not answered in time. */
  failures: number
  /** Copies that the reconciler found to differ from their original. */
  drift: number
}
