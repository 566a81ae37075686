import { once } from 'node:events'
import { connect } from 'node:net'
import { connect as connectTls } from 'node:tls'
import { onTestFinished } from 'vitest'
import { Policy } from '../../src/policy/policy.ts'
import { type ProxyOptions, ProxyServer } from '../../src/proxy/proxy.ts'
import { ReplyFramer } from '../../src/redis/resp/reply-framer.ts'
import { command, parseReply } from '../../src/redis/resp/wire.ts'
import { until } from '../support/until.ts'

export const OK = '+OK\r\n'
export const ANY_PORT = { host: '127.0.0.1', port: 0 }

/** A string is split at its spaces. */
export type Line = string | (string | Buffer)[]

export function frameOf(line: Line) {
  const [name, ...args] = typeof line === 'string' ? line.split(' ') : line
  return command(String(name), args)
}

const textOf = (raw) => (Array.isArray(raw) ? raw.map(textOf) : raw instanceof Buffer ? String(raw) : raw)

/** The sum of one counter over every lane. */
export const totalOf = (proxy: ProxyServer, pick) =>
  [...proxy.lanes.all.values()].reduce((sum, { engine }) => sum + pick(engine.reports.stats()), 0)

/** A connection for one test, whose replies are the bytes that came. */
export async function dial({ host, port }, tls?: object) {
  const socket = tls ? connectTls({ host, port, ...tls }) : connect({ host, port, noDelay: true })
  onTestFinished(() => void socket.destroy())
  const frames: string[] = []
  let wake = () => {}
  const framer = new ReplyFramer((frame) => frames.push(frame))
  const closed = new Promise((resolve) => socket.once('close', resolve)).then(() => wake())
  socket.on('error', () => {})
  socket.on('data', (chunk) => {
    framer.push(chunk.toString('latin1'))
    wake()
  })
  await once(socket, tls ? 'secureConnect' : 'connect')

  /** Gives fewer if the connection closes first. */
  async function take(count = 1) {
    while (frames.length < count && !socket.closed) await new Promise<void>((resolve) => (wake = resolve))
    return frames.splice(0, count)
  }
  const write = (bytes: string) => void socket.write(bytes, 'latin1')
  const send = (...lines: Line[]) => write(lines.map(frameOf).join(''))
  function all(...lines: Line[]) {
    send(...lines)
    return take(lines.length)
  }
  const ask = async (line: Line) => (await all(line))[0]
  const value = async (line: Line) => textOf(parseReply(await ask(line)))
  return { socket, closed, write, send, take, all, ask, value }
}

/** A proxy in this process, for one test. */
export async function proxyFor(url: string, policy = {}, options: Partial<ProxyOptions> = {}) {
  const logged: string[] = []
  const log = (level, message) => void logged.push(`${level}: ${message}`)
  const proxy = await ProxyServer.start({
    url,
    listen: ANY_PORT,
    policy: new Policy(policy),
    log,
    ...options,
  })
  const { address } = proxy
  onTestFinished(() => proxy.close())
  const total = (pick) => totalOf(proxy, pick)
  /** Repeats a read until it raises the counter, and returns that reply. */
  const counted = (pick) => (client, line: Line) =>
    until(
      async () => {
        const before = total(pick)
        const reply = await client.ask(line)
        return total(pick) > before && reply
      },
      { what: `${pick} to rise for ${line}`, intervalMs: 1, timeoutMs: 10_000 },
    )
  return {
    proxy,
    address,
    logged,
    total,
    cached: counted((stats) => stats.cachedReads),
    copied: counted((stats) => stats.copies.reads),
    /** A new client that has sent these commands. */
    async client(...greeting: Line[]) {
      const client = await dial(address)
      await client.all(...greeting, 'PING')
      return client
    },
  }
}
