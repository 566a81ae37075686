import { once } from 'node:events'
import { connect } from 'node:net'
import { HOT_KEY, VALUE_BYTES, valueFor } from '../load/data.ts'
import { CALLERS, Driver } from '../load/drivers.ts'

const REQUEST = Buffer.from('GET / HTTP/1.1\r\nHost: shop\r\n\r\n')
const NAP_MS = 0.05
const readBuffer = Buffer.alloc(16_384)

type Respond = (response: string) => void

/**
 * Keep-alive connections with one request at a time each. Raw sockets, and bodies of a known length, keep
 * this process much cheaper than the server that it shares the cores with.
 */
async function openPool(port: number): Promise<() => Promise<string>> {
  const idle: ((respond: Respond) => void)[] = []
  const waiting: Respond[] = []

  async function open(): Promise<void> {
    let received = ''
    let current: Respond | undefined
    const send = (respond: Respond): void => {
      current = respond
      socket.write(REQUEST)
    }
    const callback = (bytes: number): boolean => {
      received += readBuffer.toString('latin1', 0, bytes)
      const headersEnd = received.indexOf('\r\n\r\n')
      if (headersEnd < 0 || received.length < headersEnd + 4 + VALUE_BYTES) return true
      current?.(received)
      received = ''
      const next = waiting.shift()
      if (next) send(next)
      else idle.push(send)
      return true
    }
    const socket = connect({
      host: '127.0.0.1',
      port,
      noDelay: true,
      onread: { buffer: readBuffer, callback },
    })
    socket.on('end', () => socket.destroy(new Error('The HTTP server closed a connection')))
    await once(socket, 'connect')
    idle.push(send)
  }

  await Promise.all(Array.from({ length: CALLERS }, open))
  return () =>
    new Promise((respond) => {
      const send = idle.shift()
      if (send) send(respond)
      else waiting.push(respond)
    })
}

/** One generator serves every contender, so that they all meet the same load. */
export async function start({ ports }: { ports: number[] }) {
  const body = `\r\n\r\n${valueFor(HOT_KEY)}`
  const isRight = (reply: unknown) => String(reply).startsWith('HTTP/1.1 200') && String(reply).endsWith(body)
  const drivers = new Map<number, Driver>()
  for (const port of ports) drivers.set(port, new Driver({ call: await openPool(port), isRight }))
  const driverFor = (port: number) => drivers.get(port) as Driver
  return {
    warmUp: (port: number, ms: number) => driverFor(port).warmUp(ms),
    saturate: (port: number, ms: number) => driverFor(port).saturate(ms),
    pace: (port: number, ms: number, perSec: number) => driverFor(port).pace(ms, perSec, NAP_MS),
  }
}
