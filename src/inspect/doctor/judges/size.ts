import { printSize } from '../../../base/print.ts'
import type { Key } from '../../../redis/key.ts'
import type { KeySize, NodeEvidence } from '../evidence.ts'
import { count } from '../words.ts'

/** As the policy's defaults for `big`. */
export const BIG_WHEN_USED = { bytes: 100 * 1024, elements: 5000 }
/** A key that nothing is seen to suffer from is worth an operator's attention only later. */
const BIG_AT_REST = { bytes: 1024 * 1024, elements: 20_000 }

const reaches = (size: KeySize | undefined, limit: typeof BIG_AT_REST) =>
  size !== undefined &&
  (size.bytes >= limit.bytes || (size.type !== 'string' && (size.elements ?? 0) >= limit.elements))

export const isBigWhenUsed = (size: KeySize | undefined) => reaches(size, BIG_WHEN_USED)
export const isBigAtRest = (size: KeySize | undefined) => reaches(size, BIG_AT_REST)

/** Without a db, the largest key of that name. */
export function sizeOf({ sizes }: NodeEvidence, key: Key, db?: number): KeySize | undefined {
  return sizes
    .filter((size) => size.key === key && (db === undefined || size.db === db))
    .sort((a, b) => b.bytes - a.bytes)[0]
}

export function sizeLine({ type, elements, bytes }: KeySize): string {
  const counted = elements !== undefined && type !== 'string' ? `${count(elements)} elements and ` : ''
  return `It is a ${type} of ${counted}about ${printSize(bytes)}.`
}
