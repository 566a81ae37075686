import { setImmediate as turn } from 'node:timers/promises'
import { slotOf } from '../../../src/redis/slots.ts'
import { startInterleaver } from '../../support/interleaver.ts'
import { startCluster, startRedis } from '../../support/servers.ts'
import { NO_TRACKING } from '../../support/version.ts'
import { startWire } from '../../support/wire.ts'
import type { Target } from './subject.ts'

export type Stage = Awaited<ReturnType<typeof startStage>>
export type Tracking = 'on' | 'denied'

const PASSWORD = 'contract'

/** Servers behind relays that can hold replies back and let another client write between two commands. */
export async function startStage(clustered: boolean) {
  const cluster = clustered ? await startCluster({ primaries: 2 }) : undefined
  const servers = cluster?.nodes ?? [await startRedis()]
  const interleavers = await Promise.all(servers.map(({ port }) => startInterleaver(port)))
  const wires = await Promise.all(interleavers.map(({ port }) => startWire(port)))
  const everywhere = (name: string, ...args: string[]) =>
    Promise.all(servers.map((server) => server.call(name, ...args)))
  const grant = ['on', `>${PASSWORD}`, '~*', '&*', '+@all']
  await everywhere('acl', 'setuser', 'on', ...grant)
  await everywhere('acl', 'setuser', 'denied', ...grant, ...NO_TRACKING)

  return {
    clustered,
    everywhere,
    target: (tracking: Tracking): Target => ({
      clustered,
      nodes: servers.map(({ host, port }, index) => ({
        announced: { host, port },
        relay: { host, port: wires[index].port },
      })),
      username: tracking,
      password: PASSWORD,
    }),
    /** A command from another client, straight to the key's server. */
    outside: (name: string, key: string, ...args: string[]) =>
      servers[Math.floor((slotOf(key) * servers.length) / 16_384)].call(name, key, ...args),
    between(task: ((command: string) => unknown) | undefined) {
      for (const interleaver of interleavers) interleaver.between = task
    },
    holdReplies() {
      for (const wire of wires) wire.holdReplies()
    },
    releaseReplies() {
      for (const wire of wires) wire.releaseReplies()
    },
    /** Long enough for what was sent to pass the relays and reach Redis. */
    async pause() {
      for (let i = 0; i < 4; i++) await turn()
      await everywhere('ping')
    },
    async calls(name: string) {
      const counts = await Promise.all(servers.map((server) => server.commandCalls()))
      return counts.reduce((sum, calls) => sum + (calls[name] ?? 0), 0)
    },
    stop: () => Promise.all([...wires, ...interleavers, ...servers].map((part) => part.stop())),
  }
}
