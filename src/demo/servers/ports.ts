import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'
import { DemoError } from '../error.ts'

export const HOST = '127.0.0.1'

const BUS_OFFSET = 10_000
// Both ports stay below the kernel's range for outgoing connections, so none of those can take the
// port of a server that is being restarted.
const FIRST_PORT = 12_000
const ATTEMPTS = 200

/** A loopback port that is free right now, as is its cluster bus port. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(BUS_OFFSET)
    if ((await isFree(port)) && (await isFree(port + BUS_OFFSET))) return port
  }
  throw new DemoError(`Could not listen on ${HOST}: ${ATTEMPTS} ports were all refused.`)
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer((socket) => socket.destroy())
    probe.once('error', () => resolve(false))
    probe.listen(port, HOST, () => probe.close(() => resolve(true)))
  })
}
