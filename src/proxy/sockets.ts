/**
 * Socket I/O without Node's streams, which for small commands cost about as much as the system calls. It needs
 * a socket's `_handle`, which is private, so each function falls back to the stream where that is not as expected.
 */
import { writeSync } from 'node:fs'
import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net'
import type { Wire } from '../redis/resp/wire.ts'

/** Must not keep `bytes`: the next read of any socket overwrites them. */
export type OnBytes = (bytes: Buffer, length: number) => void

type Exposed = Socket & { encrypted?: boolean; _handle?: { fd?: number } | null }

/** From 128 KB, V8 maps fresh pages for each string. */
export const READ_BYTES: number = 120 * 1024
const REMEMBERED_BYTES = 16 * 1024 * 1024
const readBuffer = Buffer.allocUnsafeSlow(READ_BYTES)
let latest = { wire: '', bytes: Buffer.alloc(0) }

/** The latest is remembered, so that all who get the same large reply share one copy. Do not change it. */
export function bufferOf(wire: Wire): Buffer {
  const bytes = wire === latest.wire ? latest.bytes : Buffer.from(wire, 'latin1')
  // Also after a match: an equal string is compared byte by byte, and the same one by its address.
  if (wire.length <= REMEMBERED_BYTES) latest = { wire, bytes }
  return bytes
}

/** The `onread` option of a socket. */
export const readsInto = (onBytes: OnBytes): OnReadOpts => ({
  buffer: readBuffer,
  callback(length) {
    onBytes(readBuffer, length)
    return true
  },
})

/** Where bytes can be written as they are. Negative with TLS, and on Windows. */
export function descriptorOf(socket: Exposed): number {
  return socket.encrypted ? -1 : (socket._handle?.fd ?? -1)
}

/**
 * Starts to read a socket that was accepted paused, and gives the socket to use from now on. A server cannot
 * be given `onread`, so the connection moves to a socket that has it.
 */
export function startReading(accepted: Exposed, onBytes: OnBytes): Socket {
  if (descriptorOf(accepted) < 0)
    return accepted.on('data', (chunk: Buffer) => onBytes(chunk, chunk.length)).resume()
  const options = { handle: accepted._handle, allowHalfOpen: true, onread: readsInto(onBytes) }
  accepted._handle = null
  // The server counts the first socket until that is destroyed.
  return new Socket(options as SocketConstructorOpts).once('close', () => accepted.destroy())
}

/** `descriptor` is the socket's own. It is used only while the socket is open and has nothing queued. */
export function write(socket: Socket, descriptor: number, bytes: Wire): void {
  if (bytes.length > READ_BYTES) {
    socket.write(bufferOf(bytes))
    return
  }
  let written = 0
  if (descriptor >= 0 && socket.writable && socket.writableLength === 0) {
    try {
      written = writeSync(descriptor, bytes, null, 'latin1')
    } catch {
      // The socket is full or broken. The stream waits for the one and reports the other.
    }
  }
  if (written < bytes.length) socket.write(bytes.slice(written), 'latin1')
}
