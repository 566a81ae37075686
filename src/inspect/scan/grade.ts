import type { Grade, SizedKey, Thresholds } from './types.ts'

export const DEFAULT_THRESHOLDS: Thresholds = {
  stringBytes: 32 * 1024,
  elements: 5000,
  collectionBytes: 1024 * 1024,
}

/** A key is huge from this many times a threshold. */
export const HUGE = 20

export type Measured = Pick<SizedKey, 'type' | 'elements' | 'bytes'>

export function gradeOf({ type, elements, bytes }: Measured, limits = DEFAULT_THRESHOLDS): Grade {
  const times =
    type === 'string'
      ? (elements ?? bytes) / limits.stringBytes
      : Math.max((elements ?? 0) / limits.elements, bytes / limits.collectionBytes)
  return times < 1 ? 'fine' : times < HUGE ? 'big' : 'huge'
}
