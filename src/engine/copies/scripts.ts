import { defineScript, type Script } from '../../redis/script.ts'

// Times are microseconds by the clock of the node that holds the copy, so no two clocks are ever compared.
const NOW = `local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]`

/** After this long, a reply that a copier reserved and did not deliver is another's to fill. */
const TAKEOVER_MS = 1000
export const RECONCILE_MS = 5000
const MAX_REPLIES = 1024
export const MAX_COPY_BYTES: number = 32 * 1024 * 1024
const SHRINK_AFTER_MS = 10_000

/** What `CLAIM` says of each reply. Zero means that another process is filling it, or that the copy is full. */
export const HELD = 1
export const YOURS = 2

/**
 * Joins the copy, or reserves a new one, with its expiry, in place of one that is missing or too old.
 * ARGV: a new version, the life in ms, the oldest age accepted, the youngest age replaced, the fields.
 * Returns nothing when the copy is neither, and otherwise: version, now, age, time left, whether the caller is to
 * reconcile it, and the state of each field.
 */
export const CLAIM: Script = defineScript(`${NOW}
local names = {'version', 'born', 'expires', 'checked', 'bytes', 'replies'}
for i = 5, #ARGV do names[i + 2] = '?' .. ARGV[i] end
local copy = redis.call('HMGET', KEYS[1], unpack(names))
local age = copy[1] and tonumber(copy[2]) and now - copy[2] or -1
local changes = {}
local function set(name, value)
  changes[#changes + 1] = name
  changes[#changes + 1] = value
end
local fresh = age < 0 or age > tonumber(ARGV[3])
if fresh then
  if age >= 0 and age < tonumber(ARGV[4]) then return {} end
  -- Also fails before anything is written if this user may not set an expiry.
  redis.call('PEXPIRE', KEYS[1], 0)
  copy, age = {ARGV[1], now, now + ARGV[2] * 1000, now, 0, 0}, 0
  for i = 1, 5 do set(names[i], copy[i]) end
end
local reply = {copy[1], now, age, copy[3] - now, 0}
if now - copy[4] >= ${RECONCILE_MS * 1000} then
  reply[5] = 1
  set('checked', now)
end
local replies = tonumber(copy[6]) or 0
for i = 7, #names do
  local mark, state = copy[i], 0
  if mark == 'held' then
    state = ${HELD}
  elseif tonumber(copy[5]) < ${MAX_COPY_BYTES}
    and (mark and now - mark > ${TAKEOVER_MS * 1000} or not mark and replies < ${MAX_REPLIES}) then
    state = ${YOURS}
    if not mark then replies = replies + 1 end
    set(names[i], now)
  end
  reply[i - 1] = state
end
if #changes > 0 then redis.call('HSET', KEYS[1], 'replies', replies, unpack(changes)) end
if fresh then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return reply`)

/**
 * Stores replies if the reserved version survives. It can only bring the expiry forward.
 * ARGV: the version, the time at which the original expires, and pairs of field and entry.
 */
export const FILL: Script = defineScript(`${NOW}
local copy = redis.call('HMGET', KEYS[1], 'version', 'expires', 'bytes')
if copy[1] ~= ARGV[1] then return 0 end
local expires, bytes, changes = math.min(tonumber(copy[2]), tonumber(ARGV[2])), tonumber(copy[3]), {}
local left = math.floor((expires - now) / 1000) - 1
if left < 1 then return 0 end
for i = 3, #ARGV, 2 do
  bytes = bytes + #ARGV[i + 1]
  for _, item in ipairs({ARGV[1] .. ':' .. ARGV[i], ARGV[i + 1], '?' .. ARGV[i], 'held'}) do
    changes[#changes + 1] = item
  end
end
redis.call('HSET', KEYS[1], 'expires', expires, 'bytes', bytes, unpack(changes))
if expires < tonumber(copy[2]) then redis.call('PEXPIRE', KEYS[1], left) end
return 1`)

/**
 * Sums the load of all processes for each second, and keeps the number of places that follows from it. That
 * grows at once, and shrinks to the recent peak when it has not been needed for a while.
 * ARGV: the second that the caller last added to, its load in reads and in bytes, and what it added then.
 * A load of 1 is what one copy can safely take. Returns this second and the number of places.
 */
export const DEMAND: Script = defineScript(`local second = tonumber(redis.call('TIME')[1])
local state = redis.call('HMGET', KEYS[1], 'second', 'reads', 'bytes', 'places', 'needed', 'peak')
if not state[1] then redis.call('PEXPIRE', KEYS[1], 0) end
for i = 1, 6 do state[i] = tonumber(state[i]) or 0 end
local counted, reads, bytes, places, needed, peak = unpack(state)
if counted ~= second then
  reads, bytes = 0, 0
elseif tonumber(ARGV[1]) == second then
  reads, bytes = reads - ARGV[4], bytes - ARGV[5]
end
reads, bytes = reads + ARGV[2], bytes + ARGV[3]
local need = math.max(math.ceil(math.max(reads, bytes)), 1) + 1
peak = math.max(peak, need)
if need >= places or second - needed > ${SHRINK_AFTER_MS / 1000} then places, needed, peak = peak, second, 0 end
redis.call('HSET', KEYS[1], 'second', second, 'reads', reads, 'bytes', bytes, 'places', places,
  'needed', needed, 'peak', peak)
redis.call('PEXPIRE', KEYS[1], ${2 * SHRINK_AFTER_MS})
return {second, places}`)
