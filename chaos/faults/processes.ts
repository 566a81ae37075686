import { isRunning } from '../../test/support/processes.ts'
import { LIBRARIES } from '../app/plan.ts'
import type { App } from '../world/app.ts'
import { waitFor } from '../world/nodes.ts'
import { aWhile, type Fault, pause, writeFromOutside } from './fault.ts'

export const PROCESS_FAULTS = {
  'pause-app': {
    unnoticed: true,
    run(world, dice) {
      const app = dice.pick(world.sdkApps)
      return pause(world, dice, (signal) => app.signal(signal))
    },
  },
  // It hears no invalidation and sees no connection close, so only its own clock keeps the bound.
  'cut-off-app': {
    async run(world, dice) {
      const wires = [...dice.pick(world.wires).values()]
      for (const wire of wires) wire.silence()
      await writeFromOutside(world)
      await aWhile(dice)
      await aWhile(dice)
      for (const wire of wires) wire.release()
    },
  },
  'kill-app': {
    async run(world, dice) {
      const app = world.sdkApps.at(-1) as App
      await app.kill()
      const { index, via } = app.plan
      await world.startApp(index, { ...via, library: dice.pick(LIBRARIES) }).started
    },
  },
  'pause-worker': {
    async run(world, dice) {
      const worker = dice.pick(await world.workers())
      await pause(world, dice, (signal) => process.kill(worker, signal))
    },
  },
  'kill-worker': {
    async run(world) {
      const youngest = (await world.workers()).at(-1) as number
      process.kill(youngest, 'SIGKILL')
      await waitFor('a worker to end', () => !isRunning(youngest))
      await world.workers()
    },
  },
  'kill-proxy': {
    early: true,
    async run(world) {
      await world.proxy.kill()
      await world.startProxy()
    },
  },
} satisfies Record<string, Fault>
