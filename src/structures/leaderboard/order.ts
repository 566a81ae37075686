import type { Argument } from '../../redis/key.ts'
import { sumOf } from '../shared/groups.ts'
import { parseScore } from './changes.ts'

/* Positions across several sorted sets, as ZREVRANGE would give them in one. */

export interface Item {
  member: Buffer
  score: number
}

/** The sorted sets of one board. Each member is in one of them. */
export interface View {
  parts: number
  /** Runs `LUA_QUERY` on one. */
  run(part: number, args: readonly Argument[]): Promise<unknown>
}

/** A page that starts this near a known position is found by merging, and a deeper one by a search first. */
const NEAR = 128
const MAX_SEARCH_STEPS = 200

/**
 * ARGV, for each query: a score and a member (or two empty strings for the top), and how many entries to skip
 * and to give from there. Returns for each how many entries come before that place, the size, the member's
 * score here, and the entries.
 */
export const LUA_QUERY = `
-- Lua's own comparison follows the server's locale.
local function isAhead(other, member)
  for at = 1, math.min(#other, #member) do
    local a, b = other:byte(at), member:byte(at)
    if a ~= b then return a > b end
  end
  return #other > #member
end
local size, slices = redis.call('ZCARD', data), {}
for at = 1, #ARGV, 4 do
  local score, member, skip, count = ARGV[at], ARGV[at + 1], tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3])
  local ahead, own, entries = 0, false, {}
  if score ~= '' then
    own = redis.call('ZSCORE', data, member)
    if tonumber(own) == tonumber(score) then
      ahead = redis.call('ZREVRANK', data, member)
    else
      ahead = redis.call('ZCOUNT', data, '(' .. score, '+inf')
      local behind = ahead + redis.call('ZCOUNT', data, score, score)
      while ahead < behind do
        local middle = math.floor((ahead + behind) / 2)
        if isAhead(redis.call('ZREVRANGE', data, middle, middle)[1], member) then ahead = middle + 1 else behind = middle end
      end
    end
  end
  local first = ahead + skip
  if count > 0 and first < size then entries = redis.call('ZREVRANGE', data, first, first + count - 1, 'WITHSCORES') end
  slices[#slices + 1] = { ahead, size, own, entries }
end
return slices`

export interface Place {
  score: number
  rank: number
}

interface Slice {
  ahead: number
  size: number
  own: number | null
  items: Item[]
}

async function queryEach(
  view: View,
  part: number,
  starts: readonly (Item | undefined)[],
  skip: number,
  count: number,
): Promise<Slice[]> {
  const args = starts.flatMap((from) => [
    String(from?.score ?? '').replace('Infinity', 'inf'),
    from?.member ?? '',
    String(skip),
    String(count),
  ])
  const replies = (await view.run(part, args)) as [number, number, Buffer | null, Buffer[]][]
  return replies.map(([ahead, size, own, entries]) => {
    const items: Item[] = []
    for (let at = 0; at < entries.length; at += 2)
      items.push({ member: entries[at] as Buffer, score: parseScore(entries[at + 1]) as number })
    return { ahead: Number(ahead), size: Number(size), own: parseScore(own), items }
  })
}

export async function query(
  view: View,
  part: number,
  from: Item | undefined,
  skip = 0,
  count = 0,
): Promise<Slice> {
  return (await queryEach(view, part, [from], skip, count))[0] as Slice
}

function queryAll(view: View, from?: Item, count = 0): Promise<Slice[]> {
  return Promise.all(Array.from({ length: view.parts }, (_, part) => query(view, part, from, 0, count)))
}

export async function sizeOf(view: View): Promise<number> {
  return sumOf(await queryAll(view), ({ size }) => size)
}

/** Ranks the members that have a score, with one command for each part. */
export async function placesOf(view: View, scores: ReadonlyMap<string, number>): Promise<Map<string, Place>> {
  if (scores.size === 0) return new Map()
  const items = [...scores].map(([member, score]) => ({ member: Buffer.from(member), score }))
  const parts = await Promise.all(
    Array.from({ length: view.parts }, (_, part) => queryEach(view, part, items, 0, 0)),
  )
  return new Map(
    [...scores].map(([member, score], at) => {
      const slices = parts.map((all) => all[at] as Slice)
      // If its score has risen since it was read, the member is not ahead of itself.
      return [
        member,
        { score, rank: sumOf(slices, ({ ahead, own }) => (own !== null && own > score ? ahead - 1 : ahead)) },
      ]
    }),
  )
}

/** For parts that each hold scores of any size. */
export async function mergedPage(view: View, offset: number, count: number): Promise<Item[]> {
  if (view.parts === 1) return (await query(view, 0, undefined, offset, count)).items
  const start = offset > NEAR ? await approach(view, offset) : { from: undefined, skip: offset }
  if (!start) return []
  const slices = await queryAll(view, start.from, start.skip + count)
  return slices
    .flatMap(({ items }) => items)
    .sort((a, b) => b.score - a.score || Buffer.compare(b.member, a.member))
    .slice(start.skip, start.skip + count)
}

/** For parts in rising order of score. */
export async function chainedPage(view: View, offset: number, count: number): Promise<Item[]> {
  const items: Item[] = []
  let skip = offset
  for (const [part, { size }] of [...(await queryAll(view)).entries()].reverse()) {
    if (items.length === count) break
    // The sizes only say which parts to pass over. One that has grown since must still be read to its end.
    if (skip < size) items.push(...(await query(view, part, undefined, skip, count - items.length)).items)
    skip = Math.max(0, skip - size)
  }
  return items
}

/**
 * Finds an entry shortly before `offset` without fetching those ahead of it. Each part has a window that holds
 * its share of the target. An entry of the widest is ranked in every part, which narrows all the windows.
 */
async function approach(
  view: View,
  offset: number,
): Promise<{ from: Item | undefined; skip: number } | undefined> {
  const windows = (await queryAll(view)).map(({ size }, part) => ({ part, low: 0, high: size }))
  if (offset >= sumOf(windows, ({ high }) => high)) return undefined
  let from: Item | undefined
  let skip = offset
  for (let step = 0; skip > NEAR && step < MAX_SEARCH_STEPS; step++) {
    const { part, low, high } = windows.reduce((a, b) => (b.high - b.low > a.high - a.low ? b : a))
    if (high - low < 2) break
    // Hashing makes the parts alike, so a proportional guess is close. Halving covers the case that it is not.
    const share = step % 3 === 2 ? 0.5 : (skip - NEAR / 2) / sumOf(windows, (it) => it.high - it.low)
    const position = Math.min(high - 1, low + Math.max(1, Math.floor((high - low) * share)))
    const [pivot] = (await query(view, part, undefined, position, 1)).items
    if (!pivot) return approach(view, offset)
    const slices = await queryAll(view, pivot)
    const rank = sumOf(slices, ({ ahead }) => ahead)
    for (const window of windows) window[rank <= offset ? 'low' : 'high'] = slices[window.part]?.ahead ?? 0
    if (rank <= offset) [from, skip] = [pivot, offset - rank]
  }
  return { from, skip }
}
