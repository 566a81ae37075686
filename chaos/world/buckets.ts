/** Reads the documented layout of counters and stocks, without Heatsink. */
import type { LedgerLine } from '../history.ts'
import { roundName } from '../keys.ts'

export const bucketGlob = (type: 'counter' | 'stock', round: number): string =>
  `heatsink:{*}:${type}:${roundName(round)}:*`

export function ledgerOf(buckets: Iterable<Record<string, string>>): Record<string, LedgerLine> {
  const fields = [...buckets].flatMap((bucket) => Object.entries(bucket))
  return Object.fromEntries(
    fields
      .filter(([field]) => field.startsWith('o:'))
      .map(([field, text]) => [
        field.slice(2),
        { units: Number.parseInt(text, 10), released: text.includes(' ') },
      ]),
  )
}
