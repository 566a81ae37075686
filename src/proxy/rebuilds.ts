import { setTimeout as sleep } from 'node:timers/promises'
import { type Key, toArgument } from '../redis/key.ts'
import { command, isError, OK, type Wire } from '../redis/resp/wire.ts'
import { IGNORE, type Router } from './upstream/router.ts'

const POLL_MS = 5

export const isNil = (frame: Wire): boolean => frame === '$-1\r\n' || frame === '_\r\n'

interface Flight {
  /** The client that is told of the miss, unless another process got the lease. */
  rebuilder: Promise<unknown>
  /** The key is back, or its time is up. */
  ended: Promise<void>
}

/**
 * Keeps the clients that miss a hot key from all rebuilding it. One is chosen among all workers and proxies, by
 * a lease in Redis that expires with the wait. The others are held until the key exists again.
 */
export class Rebuilds {
  private readonly router: Router
  private readonly flights = new Map<Key, Flight>()

  constructor(router: Router) {
    this.router = router
  }

  /** Resolves with false at once for the client that is to rebuild, and later with true for the rest. */
  async wait(key: Key, ms: number, client: unknown): Promise<boolean> {
    const flight = this.flights.get(key) ?? this.start(key, ms, client)
    // Held here, its own SET could never come.
    if ((await flight.rebuilder) === client) return false
    await flight.ended
    return true
  }

  private start(key: Key, ms: number, client: unknown): Flight {
    const lease = `heatsink:rebuild:${key}`
    // Where the lease is denied, each process chooses for itself.
    const won = this.ask('SET', lease, '1', 'NX', 'PX', String(Math.ceil(ms))).then(
      (reply) => reply === OK || isError(reply),
    )
    const ended = won.then(async () => {
      const back = await this.comesBack(key, AbortSignal.timeout(Math.ceil(ms)))
      this.flights.delete(key)
      if (back) this.router.send(lease, command('DEL', [toArgument(lease)]), IGNORE)
    })
    const flight = { rebuilder: won.then((mine) => (mine ? client : undefined)), ended }
    this.flights.set(key, flight)
    return flight
  }

  private async comesBack(key: Key, timeUp: AbortSignal): Promise<boolean> {
    while (!timeUp.aborted) {
      await sleep(POLL_MS)
      const found = await this.ask('EXISTS', key)
      if (found !== ':0\r\n') return !isError(found)
    }
    return false
  }

  private ask(name: string, key: Key, ...args: string[]): Promise<Wire> {
    return new Promise((receive) =>
      this.router.send(key, command(name, [toArgument(key), ...args]), { receive }),
    )
  }
}
