/** Something that costs protection, with what to do about it. It never holds a key name or a value. */
export interface Warning {
  code: WarningCode
  message: string
  remedy: string
}

const WARNINGS = {
  'tracking-denied': [
    'Redis refused client tracking, so a write from another client is seen only when maxStale runs out.',
    'Allow +client|id +client|tracking +subscribe &__redis__:invalidate for this user, or keep maxStale short.',
  ],
  'tracking-lost': [
    'A tracking connection failed, so until it is back a write from another client is seen only when maxStale runs out.',
    'Heatsink keeps reconnecting. If this lasts, check maxclients and the network: it needs two more connections per node.',
  ],
  'ttl-denied': [
    'Redis refused to report a TTL, so keys cannot be cached safely. Their reads are still shared.',
    'Allow +pttl for this user, and +hpttl +hkeys +spttl +smembers where the server has member TTLs.',
  ],
  'snapshot-denied': [
    'Redis refused MGET or MULTI, so interleaved reads of several hot keys are shared less.',
    'Allow +mget +multi +exec for this user, or give the keys a maxStale rule.',
  ],
  'cache-full': [
    'A hot key did not fit in the cache. Its reads are still shared.',
    'Raise cache.maxBytes or cache.maxEntries, or narrow the rules.',
  ],
  'fleet-limit-local': [
    'Redis did not lease tokens for a fleet limit, so until it does each process allows the whole rate, or the share that a Heatsink server gives it.',
    'Check that Redis is up, and allow +eval +evalsha +time +get +set ~heatsink:limit:* for this user.',
  ],
  'loader-limited': [
    'Redis refused a command of fetch() or was too slow, so the same key may be loaded more than once.',
    'Check that Redis is up, and allow +eval +evalsha for this user, on its keys and on ~*heatsink:*.',
  ],
  'copies-failing': [
    'A copy could not be updated, so reads of its key fall back to the original.',
    'Heatsink keeps trying. Check the nodes, and allow +eval +evalsha on ~*heatsink:* for this user.',
  ],
  'copies-short': [
    'A hot key needs more copies than there are nodes to hold them.',
    'Add primaries, put the copies on a dedicated Redis, or let memory serve the key.',
  ],
} as const

export type WarningCode =
  | keyof typeof WARNINGS
  | 'rule-unreachable'
  | 'policy-refused'
  | 'route-refused'
  | 'server-unreachable'
  | 'server-refused'
  | 'directive-refused'

/** Reports each kind of trouble once, and lists it in `stats()` until it is withdrawn. */
export class Warnings {
  private readonly raised = new Map<WarningCode, Warning>()
  private readonly reported = new Set<WarningCode>()
  private readonly report: (warning: Warning) => void

  constructor(report: (warning: Warning) => void) {
    this.report = report
  }

  once(code: keyof typeof WARNINGS): void {
    const [message, remedy] = WARNINGS[code]
    this.raiseOnce({ code, message, remedy })
  }

  raiseOnce(warning: Warning): void {
    if (this.reported.has(warning.code)) this.raised.set(warning.code, warning)
    else this.raise(warning)
    this.reported.add(warning.code)
  }

  raise(warning: Warning): void {
    this.raised.set(warning.code, warning)
    this.report({ ...warning })
  }

  withdraw(code: WarningCode): void {
    this.raised.delete(code)
  }

  list(): Warning[] {
    return [...this.raised.values()].map((warning) => ({ ...warning }))
  }
}
