import { aWhile, type Fault, pause } from './fault.ts'

/** The server is not on the data path, so applications must notice none of these. */
export const SERVER_FAULTS = {
  'kill-server': {
    unnoticed: true,
    early: true,
    async run({ hub }) {
      await hub.process.kill()
      await hub.start()
    },
  },
  'pause-server': {
    unnoticed: true,
    run: (world, dice) => pause(world, dice, (signal) => world.hub.process.signal(signal)),
  },
  'cut-off-server': {
    unnoticed: true,
    async run({ hub: { wire } }, dice) {
      wire.silence()
      await aWhile(dice)
      wire.cut()
      wire.release()
    },
  },
  'change-policy': { unnoticed: true, run: ({ hub }) => hub.publish() },
} satisfies Record<string, Fault>
