import { setTimeout as sleep } from 'node:timers/promises'
import type { Dice } from '../dice.ts'
import { now } from '../history.ts'
import { lossOf } from '../world/evidence.ts'
import { caughtUp, cutOff, PATIENCE_MS, type Shard, shardsOf, waitFor } from '../world/nodes.ts'
import type { World } from '../world/world.ts'
import { aWhile, type Fault } from './fault.ts'

/**
 * Stops a primary's writes, records what its replica lacks, and ends it. To a client, a write that waits here is one
 * that a dying node never answered.
 */
async function doom(world: World, dice: Dice, lagMs: number, end: 'kill' | 'pause'): Promise<Shard> {
  const shard = dice.pick(await shardsOf(world.cluster))
  const { primary, replica } = shard
  const cutAt = now()
  if (lagMs > 0) {
    await cutOff(replica)
    await sleep(lagMs)
  }
  await primary.call('client', 'pause', 2 * PATIENCE_MS, 'write')
  if (lagMs === 0) await caughtUp(shard)
  const loss = await lossOf(shard, world.rows, world.round)
  await primary[end]()
  world.setting.merge.add({ ...loss, cutAt, at: now() })
  return shard
}

async function revive({ primary, replica }: Shard): Promise<void> {
  await replica.call('config', 'set', 'masterauth', '', 'cluster-replica-no-failover', 'yes')
  await primary.restart()
}

async function promoted({ replica }: Shard): Promise<void> {
  await waitFor('a promotion', async () => (await replica.info('replication')).role === 'master')
}

const lag = (dice: Dice): number => dice.between(300, 900)

export const FAILOVERS = {
  'switch-over': {
    async run({ cluster }, dice) {
      await cluster.failover(dice.pick(await shardsOf(cluster)).primary)
    },
  },
  // The cluster notices by itself, and holds an election.
  'kill-primary': {
    async run(world, dice) {
      const shard = await doom(world, dice, 0, 'kill')
      await shard.replica.call('config', 'set', 'cluster-replica-no-failover', 'no')
      await promoted(shard)
      await revive(shard)
    },
  },
  'kill-primary-ahead': {
    async run(world, dice) {
      const shard = await doom(world, dice, lag(dice), 'kill')
      await world.cluster.failover(shard.primary)
      await revive(shard)
    },
  },
  // Its clients' connections stay open and silent while others already write to its successor.
  'freeze-primary-ahead': {
    async run(world, dice) {
      const shard = await doom(world, dice, lag(dice), 'pause')
      await shard.replica.call('cluster', 'failover', 'takeover')
      await promoted(shard)
      await aWhile(dice)
      await revive(shard)
    },
  },
} satisfies Record<string, Fault>
