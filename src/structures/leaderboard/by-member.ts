import { HeatsinkError } from '../../base/errors.ts'
import { Collection } from '../buckets/collection.ts'
import type { Layout } from '../buckets/layout.ts'
import { definePartScript } from '../buckets/part-script.ts'
import { allParts, type Parts, Refused } from '../buckets/parts.ts'
import type { Backend } from '../shared/backend.ts'
import { groupBy } from '../shared/groups.ts'
import { bucketOf } from '../shared/placement.ts'
import { argumentsOf, type Change, inScripts, LUA_CHANGE, MAX_CHANGES, recordReplies } from './changes.ts'
import { type Item, LUA_QUERY, mergedPage, type Place, placesOf, sizeOf, type View } from './order.ts'
import { type BoardSettings, gatherScores, type Partitions } from './partitions.ts'

const DEFAULT_BUCKETS = 8

const QUERY = definePartScript(LUA_QUERY)
const SCORES = definePartScript(`
local scores = {}
for at, member in ipairs(ARGV) do scores[at] = redis.call('ZSCORE', data, member) end
return scores`)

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
  private readonly cap: number | undefined

  constructor(backend: Backend, { name, buckets = DEFAULT_BUCKETS, cap, expiresAt }: BoardSettings) {
    this.collection = new Collection(backend, 'zset', backend.link.keyPrefix + name, {
      buckets,
      expiresAt,
      cap,
    })
    this.parts = this.collection.parts
    this.cap = cap
  }

  async apply(changes: readonly Change[]): Promise<void> {
    await this.use((layout) => {
      const due = changes.filter(({ outcome }) => outcome === undefined)
      const groups = groupBy(due, ({ member }) => bucketOf(member, bucketsOf(layout)))
      const sendTo = (part: number) => async (some: Change[]) =>
        recordReplies(
          some,
          await this.parts.run(layout, part, WRITE, [String(layout?.cap ?? ''), ...argumentsOf(some)]),
        )
      return allParts(
        [...groups].map(([part, group]) =>
          inScripts(group, sendTo(part), (error) => error instanceof Refused),
        ),
      )
    })
  }

  scores(members: readonly string[]): Promise<Map<string, number>> {
    return this.use((layout) => this.scoresIn(layout, members))
  }

  places(members: readonly string[]): Promise<Map<string, Place>> {
    return this.use(async (layout) => placesOf(this.viewOf(layout), await this.scoresIn(layout, members)))
  }

  page(offset: number, count: number): Promise<Item[]> {
    return this.use((layout) => mergedPage(this.viewOf(layout), offset, count))
  }

  size(): Promise<number> {
    return this.use((layout) => sizeOf(this.viewOf(layout)))
  }

  delete(): Promise<void> {
    return this.collection.clear()
  }

  /** Runs `step` only on a board that has this cap, or on none at all. */
  private use<T>(step: (layout: Layout | undefined) => Promise<T>): Promise<T> {
    return this.parts.use(async (guess) => {
      if (guess?.cap === this.cap) return step(guess)
      const { layout, holds } = await this.parts.refresh()
      if (holds !== 'none' && layout?.cap !== this.cap) {
        const caps = `is stored with cap: ${layout?.cap ?? 'none'}, but was opened with ${this.cap ?? 'none'}`
        throw new HeatsinkError(
          'LAYOUT_CONFLICT',
          `The leaderboard ${this.parts.marker.label} ${caps}; pass the same, or use another name`,
        )
      }
      if (guess || layout) throw new Refused('changed')
      return step(undefined)
    })
  }

  private scoresIn(layout: Layout | undefined, members: readonly string[]): Promise<Map<string, number>> {
    return gatherScores(members, bucketsOf(layout), (part, group) =>
      this.parts.run(layout, part, SCORES, group),
    )
  }

  private viewOf(layout: Layout | undefined): View {
    return {
      parts: bucketsOf(layout),
      run: (part, args) => this.parts.run(layout, part, QUERY, args),
    }
  }
}

function bucketsOf(layout: Layout | undefined): number {
  return layout?.current.buckets ?? 1
}
