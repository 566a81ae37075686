import { isDenied } from '../../redis/errors.ts'
import { type Argument, type Key, toArgument } from '../../redis/key.ts'
import type { Sender } from '../buckets/sender.ts'

/** Elements per command: about a millisecond of the server's time. */
export const BATCH = 500

const COUNTED_BY: Record<string, string> = {
  string: 'strlen',
  hash: 'hlen',
  list: 'llen',
  set: 'scard',
  zset: 'zcard',
  stream: 'xlen',
}

export interface Steering {
  signal: AbortSignal
  /** Awaited after each batch, with the elements that it held. */
  step(elements: number): Promise<void>
}

export interface Survey {
  /** As TYPE gives it, so `none` for a missing key. */
  type: string
  /** For a string, its length. */
  elements: number
  /** The server's estimate, or null where it gives none. */
  bytes: number | null
}

export async function elementsOf(sender: Sender, key: Argument, type: string): Promise<number> {
  const command = COUNTED_BY[type]
  return command ? Number(await sender.call(command, key)) : 0
}

export async function survey(sender: Sender, key: Key): Promise<Survey> {
  const name = toArgument(key)
  const type = String(await sender.call('type', name))
  const bytes = await unlessDenied(sender.call('memory', 'usage', name))
  return { type, elements: await elementsOf(sender, name, type), bytes: bytes == null ? null : Number(bytes) }
}

export function unlessDenied(reply: Promise<unknown>): Promise<unknown> {
  return reply.catch((error) => {
    if (!isDenied(error)) throw error
  })
}
