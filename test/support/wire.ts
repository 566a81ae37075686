import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { HOST } from '../../src/demo/servers/ports.ts'

/** One direction of one connection. While held, even its end waits, as on a silent network. */
class Lane {
  /** Everything that entered the lane, delivered or not, one character per byte. */
  text = ''
  #holding = false
  #held: (Buffer | null)[] = []
  #to: Socket

  constructor(from: Socket, to: Socket, record: boolean) {
    this.#to = to
    from.on('data', (chunk) => {
      if (record) this.text += chunk.toString('latin1')
      this.#pass(chunk)
    })
    from.on('end', () => this.#pass(null))
    from.on('error', () => this.#pass(null))
  }

  get heldBytes() {
    return this.#held.reduce((sum, chunk) => sum + (chunk?.length ?? 0), 0)
  }

  hold() {
    this.#holding = true
  }

  release() {
    this.#holding = false
    for (const chunk of this.#held.splice(0)) this.#pass(chunk)
  }

  #pass(chunk: Buffer | null) {
    if (this.#holding) this.#held.push(chunk)
    else if (chunk) this.#to.write(chunk)
    else this.#to.end()
  }
}

export interface Connection {
  /** Counts from 0 in the order of arrival. */
  index: number
  requests: Lane
  replies: Lane
  cut(): void
}

/** Chooses connections, for example `(c) => /subscribe/i.test(c.requests.text)`. */
type Which = (connection: Connection) => boolean

/**
 * A TCP relay in front of a loopback port. Each control takes an optional `Which`, which picks among
 * the connections open at that moment. Without one, a hold also covers connections made later.
 * With `record: false`, lanes keep no `text`.
 */
export async function startWire(targetPort: number, { record = true } = {}) {
  const open = new Set<Connection>()
  const holdNew = { requests: false, replies: false }
  let refusing = false
  let arrivals = 0

  const socketOptions = { noDelay: true, allowHalfOpen: true }
  const server = createServer(socketOptions, (client) => {
    if (refusing) return client.resetAndDestroy()
    const upstream = connect({ host: HOST, port: targetPort, ...socketOptions })
    const connection = {
      index: arrivals++,
      requests: new Lane(client, upstream, record),
      replies: new Lane(upstream, client, record),
      cut() {
        open.delete(connection)
        client.destroy()
        upstream.destroy()
      },
    }
    if (holdNew.requests) connection.requests.hold()
    if (holdNew.replies) connection.replies.hold()
    open.add(connection)
    for (const socket of [client, upstream]) {
      socket.on('close', () => client.destroyed && upstream.destroyed && open.delete(connection))
    }
  })
  await once(server.listen(0, HOST), 'listening')

  const chosen = (which: Which = () => true) => [...open].filter(which)
  const control =
    (action: 'hold' | 'release', ...lanes: ('requests' | 'replies')[]) =>
    (which?: Which) => {
      for (const lane of lanes) {
        if (!which) holdNew[lane] = action === 'hold'
        for (const connection of chosen(which)) connection[lane][action]()
      }
    }
  const cut = (which?: Which) => {
    for (const connection of chosen(which)) connection.cut()
  }

  return {
    host: HOST,
    port: (server.address() as { port: number }).port,
    get connections() {
      return chosen()
    },
    holdRequests: control('hold', 'requests'),
    releaseRequests: control('release', 'requests'),
    holdReplies: control('hold', 'replies'),
    releaseReplies: control('release', 'replies'),
    /** Nothing passes either way and nothing closes, until `release`. */
    silence: control('hold', 'requests', 'replies'),
    release: control('release', 'requests', 'replies'),
    /** Resets new connections until `accept`. Open ones carry on. */
    refuse() {
      refusing = true
    },
    accept() {
      refusing = false
    },
    cut,
    async stop() {
      cut()
      await new Promise((resolve) => server.close(resolve))
    },
  }
}
