import { setTimeout as sleep } from 'node:timers/promises'
import type { Dice } from '../dice.ts'
import { now } from '../history.ts'
import { FIELD, HOT_REGISTERS, isRecord, MAX_STALE_MS } from '../keys.ts'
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

/** Stops a process for a while, and outdates what it has in memory meanwhile. */
export async function pause(world: World, dice: Dice, signal: (name: NodeJS.Signals) => void): Promise<void> {
  signal('SIGSTOP')
  await writeFromOutside(world)
  await aWhile(dice)
  signal('SIGCONT')
}

/** Increments every hot key with a client that is not attached. */
export async function writeFromOutside({ cluster, setting }: World): Promise<void> {
  for (const key of HOT_REGISTERS) {
    const node = await cluster.primaryOf(key)
    const start = now()
    const value = await (isRecord(key)
      ? node.call<number>('hincrby', key, FIELD, 1)
      : node.call<number>('incr', key))
    setting.merge.add({ type: 'operation', kind: 'write', client: 'outsider', key, start, at: now(), value })
  }
}
