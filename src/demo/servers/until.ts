import { setTimeout as sleep } from 'node:timers/promises'
import { DemoError } from '../error.ts'

export interface UntilOptions {
  /** Completes "Timed out waiting for ...". The condition's source by default. */
  what?: string
  timeoutMs?: number
  intervalMs?: number
  signal?: AbortSignal
}

/** Polls until `condition` gives a truthy value, and returns it. A throw counts as "not yet". */
export async function until<T>(
  condition: () => T | Promise<T>,
  { what = String(condition), timeoutMs = 20_000, intervalMs = 10, signal }: UntilOptions = {},
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs
  for (;;) {
    let reason = ''
    try {
      const value = await condition()
      if (value) return value
    } catch (error) {
      reason = `: ${(error as Error).message}`
    }
    if (performance.now() > deadline) {
      throw new DemoError(`Timed out waiting for ${what}${reason}`)
    }
    await sleep(intervalMs, undefined, { signal })
  }
}
