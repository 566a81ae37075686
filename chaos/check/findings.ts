export type ViolationKind =
  | 'stale-read'
  | 'past-max-stale'
  | 'past-ttl'
  | 'missed-own-write'
  | 'out-of-order'
  | 'wrong-value'
  | 'write-lost'
  | 'stale-row'
  | 'total-too-low'
  | 'total-too-high'
  | 'order-not-held'
  | 'order-not-made'
  | 'oversold'
  | 'refused-with-stock'
  | 'stock-totals'
  | 'failed-in-calm'
  | 'wrong-error'
  | 'no-recovery'
  | 'crash'
  | 'stray-key'
  | 'value-in-log'
  | 'memory-grows'
  | 'not-exercised'

export interface Violation {
  kind: ViolationKind
  count: number
  examples: { at: number; detail: string }[]
}

const MAX_EXAMPLES = 5

/** Counts every violation, and keeps the first few of each kind. */
export class Findings {
  private readonly byKind = new Map<ViolationKind, Violation>()

  add(kind: ViolationKind, at: number, detail: string): void {
    const violation = this.byKind.get(kind) ?? { kind, count: 0, examples: [] }
    this.byKind.set(kind, violation)
    if (violation.count++ < MAX_EXAMPLES) violation.examples.push({ at, detail })
  }

  list(): Violation[] {
    return [...this.byKind.values()]
  }
}
