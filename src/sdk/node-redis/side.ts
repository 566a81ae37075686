import { noop } from '../../base/noop.ts'
import type { SideConnection, SideListener } from '../../engine/link.ts'
import type { Argument } from '../../redis/key.ts'
import { RAW } from './shapes.ts'
import type { Connection } from './types.ts'

/** Everything else is the application's: address, TLS, credentials and db. */
const SIDE_OPTIONS = {
  // The client has already taken the URL apart into the other options.
  url: undefined,
  // A refused SETNAME would fail the handshake.
  name: undefined,
  keyPrefix: undefined,
  clientSideCache: undefined,
  emitInvalidate: false,
  maintNotifications: 'disabled',
  pingInterval: undefined,
  disableOfflineQueue: false,
  disableClientInfo: true,
  commandsQueueMaxLength: undefined,
  commandOptions: { timeout: undefined },
}

/** Opens a connection to where `like` leads. Without one, every call fails. */
export function openSide(
  like: Promise<Connection | undefined>,
  isModern: boolean,
  listener: SideListener,
): SideConnection {
  const closing = new AbortController()
  const unanswered = new Set<(error: Error) => void>()
  let side: Connection | undefined

  const close = (error = new Error('The side connection is closed')): void => {
    if (closing.signal.aborted) return
    closing.abort(error)
    for (const reject of unanswered) reject(error)
    if (side?.isOpen) side.destroy()
  }
  const lost = (error?: Error): void => {
    if (closing.signal.aborted) return
    close(error)
    // After the calls have failed, so that a refusal is not reported as a lost connection.
    setImmediate(listener.closed)
  }

  const connected = like.then(async (model) => {
    closing.signal.throwIfAborted()
    if (!model) throw new Error('The client has no connection to this node')
    side = model.duplicate({
      ...SIDE_OPTIONS,
      // node-redis 5 tells RESP2 by the option's absence, and only then spares a subscriber new credentials.
      RESP: isModern ? 2 : undefined,
      socket: {
        ...model.options.socket,
        reconnectStrategy: false,
        socketTimeout: undefined,
        signal: closing.signal,
      },
    })
    side.on('error', lost)
    side.unref()
    await side.connect()
    side.sendCommand(['CLIENT', 'SETNAME', 'heatsink']).catch(noop)
    return side
  })
  connected.catch(lost)

  const send = (connection: Connection, name: string, args: Argument[]): Promise<unknown> =>
    name === 'subscribe'
      ? connection.subscribe(args[0] as Argument, (message) => listener.message(message), true)
      : connection.sendCommand([name, ...args], { typeMapping: RAW })

  return {
    call: (name, ...args) =>
      new Promise((resolve, reject) => {
        closing.signal.throwIfAborted()
        unanswered.add(reject)
        connected
          .then((connection) => send(connection, name, args))
          .then(resolve, reject)
          .finally(() => unanswered.delete(reject))
      }),
    close: () => close(),
  }
}
