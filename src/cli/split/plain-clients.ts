import { createInterface } from 'node:readline'
import type { RedisNode } from '../../inspect/connect/connect.ts'
import { MonitorReader } from '../../inspect/top/monitor-reader.ts'
import type { Key } from '../../redis/key.ts'
import { bypassesSink } from '../../structures/split/bypass.ts'

/** MONITOR slows a busy server, so the watch ends early after this much. */
const MAX_BYTES = 16 * 1024 * 1024
const MAX_CLIENTS = 100
const SOURCE = /^\+[\d.]+ \[\d+ (.{1,300}?)\] "/

export interface PlainClient {
  address: string
  commands: string[]
  calls: number
}

export interface Watch {
  clients: PlainClient[]
  /** The shortest time that a node was watched for. */
  watchedMs: number
  /** Nodes that could not be watched, with the reason. */
  skipped: { node: string; reason: string }[]
}

/** The clients that send commands to the key itself, and so would get WRONGTYPE after a split. */
export async function watchPlainClients(
  nodes: RedisNode[],
  db: number,
  key: Key,
  ms: number,
  signal: AbortSignal,
): Promise<Watch> {
  const clients = new Map<string, PlainClient>()
  const watch: Watch = { clients: [], watchedMs: ms, skipped: [] }
  const bypasses = bypassesSink(key)
  let address = ''
  const reader = new MonitorReader((command) => {
    if (command.db !== db || !bypasses(command.name, command.args)) return
    const client = clients.get(address) ?? { address, commands: [], calls: 0 }
    if (clients.size < MAX_CLIENTS) clients.set(address, client)
    if (!client.commands.includes(command.name)) client.commands.push(command.name)
    client.calls++
  })
  const onLine = (line: string): void => {
    address = SOURCE.exec(line)?.[1] ?? ''
    // The script that ran it has its own line, with the client's address.
    if (address !== 'lua') reader.write(Buffer.from(`${line}\n`))
  }
  await Promise.all(
    nodes.map(async (node) => {
      try {
        const watchedMs = await monitor(node, ms, signal, onLine)
        watch.watchedMs = Math.min(watch.watchedMs, watchedMs)
      } catch (error) {
        watch.skipped.push({ node: node.address, reason: (error as Error).message })
      }
    }),
  )
  signal.throwIfAborted()
  return { ...watch, clients: [...clients.values()].sort((a, b) => b.calls - a.calls) }
}

async function monitor(
  node: RedisNode,
  ms: number,
  signal: AbortSignal,
  onLine: (line: string) => void,
): Promise<number> {
  const redis = await node.open()
  // The client's own parser does not undo all of MONITOR's escapes.
  const socket = redis.stream.removeAllListeners('data')
  const lines = createInterface({ input: socket, crlfDelay: Number.POSITIVE_INFINITY, signal })
  const stop = () => lines.close()
  const timer = setTimeout(stop, ms)
  const startedAt = performance.now()
  let accepted = false
  try {
    socket.once('close', stop).on('data', () => socket.bytesRead > MAX_BYTES && stop())
    socket.write('*1\r\n$7\r\nMONITOR\r\n')
    for await (const line of lines) {
      if (accepted) onLine(line)
      else if (line === '+OK') accepted = true
      else throw new Error('MONITOR is denied')
    }
    if (!accepted) throw new Error('it did not answer in time')
    return Math.round(performance.now() - startedAt)
  } finally {
    clearTimeout(timer)
    redis.disconnect()
  }
}
