import type { PrivateServer } from './servers/server.ts'

/** A node's own counters at one moment. */
export interface Reading {
  port: number
  at: number
  commands: number
  cpuSeconds: number
  bytesSent: number
}

export interface NodeLoad {
  port: number
  commandsPerSec: number
  /** Of one core. */
  cpuPercent: number
  sentBytesPerSec: number
}

export function readNodes(nodes: PrivateServer[]): Promise<Reading[]> {
  return Promise.all(
    nodes.map(async (node) => {
      const info = await node.info('default')
      return {
        port: node.port,
        at: performance.now(),
        commands: Number(info.total_commands_processed),
        cpuSeconds: Number(info.used_cpu_sys) + Number(info.used_cpu_user),
        bytesSent: Number(info.total_net_output_bytes),
      }
    }),
  )
}

export function loadBetween(before: Reading[], after: Reading[]): NodeLoad[] {
  return after.map((last, index) => {
    const first = before[index] as Reading
    const perSec = (counter: keyof Reading) =>
      ((last[counter] - first[counter]) * 1000) / (last.at - first.at)
    return {
      port: last.port,
      commandsPerSec: perSec('commands'),
      cpuPercent: perSec('cpuSeconds') * 100,
      sentBytesPerSec: perSec('bytesSent'),
    }
  })
}
