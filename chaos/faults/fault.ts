import { setTimeout as sleep } from 'node:timers/promises'
import type { Dice } from '../dice.ts'
import { MAX_STALE_MS } from '../keys.ts'
import type { World } from '../world/world.ts'

export interface Fault {
  /** Does the harm, and undoes it. */
  run(world: World, dice: Dice): Promise<unknown>
  /** No call may fail or change places because of it. */
  unnoticed?: boolean
  /** It restarts a process whose memory is to be judged, so it happens only early in a run. */
  early?: boolean
}

/** Long enough for `maxStale` to run out, and too short for a node or a worker to be given up. */
export const aWhile = (dice: Dice): Promise<void> => sleep(dice.between(2 * MAX_STALE_MS, 1800))
