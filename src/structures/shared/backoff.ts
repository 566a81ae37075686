import { setTimeout as sleep } from 'node:timers/promises'
import type { Random } from '../../base/random.ts'

const MAX_PAUSE_MS = 100

/** Waits for a random time that grows with each failed attempt, so that rivals fall out of step. */
export function backOff(attempt: number, random: Random): Promise<void> {
  return sleep(random() * Math.min(MAX_PAUSE_MS, 2 ** attempt))
}
