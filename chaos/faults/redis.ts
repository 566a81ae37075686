import { setTimeout as sleep } from 'node:timers/promises'
import type { PrivateServer } from '../../src/demo/servers/server.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { tagForSlot } from '../../src/redis/tags.ts'
import type { Dice } from '../dice.ts'
import { EXPIRING, FILLER, HOT_REGISTERS, ROWS } from '../keys.ts'
import { shardsOf } from '../world/nodes.ts'
import type { World } from '../world/world.ts'
import { aWhile, type Fault, writeFromOutside } from './fault.ts'

const OWN_KEYS_MOVED = 3
const FILLER_BYTES = 2 ** 16
const HEADROOM_BYTES = 2 ** 20

async function anyPrimary({ cluster }: World, dice: Dice): Promise<PrivateServer> {
  return dice.pick(await shardsOf(cluster)).primary
}

/** Moves slots of hot keys, rows, copies and buckets, and stops for a while with each half moved. */
async function reshard({ cluster }: World, dice: Dice): Promise<void> {
  const primaries = (await shardsOf(cluster)).map(({ primary }) => primary)
  const own = await Promise.all(primaries.map((node) => node.call<string[]>('keys', 'heatsink:*')))
  const keys = [dice.pick(ROWS), ...dice.shuffled(HOT_REGISTERS).slice(0, 2)]
  keys.push(...dice.shuffled(own.flat()).slice(0, OWN_KEYS_MOVED))
  const slots = new Set(keys.map(slotOf))
  // MIGRATE adds its own duration to a TTL.
  for (const key of EXPIRING) slots.delete(slotOf(key))
  const moves = []
  for (const slot of slots) {
    const [from] = await cluster.serversOf(slot)
    const move = await cluster.beginMove(slot, dice.pick(primaries.filter((node) => node !== from)))
    moves.push({ move, slot })
  }
  await sleep(dice.between(100, 400))
  for (const { move, slot } of moves) {
    const held = await move.from.call<string[]>('cluster', 'getkeysinslot', slot, 100)
    await move.moveKeys(held.filter(() => dice.chance(0.5)))
  }
  await aWhile(dice)
  for (const { move } of moves) await move.finish()
}

/** Writes to a primary until it refuses. The load's numbers have no TTL, so only caches can be evicted. */
async function fillMemory(world: World, dice: Dice, policy: string): Promise<void> {
  const node = await anyPrimary(world, dice)
  const tag = tagForSlot(slotOf((await node.call<string>('randomkey')) as string))
  const filler = `${FILLER}:{${tag}}`
  const limit = Number((await node.info('memory')).used_memory) + HEADROOM_BYTES
  await node.call('config', 'set', 'maxmemory-policy', policy, 'maxmemory', limit)
  try {
    for (;;) await node.call('rpush', filler, Buffer.alloc(FILLER_BYTES))
  } catch (error) {
    if (!(error as Error).message.startsWith('OOM')) throw error
  }
  // Buffers come and go, and would let writes through again.
  await node.call('config', 'set', 'maxmemory', limit - HEADROOM_BYTES / 2)
  await aWhile(dice)
  await node.call('del', filler)
  await node.call('config', 'set', 'maxmemory', 0)
}

export const REDIS_FAULTS = {
  'pause-node': {
    async run(world, dice) {
      const node = await anyPrimary(world, dice)
      node.pause()
      await aWhile(dice)
      node.resume()
    },
  },
  'kill-replica': {
    async run({ cluster }, dice) {
      const { replica } = dice.pick(await shardsOf(cluster))
      await replica.kill()
      await aWhile(dice)
      await replica.restart()
    },
  },
  // Replies that are under way are lost, so clients send again what has already run.
  'cut-off-node': {
    async run(world, dice) {
      const node = await anyPrimary(world, dice)
      const wires = world.wires.flatMap((ofApp) => ofApp.get(node) ?? [])
      for (const wire of wires) wire.holdReplies()
      await aWhile(dice)
      for (const wire of wires) {
        wire.cut()
        wire.release()
      }
      await node.call('client', 'kill', 'type', 'normal')
    },
  },
  'cut-tracking': {
    unnoticed: true,
    async run(world, dice) {
      for (let times = 0; times < 3; times++) {
        await Promise.all(world.cluster.nodes.map((node) => node.call('client', 'kill', 'type', 'pubsub')))
        await writeFromOutside(world)
        await sleep(dice.between(100, 500))
      }
    },
  },
  reshard: { run: reshard },
  'flush-scripts': {
    unnoticed: true,
    async run({ cluster }, dice) {
      for (let times = 0; times < 5; times++) {
        await Promise.all(cluster.nodes.map((node) => node.call('script', 'flush')))
        await sleep(dice.between(20, 200))
      }
    },
  },
  'fill-memory': { run: (world, dice) => fillMemory(world, dice, 'noeviction') },
  evict: { run: (world, dice) => fillMemory(world, dice, 'volatile-lru') },
} satisfies Record<string, Fault>
