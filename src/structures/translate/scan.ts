import { crc32 } from 'node:zlib'
import type { Answer } from '../../engine/overload/call.ts'
import { type Argument, toKey } from '../../redis/key.ts'
import { ReplyError } from '../../redis/resp/wire.ts'
import type { Collection } from '../buckets/collection.ts'
import { definePartScript } from '../buckets/part-script.ts'
import type { Backend } from '../shared/backend.ts'
import { MAX_BUCKETS } from '../shared/checks.ts'

const STEP = definePartScript(`local reply = redis.pcall(ARGV[1], data, unpack(ARGV, 2))
return reply.err or reply`)

const POSITIONS = 2n ** 32n
const BUCKETS = BigInt(MAX_BUCKETS)
const STAMPS = Number(2n ** 63n / POSITIONS / BUCKETS)

/**
 * One step of HSCAN, SSCAN or ZSCAN over the buckets in turn. Clients parse a cursor as a 64-bit integer, so it
 * packs a stamp, the bucket and Redis's own cursor. The stamp is 0 for a plain key, and otherwise a checksum of
 * the generation and the bucket's node. Under another stamp a cursor means nothing, and the scan starts again.
 */
export function scan(
  { parts }: Collection,
  { link }: Backend,
  name: string,
  given: bigint,
  options: readonly Argument[],
): Promise<Answer> {
  return parts.use(async (layout) => {
    const buckets = layout?.current.buckets ?? 1
    const startOf = (bucket: number): bigint => {
      if (!layout) return 0n
      const node = link.nodeOf(toKey(parts.marker.names.bucket(layout.current, bucket).data))
      const stamp = 1 + (crc32(`${layout.current.id} ${node}`) % (STAMPS - 1))
      return (BigInt(stamp) * BUCKETS + BigInt(bucket)) * POSITIONS
    }
    const named = Number((given / POSITIONS) % BUCKETS)
    const resumes = named < buckets && startOf(named) === given - (given % POSITIONS)
    const [bucket, position] = resumes ? [named, given % POSITIONS] : [0, 0n]
    const start = startOf(bucket)
    const reply = await parts.run(layout, bucket, STEP, [name, String(position), ...options])
    if (!Array.isArray(reply)) throw new ReplyError(String(reply))
    const reached = BigInt(String(reply[0]))
    // If the bucket changed nodes meanwhile, the old stamp makes the next step start again.
    const stays = reached !== 0n || startOf(bucket) !== start
    const next = stays ? start + reached : bucket + 1 < buckets ? startOf(bucket + 1) : 0n
    return { raw: [Buffer.from(String(next)), reply[1]] }
  })
}
