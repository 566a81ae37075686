import { defineScript } from '../../redis/script.ts'
import { defineOnceScript } from '../shared/once.ts'
import { LUA_REFUSE } from '../shared/script-errors.ts'

/*
 * Items are numbered from 0 as they are pushed, and item n is in page floor(n / size). The pages form a ring,
 * so starting one drops the oldest. A script must declare its keys, but only the head knows the count: the
 * caller declares the pages that it expects, and is told the real count if those are not enough.
 *
 * KEYS: the head, the ring's first page, then pages from ARGV[4] on. ARGV: keep, page size, ring length.
 */
const OPEN = `
local keep, size, ring, from = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local head = redis.call('HMGET', KEYS[1], 'version', 'keep', 'count')
if not head[1] then
  -- A page that is expiring together with its head is no sign of loss.
  local left = redis.call('PTTL', KEYS[2])
  if left == -1 or left > 1000 then return refuse('BUCKET_LOST', 'has lost its head') end
elseif head[1] ~= '1' then
  return refuse('LAYOUT_CONFLICT', 'is not stored in layout version 1; upgrade Heatsink')
elseif head[2] ~= ARGV[1] then
  return refuse('LAYOUT_CONFLICT', 'is stored with keep: ' .. head[2] .. '; pass the same')
end
local count = tonumber(head[3]) or 0
local function keyOf(item) return KEYS[3 + (math.floor(item / size) - from) % ring] end
local function isWhole(item)
  return redis.call('LLEN', keyOf(item)) == math.min(size, count - item + item % size)
end
`

/** ARGV[5] is the TTL or '', and the rest are at most a page of items. Gives the count, and 1 if it pushed. */
export const PUSH = defineOnceScript(`${OPEN}
local last = count + #ARGV - 6
if not keyOf(count) or not keyOf(last) then return { count, 0 } end
if count % size > 0 and not isWhole(count) then return refuse('BUCKET_LOST', 'has lost a page') end
redis.call('HSET', KEYS[1], 'version', 1, 'keep', ARGV[1], 'count', string.format('%d', last + 1))
if not head[1] and ARGV[5] ~= '' then redis.call('PEXPIRE', KEYS[1], ARGV[5]) end
local left = redis.call('PTTL', KEYS[1])
local at = 6
while at <= #ARGV do
  local key, taken = keyOf(count), math.min(size - count % size, #ARGV - at + 1)
  redis.call('RPUSH', key, unpack(ARGV, at, at + taken - 1))
  -- Not DEL first: while the slot migrates, Redis would refuse to make the key again.
  if count % size == 0 then redis.call('LTRIM', key, -taken, -1) end
  if left >= 0 then redis.call('PEXPIRE', key, string.format('%d', left + 1)) else redis.call('PERSIST', key) end
  count, at = count + taken, at + taken
end
return { count, 1 }`)

/** Up to ARGV[6] items before number ARGV[5]. Gives the count, the first item's number and the items. */
export const READ = defineScript(`${LUA_REFUSE}${OPEN}
local stop = math.min(count, tonumber(ARGV[5]))
local first = math.max(0, count - keep, stop - tonumber(ARGV[6]))
local items, at = {}, first
while at < stop do
  if not keyOf(at) then return { count } end
  if not isWhole(at) then return refuse('BUCKET_LOST', 'has lost a page') end
  local taken = math.min(size - at % size, stop - at)
  for _, item in ipairs(redis.call('LRANGE', keyOf(at), at % size, at % size + taken - 1)) do
    items[#items + 1] = item
  end
  at = at + taken
end
return { count, first, items }`)

/** KEYS: the head and the whole ring. Gives the stored `keep` instead if that is more than ARGV[1]. */
export const DELETE = defineOnceScript(`
local keep = tonumber(redis.call('HGET', KEYS[1], 'keep')) or 0
if keep > tonumber(ARGV[1]) then return keep end
if type(redis.pcall('UNLINK', unpack(KEYS))) == 'table' then redis.call('DEL', unpack(KEYS)) end
return 0`)
