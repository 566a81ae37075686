import { crc32 } from 'node:zlib'
import { type Argument, type Key, toKey } from '../../redis/key.ts'
import type { Backend } from '../shared/backend.ts'
import type { Kind, Layout } from './layout.ts'
import { COMMANDS } from './lua.ts'
import { definePartScript, type PartScript } from './part-script.ts'
import { allParts, type CollectionOptions, Parts } from './parts.ts'
import { type MemberCommand, Rounds } from './rounds.ts'
import { total } from './sender.ts'
import { deleteInBatches, deleteSplit, finishTtl } from './upkeep.ts'

const SIZE = definePartScript('return redis.call(ARGV[1], data)')
const PAGE = definePartScript("return redis.call(ARGV[1], data, ARGV[2], 'COUNT', ARGV[3])")
const TTL = definePartScript("return redis.call('PTTL', data)")

// These two are for a plain key only, so they have no members to report as changed.
const EXPIRE = definePartScript(
  `if ARGV[1] == '0' then redis.call('PERSIST', data) else redis.call('PEXPIREAT', data, ARGV[1]) end
return redis.call('EXISTS', data)`,
  { writes: true },
)
const UNLINK = definePartScript("return type(redis.pcall('UNLINK', data)) == 'number'", { writes: true })

/** Where an iteration stands. A cursor means nothing in another generation or on another node. */
export interface Position {
  generation: string
  bucket: number
  /** A checksum of the address, since applications hand cursors to their own users. */
  node: number
  cursor: string
}

export const reading = (name: string, member: Argument): MemberCommand => ({
  name,
  args: [member],
  memberAt: 0,
  writes: false,
})

/** `args` come after the key, and `memberAt` says which is the member: `writing('ZADD', ['GT', '5', 'ann'], 2)`. */
export const writing = (name: string, args: readonly Argument[], memberAt = 0): MemberCommand => ({
  name,
  args,
  memberAt,
  writes: true,
})

/**
 * A hash, set or sorted set that is a plain key, is split by member into buckets, or is being moved from one
 * layout to another. Callers need not know which. Replies are raw, and `key` carries the `keyPrefix`.
 */
export class Collection {
  readonly parts: Parts
  private readonly backend: Backend
  private readonly rounds: Rounds
  private readonly plainOnly: Parts

  constructor(backend: Backend, kind: Kind, key: Key, options: CollectionOptions = {}) {
    this.backend = backend
    this.parts = new Parts(backend, kind, key, options)
    this.plainOnly = new Parts(backend, kind, key, {})
    this.rounds = new Rounds(backend, this.parts)
  }

  /** Commands from `reading` and `writing`. Calls made together share scripts, and keep their order. */
  send(commands: readonly MemberCommand[]): Promise<unknown[]> {
    return this.rounds.send(commands)
  }

  sendOne(command: MemberCommand): Promise<unknown> {
    return this.rounds.send([command]).then(([reply]) => reply)
  }

  /**
   * Runs a reading script from `definePartScript` on every part. The parts are of one generation, so each
   * member is in exactly one of them, also during a move. They are not read at one instant.
   */
  everyPart(script: PartScript, args: readonly Argument[]): Promise<unknown[]> {
    const { parts } = this
    const step = (layout: Layout | undefined) =>
      allParts(
        Array.from({ length: layout?.current.buckets ?? 1 }, (_, part) =>
          parts.run(layout, part, script, args),
        ),
      )
    return this.rounds.after(() => parts.use(step))
  }

  async size(): Promise<number> {
    return total(await this.everyPart(SIZE, [COMMANDS[this.parts.kind].size]))
  }

  /** One step of SCAN over the parts in turn. It starts again, and so repeats members, after a change of layout. */
  page(from: Position | undefined, count: number): Promise<{ items: Buffer[]; next: Position | undefined }> {
    const { parts } = this
    const step = async (layout: Layout | undefined) => {
      const generation = layout?.current.id ?? ''
      const buckets = layout?.current.buckets ?? 1
      const at = from?.generation === generation && from.bucket < buckets ? from : undefined
      const bucket = at?.bucket ?? 0
      const { names } = parts.marker
      const key = layout ? toKey(names.bucket(layout.current, bucket).data) : names.key
      const nodeBefore = crc32(this.backend.link.nodeOf(key))
      const start = at?.node === nodeBefore ? at.cursor : '0'
      const args = [COMMANDS[parts.kind].scan, start, String(count)]
      const [reached, items] = (await parts.run(layout, bucket, PAGE, args)) as [Buffer, Buffer[]]
      const node = crc32(this.backend.link.nodeOf(key))
      if (start !== '0' && node !== nodeBefore)
        return { items, next: { generation, bucket, node, cursor: '0' } }
      const cursor = String(reached)
      const next = { generation, bucket: cursor === '0' ? bucket + 1 : bucket, node, cursor }
      return { items, next: next.bucket < buckets ? next : undefined }
    }
    return this.rounds.after(() => parts.use(step))
  }

  /** The number of buckets, or null for a plain or missing key. */
  buckets(): Promise<number | null> {
    return this.rounds.after(async () => (await this.parts.refresh()).layout?.current.buckets ?? null)
  }

  /** Milliseconds to live, or null if it never expires or does not exist. */
  ttl(): Promise<number | null> {
    return this.rounds.after(() =>
      this.parts.use(async (guess) => {
        const { layout, now } = guess ? await this.parts.refresh() : { layout: undefined, now: 0 }
        if (layout) return layout.expiresAt ? Math.max(0, layout.expiresAt - now) : null
        const ms = Number(await this.parts.run(undefined, 0, TTL, []))
        return ms < 0 ? null : ms
      }),
    )
  }

  /** `deadline` turns Redis's time into the Unix milliseconds to expire at, or 0 for never. False if there is no key. */
  expire(deadline: (now: number) => number): Promise<boolean> {
    const { parts } = this
    return this.rounds.alone(() =>
      parts.use(async () => {
        for (;;) {
          const { layout, text, now } = await parts.refresh()
          const expiresAt = deadline(now)
          if (!layout)
            return Number(await this.plainOnly.run(undefined, 0, EXPIRE, [String(expiresAt)])) === 1
          if (layout.expiresAt === expiresAt) return true
          if (expiresAt !== 0 && expiresAt <= now)
            return deleteSplit(parts.marker, layout.id).then(() => true)
          const after = { ...layout, expiresAt, ttlChanges: layout.ttlChanges + 1 }
          // From `after`, since with a short TTL the marker may be gone before it is read again.
          if (await parts.marker.swap(text, after)) return finishTtl(parts.marker, after).then(() => true)
        }
      }),
    )
  }

  /** Deletes everything without blocking Redis. It also works after a bucket or the marker was lost. */
  clear(): Promise<void> {
    const { marker, kind } = this.parts
    return this.rounds.alone(() =>
      this.parts.use(async () => {
        const { layout, holds } = await this.parts.inspect()
        if (layout) await deleteSplit(marker, layout.id)
        // Both are there if a client made a plain key after the marker was lost.
        if (layout && holds !== kind) return
        if (!(await this.plainOnly.run(undefined, 0, UNLINK, [])))
          await deleteInBatches(marker.sender, kind, marker.names.marker)
      }),
    )
  }
}
