import { defineScript, type Script } from '../../redis/script.ts'
import { NOW } from '../buckets/lua.ts'
import { LUA_BUCKET } from '../shared/layout.ts'
import { defineOnceScript } from '../shared/once.ts'
import { LUA_CHANGE } from './changes.ts'
import { LUA_QUERY } from './order.ts'

/* docs/leaderboard.md lists the fields of a bucket. Every script takes the layout's id first. */

/** Journal entries that may be unfinished before writers must finish them first. */
const MAX_BACKLOG = 32
/** How long a writer that met a pause keeps readers from starting another. */
const WRITERS_TURN_MS = 100

const HEAD = `${LUA_BUCKET}
local head = KEYS[1]
local function get(field) return tonumber(redis.call('HGET', head, field) or 0) end
`

const JOURNAL = `${HEAD}${NOW}
local function journal()
  local done, entries = get('done'), {}
  for number = done + 1, get('last') do entries[#entries + 1] = redis.call('HGET', head, 'j:' .. number) end
  return { done, entries }
end
`

const SCORES = `${HEAD}
local data = KEYS[2]
if redis.call('ZCARD', data) ~= get('size') then return refuse('BUCKET_LOST', 'A bucket is missing') end
`

/** ARGV: id, the boundaries as JSON, the changes. Gives their replies, or nil if they must wait, and the journal. */
export const RECORD: Script = defineOnceScript(`${JOURNAL}${LUA_CHANGE}
if get('pausedUntil') > now() then
  redis.call('HSET', head, 'wantedUntil', now() + ${WRITERS_TURN_MS})
  return { false, { 0, {} } }
end
if get('last') - get('done') >= ${MAX_BACKLOG} then return { false, journal() } end
redis.call('HDEL', head, 'wantedUntil')
local boundaries = cjson.decode(ARGV[2])
local function rangeOf(score)
  local range, value = 0, tonumber(score)
  while range < #boundaries and value >= boundaries[range + 1] do range = range + 1 end
  return range
end
-- By the clock, because after a failover that lost entries, a count would repeat numbers that were applied.
local stamp = string.format('%.0f', math.max(get('stamp') + 1, now() * 1000))
local steps, replies, leaves = {}, {}, false
for at = 3, #ARGV, 3 do
  local member = ARGV[at + 1]
  local old = redis.call('HGET', head, 'm:' .. member)
  local new, reply = change(ARGV[at], old, ARGV[at + 2])
  if new ~= old then
    local from, to = old and rangeOf(old), new and rangeOf(new)
    if from and from ~= to then steps[#steps + 1], leaves = { from, stamp, member, '' }, true end
    if to then steps[#steps + 1] = { to, stamp, member, new } end
    if new then redis.call('HSET', head, 'm:' .. member, new) else redis.call('HDEL', head, 'm:' .. member) end
  end
  replies[#replies + 1] = reply
end
if leaves then redis.call('HINCRBY', head, 'departures', 1) end
if #steps > 0 then
  redis.call('HSET', head, 'stamp', stamp, 'j:' .. redis.call('HINCRBY', head, 'last', 1), cjson.encode(steps))
end
return { replies, journal() }`)

/** ARGV: id, the home bucket, then (the entry's stamp, member, score or nothing) in the journal's order. */
export const APPLY: Script = defineScript(`${SCORES}
local field = 'applied:' .. ARGV[2]
local applied, last = get(field), ARGV[#ARGV - 2]
if tonumber(last) <= applied then return end
for at = 3, #ARGV, 3 do
  if tonumber(ARGV[at]) > applied then
    local member, score = ARGV[at + 1], ARGV[at + 2]
    if score == '' then redis.call('ZREM', data, member) else redis.call('ZADD', data, score, member) end
  end
end
redis.call('HSET', head, field, last, 'size', redis.call('ZCARD', data))
local ttl = redis.call('PTTL', head)
if ttl >= 0 then redis.call('PEXPIRE', data, ttl + 1000) end`)

/** ARGV: id, the last entry that has reached every range. */
export const FORGET: Script = defineScript(`${HEAD}
for number = get('done') + 1, math.min(get('last'), tonumber(ARGV[2])) do
  redis.call('HDEL', head, 'j:' .. number)
  redis.call('HSET', head, 'done', number)
end`)

/**
 * ARGV: id, for how many milliseconds to pause writes, members. Gives `departures`, whether writes are paused
 * for this reader, the members' scores and the journal.
 */
export const BEGIN_READ: Script = defineScript(`${JOURNAL}
local pauses = ARGV[2] ~= '0' and get('wantedUntil') <= now()
if pauses then
  local readers = get('pausedUntil') > now() and get('readers') or 0
  redis.call('HSET', head, 'readers', readers + 1, 'pausedUntil', math.max(get('pausedUntil'), now() + ARGV[2]))
end
local scores = {}
for at = 3, #ARGV do scores[at - 2] = redis.call('HGET', head, 'm:' .. ARGV[at]) end
return { get('departures'), pauses and 1 or 0, scores, journal() }`)

/** ARGV: id, whether this reader paused writes. Gives `departures`. */
export const END_READ: Script = defineScript(`${HEAD}
if ARGV[2] == '1' and redis.call('HINCRBY', head, 'readers', -1) <= 0 then
  redis.call('HDEL', head, 'readers', 'pausedUntil')
end
return get('departures')`)

export const QUERY: Script = defineScript(`${SCORES}
table.remove(ARGV, 1)${LUA_QUERY}`)
