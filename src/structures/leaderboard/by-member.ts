import { Collection } from '../buckets/collection.ts'
import type { Layout } from '../buckets/layout.ts'
import { definePartScript } from '../buckets/part-script.ts'
import { allParts, type Parts, Refused } from '../buckets/parts.ts'
import type { Backend } from '../shared/backend.ts'
import { groupBy } from '../shared/groups.ts'
import { bucketOf } from '../shared/placement.ts'
import {
  argumentsOf,
  type Change,
  inScripts,
  LUA_CHANGE,
  MAX_CHANGES,
  parseScore,
  recordReplies,
} from './changes.ts'
import { type Item, LUA_QUERY, mergedPage, rankOf, sizeOf, type View } from './order.ts'
import type { BoardSettings, Partitions } from './partitions.ts'

const DEFAULT_BUCKETS = 8

const QUERY = definePartScript(LUA_QUERY)
const SCORE = definePartScript("return redis.call('ZSCORE', data, ARGV[1])")

// Each bucket keeps a whole cap's worth, since the best members may all be in one.
const WRITE = definePartScript(
  `${LUA_CHANGE}
local cap, replies = tonumber(ARGV[1]), {}
for at = 2, #ARGV, 3 do
  local member = ARGV[at + 1]
  local old = redis.call('ZSCORE', data, member)
  local new, reply = change(ARGV[at], old, ARGV[at + 2])
  if new ~= old then
    if new then redis.call('ZADD', data, new, member) else redis.call('ZREM', data, member) end
    changed(member)
  end
  replies[#replies + 1] = reply
end
local excess = cap and math.min(redis.call('ZCARD', data) - cap, ${2 * MAX_CHANGES}) or 0
if excess > 0 then
  for _, member in ipairs(redis.call('ZRANGE', data, 0, excess - 1)) do changed(member) end
  redis.call('ZREMRANGEBYRANK', data, 0, excess - 1)
end
return replies`,
  { writes: true },
)

/** A sorted set that is a plain key, or is split into buckets by the hash of each member. */
export class ByMember implements Partitions {
  private readonly collection: Collection
  private readonly parts: Parts
  private readonly cap: string

  constructor(backend: Backend, { name, buckets = DEFAULT_BUCKETS, cap, expiresAt }: BoardSettings) {
    this.collection = new Collection(backend, 'zset', backend.link.keyPrefix + name, { buckets, expiresAt })
    this.parts = this.collection.parts
    this.cap = String(cap ?? '')
  }

  async apply(changes: readonly Change[]): Promise<void> {
    await this.parts.use((layout) => {
      const due = changes.filter(({ outcome }) => outcome === undefined)
      const groups = groupBy(due, ({ member }) => homeOf(layout, member))
      const sendTo = (part: number) => async (some: Change[]) =>
        recordReplies(some, await this.parts.run(layout, part, WRITE, [this.cap, ...argumentsOf(some)]))
      return allParts(
        [...groups].map(([part, group]) =>
          inScripts(group, sendTo(part), (error) => error instanceof Refused),
        ),
      )
    })
  }

  score(member: string): Promise<number | null> {
    return this.parts.use((layout) => this.scoreIn(layout, member))
  }

  standing(member: string): Promise<{ score: number; rank: number } | null> {
    return this.parts.use(async (layout) => {
      const score = await this.scoreIn(layout, member)
      if (score === null) return null
      return { score, rank: await rankOf(this.viewOf(layout), { member: Buffer.from(member), score }) }
    })
  }

  page(offset: number, count: number): Promise<Item[]> {
    return this.parts.use((layout) => mergedPage(this.viewOf(layout), offset, count))
  }

  size(): Promise<number> {
    return this.parts.use((layout) => sizeOf(this.viewOf(layout)))
  }

  delete(): Promise<void> {
    return this.collection.clear()
  }

  private async scoreIn(layout: Layout | undefined, member: string): Promise<number | null> {
    return parseScore(await this.parts.run(layout, homeOf(layout, member), SCORE, [member]))
  }

  private viewOf(layout: Layout | undefined): View {
    return {
      parts: layout?.current.buckets ?? 1,
      run: (part, args) => this.parts.run(layout, part, QUERY, args),
    }
  }
}

function homeOf(layout: Layout | undefined, member: string): number {
  return bucketOf(member, layout?.current.buckets ?? 1)
}
