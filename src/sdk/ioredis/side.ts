import type { Socket } from 'node:net'
import { noop } from '../../base/noop.ts'
import type { SideConnection, SideListener } from '../../engine/link.ts'
import type { Client } from './types.ts'

/** Everything else is the application's: address, Sentinel, TLS, user and db. */
const SIDE_OPTIONS = {
  connectionName: 'heatsink',
  protocol: 2,
  replyMapping: 'legacy',
  keyPrefix: '',
  lazyConnect: true,
  enableOfflineQueue: true,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  disableClientInfo: true,
  retryStrategy: null,
  sentinelRetryStrategy: null,
  reconnectOnError: null,
  failoverDetector: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  maintNotifications: 'disabled',
  himportFieldsets: undefined,
  scripts: undefined,
}

/** Opens a connection to where `like` is connected. Without one, every call fails. */
export function openSide(like: Client | undefined, listener: SideListener): SideConnection {
  const closedError = (): Error => new Error('The side connection is closed')
  if (!like) return { call: () => Promise.reject(closedError()), close: noop }

  const side = like.duplicate(SIDE_OPTIONS)
  const unanswered = new Set<(error: Error) => void>()
  let socket: Socket | undefined
  Object.defineProperty(side, 'stream', {
    get: () => socket,
    set: (stream: Socket | undefined) => {
      socket = stream
      stream?.unref?.()
    },
  })
  side.on('error', noop)
  side.on('messageBuffer', (_channel: unknown, payload: unknown) => listener.message(payload))
  // After the replies that came before the close, so that a refusal is not reported as a lost connection.
  side.once('end', () => setImmediate(listener.closed))

  return {
    call: (name, ...args) =>
      new Promise((resolve, reject) => {
        unanswered.add(reject)
        side
          .callBuffer(name, ...args)
          .then(resolve, reject)
          .finally(() => unanswered.delete(reject))
      }),
    close: () => {
      if (side.status !== 'end') side.disconnect()
      socket?.destroy()
      for (const reject of unanswered) reject(closedError())
    },
  }
}
