import type { Clock } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import { isDenied } from '../../redis/errors.ts'
import type { Argument } from '../../redis/key.ts'
import type { Script } from '../../redis/script.ts'
import type { BucketKeys, Checkpoint, Kind, Layout, Move } from '../buckets/layout.ts'
import { COMMANDS } from '../buckets/lua.ts'
import type { Marker } from '../buckets/marker.ts'
import { forEach, type Sender, total } from '../buckets/sender.ts'
import { keysOf } from '../buckets/upkeep.ts'
import { Parcels } from './parcels.ts'
import {
  COUNT_TARGET,
  MAX_BYTES,
  MAX_MEMBERS,
  SEAL,
  START_LOG,
  TAKE_CHANGES,
  WRITE_TARGET,
} from './scripts.ts'
import type { Throttle } from './throttle.ts'

/** A round gathers enough for every bucket to get a worthwhile command, within these limits. */
const ROUND = { perBucket: 200, least: 4000, most: 100_000, bytes: 8 * 1024 * 1024, ms: 1000 }
/** So few that an application's command never queues behind much. */
const WRITES_AT_ONCE = 4
const LOGS_AT_ONCE = 32

const VERBS = {
  hash: { get: 'HGET', copy: 'HSET', verify: 'COMPARE' },
  // These two compare by themselves, and write only what differs.
  set: { get: 'SISMEMBER', copy: 'SADD', verify: 'SADD' },
  zset: { get: 'ZSCORE', copy: 'ZADD', verify: 'ZADD' },
} as const

/** A bucket would not take part. */
export class Halted extends Error {
  readonly side: 'source' | 'target'
  readonly reason: string

  constructor(side: Halted['side'], reason: string) {
    super(`A ${side} bucket is ${reason}`)
    this.side = side
    this.reason = reason
  }
}

/**
 * Brings the next generation level with the current one, which goes on serving. Each member is always either
 * equal in both, not yet reached by the scan, or in its source's log. That holds because the log starts before
 * the scan, and because what was read is written before anything is read again.
 */
export class Transfer {
  readonly sources: BucketKeys[]
  private readonly targets: BucketKeys[]
  private readonly sender: Sender
  private readonly kind: Kind
  private readonly fence: string
  private readonly generation: string
  private readonly clock: Clock
  private step = 0
  /** It starts small, since the members may be large. */
  private pageSize = 4
  private mayHaveFieldTtls: boolean

  constructor({ sender, names }: Marker, layout: Layout, move: Move, clock: Clock) {
    this.sender = sender
    this.kind = layout.type
    this.sources = names.buckets(layout.current)
    this.targets = names.buckets(move.to)
    this.fence = String(move.fence)
    this.generation = move.to.id
    this.clock = clock
    this.mayHaveFieldTtls = layout.type === 'hash'
  }

  async startLogs(): Promise<void> {
    await forEach(this.sources, (source) => this.atSource(START_LOG, source))
  }

  /** Also shuts out earlier splitters, and this one's own delayed writes. */
  async countTargets(): Promise<number> {
    this.step++
    const sizes = await forEach(this.targets, (it) =>
      this.atTarget(COUNT_TARGET, it, COMMANDS[this.kind].size),
    )
    return total(sizes.flat())
  }

  /** Copies or verifies one round's worth, and says where the next starts. */
  async scan(from: Checkpoint, throttle: Throttle): Promise<Checkpoint> {
    const { scan, stride } = COMMANDS[this.kind]
    const parcels = new Parcels(this.targets.length)
    const wanted = Math.min(ROUND.most, Math.max(ROUND.least, ROUND.perBucket * this.targets.length))
    const until = this.clock.now() + ROUND.ms
    let { bucket, cursor } = from
    for (let source = this.sources[bucket]; source; source = this.sources[bucket]) {
      const page = await this.sender.call(scan, source.data, cursor, 'COUNT', String(this.pageSize))
      const [next, items] = page as [Buffer, Buffer[]]
      if (this.mayHaveFieldTtls && items.length > 0) await this.refuseFieldTtls(source, items)
      const before = parcels.bytes
      for (let at = 0; at < items.length; at += stride) this.pack(parcels, items[at] as Buffer, items[at + 1])
      const bytes = parcels.bytes - before
      const fitting = Math.ceil((this.pageSize * MAX_BYTES) / (bytes + 1))
      this.pageSize = Math.min(MAX_MEMBERS, throttle.burst, 2 * this.pageSize, fitting)
      cursor = String(next)
      if (cursor === '0') bucket++
      await throttle.spend(items.length / stride, bytes)
      if (parcels.members >= wanted || parcels.bytes >= ROUND.bytes || this.clock.now() >= until) break
    }
    await this.write(VERBS[this.kind][from.pass], parcels)
    return { pass: from.pass, bucket, cursor, members: from.members + parcels.members }
  }

  /**
   * Copies logged members again until each log has at most `leave` left, which stay in it.
   * False if that was not reached in `ms`.
   */
  async catchUp(sources: BucketKeys[], leave: number, ms: number): Promise<boolean> {
    const until = this.clock.now() + ms
    let level = true
    for (let start = 0; start < sources.length; start += LOGS_AT_ONCE) {
      let open = sources.slice(start, start + LOGS_AT_ONCE).map((source) => ({ source, copied: '0' }))
      for (let turn = 0; open.length > 0 && (turn < 2 || this.clock.now() < until); turn++)
        open = await this.copyChanges(open, leave)
      level &&= open.length === 0
    }
    return level
  }

  /** Stops the sources from taking calls. Gives their size, and those with something in their logs. */
  async seal(attempt: number): Promise<{ members: number; behind: BucketKeys[] }> {
    const args = [String(attempt), COMMANDS[this.kind].size]
    const replies = await forEach(this.sources, (source) => this.atSource(SEAL, source, ...args))
    return {
      members: total(replies.map(([size]) => size)),
      behind: this.sources.filter((_, at) => Number(replies[at]?.[1]) > 0),
    }
  }

  private async copyChanges<Log extends { source: BucketKeys; copied: string }>(
    logs: Log[],
    leave: number,
  ): Promise<Log[]> {
    const present = new Parcels(this.targets.length)
    const gone = new Parcels(this.targets.length)
    const more = await forEach(logs, async (log) => {
      const [last, ...items] = await this.atSource(TAKE_CHANGES, log.source, log.copied, VERBS[this.kind].get)
      const bytes = items.reduce((sum, item) => sum + (item?.length ?? 0), 0)
      if (items.length / 2 <= leave && bytes <= MAX_BYTES) return false
      for (let at = 0; at < items.length; at += 2) {
        const [member, value] = [items[at] as Buffer, items[at + 1]]
        if (value) this.pack(present, member, value)
        else gone.add(member, member)
      }
      log.copied = String(last)
      return true
    })
    await this.write(VERBS[this.kind].copy, present)
    await this.write(COMMANDS[this.kind].remove, gone)
    return logs.filter((_, at) => more[at])
  }

  private pack(parcels: Parcels, member: Buffer, value: Buffer | undefined): void {
    if (this.kind === 'set') parcels.add(member, member)
    else if (this.kind === 'hash') parcels.add(member, member, value)
    else parcels.add(member, value as Buffer, member)
  }

  private async write(command: string, parcels: Parcels): Promise<void> {
    this.step++
    await forEach(
      parcels.finish(),
      ({ bucket, packed }) =>
        this.atTarget(WRITE_TARGET, this.targets[bucket] as BucketKeys, command, packed),
      WRITES_AT_ONCE,
    )
  }

  /** From Redis 7.4 a field can have a TTL of its own, which a copy would lose. */
  private async refuseFieldTtls({ data }: BucketKeys, items: Buffer[]): Promise<void> {
    const fields = items.filter((_, at) => at % 2 === 0)
    const ttls = await this.sender
      .call('hpttl', data, 'FIELDS', String(fields.length), ...fields)
      .catch((error) => {
        if (!isDenied(error)) throw error
        this.mayHaveFieldTtls = false
        return []
      })
    if (!(ttls as unknown[]).some((ttl) => Number(ttl) >= 0)) return
    throw new HeatsinkError(
      'LAYOUT_CONFLICT',
      'Some fields have a TTL of their own, which buckets do not keep; run heatsink split with --reverse to make the key plain again',
    )
  }

  private atSource(script: Script, bucket: BucketKeys, ...args: Argument[]): Promise<(Buffer | null)[]> {
    return this.run('source', script, bucket, [this.generation, ...args])
  }

  private atTarget(script: Script, bucket: BucketKeys, ...args: Argument[]): Promise<unknown[]> {
    return this.run('target', script, bucket, [String(this.step), ...args])
  }

  private async run(side: Halted['side'], script: Script, bucket: BucketKeys, args: Argument[]) {
    const reply = await this.sender.eval(script, keysOf(bucket), [this.fence, ...args])
    if (Array.isArray(reply)) return reply
    throw new Halted(side, String(reply))
  }
}
