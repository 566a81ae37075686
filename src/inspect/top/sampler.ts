import { setTimeout as sleep } from 'node:timers/promises'
import { noop } from '../../base/noop.ts'
import type { RedisNode } from '../connect/connect.ts'
import type { Heat } from './heat.ts'
import type { Tally } from './tally.ts'

export interface Round {
  node: RedisNode
  ms: number
  tally: Tally
  signal: AbortSignal | undefined
}

/** Measures one round on one node, in about `ms` at most. */
export type Sampler = (round: Round) => Promise<Heat>

/** The source has nothing for this round, and another may. */
export class SourceUnavailable extends Error {}

/** A wait that an abort ends quietly, so that what was measured can still be reported. */
export const pause = (ms: number, signal: AbortSignal | undefined) =>
  sleep(Math.max(0, ms), undefined, { signal }).catch(noop)

/** Starts counting the node's commands. The result gives their rate since, unless INFO is denied. */
export async function commandMeter(node: RedisNode): Promise<() => Promise<number | undefined>> {
  const read = async () => ({
    commands: Number((await node.info('stats'))?.total_commands_processed),
    at: performance.now(),
  })
  const first = await read()
  return async () => {
    const last = await read()
    const rate = ((last.commands - first.commands) * 1000) / (last.at - first.at)
    return rate > 0 ? rate : undefined
  }
}
