import type { ViolationKind } from './check/findings.ts'

/** Faults that can be put under the first application and the proxy's, and what each must be reported as. */
export const PLANTS = {
  'late-join': 'stale-read',
  'long-cache': 'past-max-stale',
  'keep-on-write': 'missed-own-write',
  'write-first': 'out-of-order',
  'outlive-ttl': 'past-ttl',
  'wrong-key': 'wrong-value',
  'stale-load': 'stale-row',
  'drop-increment': 'total-too-low',
  'resend-increment': 'total-too-high',
  oversell: 'order-not-held',
  'early-sold-out': 'refused-with-stock',
  'stray-key': 'stray-key',
  'log-value': 'value-in-log',
  leak: 'memory-grows',
} as const satisfies Record<string, ViolationKind>

export type Plant = keyof typeof PLANTS
