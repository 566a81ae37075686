import { toArgument } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import { type Ask, expiringType, isBounded, readWithLifetime } from '../lifetime.ts'
import { OVERTAKEN, request } from '../link.ts'
import type { Read } from '../read.ts'
import { encode } from './codec.ts'
import { MAX_COPY_BYTES } from './scripts.ts'

export interface Original {
  /** Without the reads that Redis refused, whose lifetime is unknown, or that are too large. */
  entries: Map<Read, Buffer>
  /** Milliseconds for which they hold. */
  ttl: number
}

/** Makes reads of one key on its primary, for a copy that was reserved at least `age` milliseconds ago. */
export async function readOriginal(
  engine: Engine,
  wanted: readonly Read[],
  age: number,
  isCurrent: () => boolean,
): Promise<Original> {
  const { link, session, reader } = engine
  const { key, counts } = (wanted[0] as Read).owner
  const expiring = await expiringType(engine, key, wanted)
  const reads = wanted.filter((read) => isBounded(read, expiring))
  const ask: Ask = (name, rest) =>
    isCurrent() && reader.enabled && !session.inMulti && link.isReady()
      ? request(link, 'primary', key, name, [toArgument(key), ...rest])
      : Promise.reject(OVERTAKEN)
  counts.sent += reads.length
  const { replies, ttl } = await readWithLifetime(ask, (task) => link.together(task), reads, expiring)
  const entries = new Map<Read, Buffer>()
  let room = MAX_COPY_BYTES
  for (const [index, reply] of replies.entries()) {
    if (reply.status === 'rejected' || ttl === 0) continue
    const entry = encode({ raw: reply.value, holdsFor: age + ttl })
    if (entry.length > room) continue
    room -= entry.length
    entries.set(reads[index] as Read, entry)
  }
  return { entries, ttl }
}
