import * as z from 'zod'
import { parseDuration } from '../../policy/units.ts'

/** Text that both databases can store. */
export function text(most: number): z.ZodString {
  return z
    .string()
    .max(most)
    .refine((value) => value.isWellFormed() && !value.includes('\0'), 'has a NUL or a broken character')
}

/** Of a deployment, a service, a token or the like. */
export const name = text(200).trim().min(1)

export const time = z.number().describe('Unix milliseconds')

/** Kept as it was written. `millisecondsOf` reads it. */
export const duration = z
  .string()
  .refine(
    (value) => (parseDuration(value) ?? 0) >= 1,
    'must be a duration with its unit, such as "30s" or "2h"',
  )
  .describe('A duration with its unit, such as 30s or 2h')

export function millisecondsOf(valid: string): number {
  return parseDuration(valid) as number
}

/** In a query string. */
export const limit = z.coerce.number().int().min(1).max(1000).default(100)

export const byId = z.object({ id: text(200) })
