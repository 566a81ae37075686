import { defineScript } from '../redis/script.ts'

/**
 * The scripts that guard a value. Each is safe to run twice. Except in REVOKE, KEYS are:
 *
 * 1. the value;
 * 2. its lease, a hash: the `owner`'s token, the fingerprint of the value `seen` when the load began, and
 *    whether anyone `waits`. After a store it lingers as a receipt, with the fingerprint of what was `stored`;
 * 3. its metadata, a hash: the highest `version`, and for the value with the fingerprint `of`, when it is
 *    `due` for a refresh and when it is `old`.
 */

/** Carries the tokens of leases that have ended while someone waited. */
export const WAKE_CHANNEL = 'heatsink:lease:1'
/** How long after a DEL its revocation can still take back what a load stored in between. */
const RECEIPT_MS = 10_000

export const NOW = `
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function whole(number) return string.format('%.0f', number) end`

/** The expiry is part of it, so that a SET of the same bytes shows. PEXPIRETIME needs Redis 7. */
const FINGERPRINT = `
local function fingerprint(key)
  local value = redis.pcall('GET', key)
  if type(value) ~= 'string' then return value and 'other' or 'none' end
  local at = redis.pcall('PEXPIRETIME', key)
  if type(at) ~= 'number' then
    at = redis.call('PTTL', key)
    if at >= 0 then
      local time = redis.call('TIME')
      at = math.floor(time[1] + time[2] / 1e6 + at / 1e3)
    end
  end
  return redis.sha1hex(value) .. ':' .. at
end`

const END_LEASE = `
local function endLease(lease)
  local held = redis.call('HMGET', lease, 'owner', 'waits')
  redis.call('DEL', lease)
  if held[2] then redis.pcall('PUBLISH', '${WAKE_CHANNEL}', held[1]) end
end`

const HOLDS = `
local function holds(token)
  local held = redis.call('HMGET', KEYS[2], 'owner', 'seen')
  return held[1] == token and held[2] == fingerprint(KEYS[1])
end`

/** Takes the value and its lifetime from ARGV[2] to ARGV[5]. */
const WRITE = `
local function write(version)
  local keep, fresh = tonumber(ARGV[3]), tonumber(ARGV[4])
  if keep > 0 then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) else redis.call('DEL', KEYS[1]) end
  if version then redis.call('HSET', KEYS[3], 'version', version) end
  if fresh > 0 then
    local at = now()
    redis.call('HSET', KEYS[3], 'of', fingerprint(KEYS[1]), 'old', whole(at + fresh), 'due', whole(at + ARGV[5]))
  end
  local left = redis.call('PTTL', KEYS[3])
  keep = math.max(keep, tonumber(ARGV[6] or 0))
  if left ~= -2 and left < keep then redis.call('PEXPIRE', KEYS[3], whole(keep)) end
  endLease(KEYS[2])
end`

export const CLAIMED = { value: 0, lease: 1, taken: 2 } as const

/** ARGV: token, lease time, and 1 to refresh a value that is due. */
export const CLAIM = defineScript(`${NOW}${FINGERPRINT}${END_LEASE}
local value = redis.call('GET', KEYS[1])
if value and ARGV[3] ~= '1' then return {${CLAIMED.value}, value} end
local seen = fingerprint(KEYS[1])
if value then
  local meta = redis.call('HMGET', KEYS[3], 'of', 'due')
  if meta[1] ~= seen or now() < tonumber(meta[2]) then return {${CLAIMED.value}, value} end
end
local held = redis.call('HMGET', KEYS[2], 'owner', 'seen')
if held[2] == seen and held[1] ~= ARGV[1] then
  redis.call('HSET', KEYS[2], 'waits', 1)
  return {${CLAIMED.taken}, held[1], redis.call('PTTL', KEYS[2])}
end
if held[1] then endLease(KEYS[2]) end
redis.call('HSET', KEYS[2], 'owner', ARGV[1], 'seen', seen)
redis.call('PEXPIRE', KEYS[2], ARGV[2])
return {${CLAIMED.lease}}`)

/** ARGV: token, lease time. Zero for the time gives the lease up. Returns whether it still held. */
export const RENEW = defineScript(`${FINGERPRINT}${END_LEASE}${HOLDS}
local held = holds(ARGV[1])
if held and ARGV[2] ~= '0' then redis.call('PEXPIRE', KEYS[2], ARGV[2])
elseif redis.call('HGET', KEYS[2], 'owner') == ARGV[1] then endLease(KEYS[2]) end
return held and 1 or 0`)

/** ARGV: token, value, lifetime. Returns whether it was stored. */
export const STORE = defineScript(`${NOW}${FINGERPRINT}${END_LEASE}${HOLDS}${WRITE}
local held = redis.call('HMGET', KEYS[2], 'owner', 'stored')
if held[1] ~= ARGV[1] then return 0 end
if held[2] then return held[2] == fingerprint(KEYS[1]) and 1 or 0 end
if not holds(ARGV[1]) then
  endLease(KEYS[2])
  return 0
end
write()
redis.call('HSET', KEYS[2], 'owner', ARGV[1], 'stored', fingerprint(KEYS[1]))
redis.call('PEXPIRE', KEYS[2], ${RECEIPT_MS})
return 1`)

/** ARGV: version or nothing, value, lifetime, how long to keep the version. Lua's numbers would round it. */
export const PUT = defineScript(`${NOW}${FINGERPRINT}${END_LEASE}${WRITE}
local version = ARGV[1] ~= '' and ARGV[1]
local known = version and redis.call('HGET', KEYS[3], 'version')
if known and (#version < #known or (#version == #known and version < known)) then return 0 end
write(version)
return 1`)

/** The version stays, so that an old `put` is still refused. */
export const INVALIDATE = defineScript(`${END_LEASE}
endLease(KEYS[2])
return redis.call('UNLINK', KEYS[1])`)

/** ARGV: the SHA-1 of a value. Returns the time until it is due and until it is old, if that is known. */
export const AGE = defineScript(`${NOW}${FINGERPRINT}
local meta = redis.call('HMGET', KEYS[3], 'of', 'due', 'old')
if not meta[1] or meta[1]:sub(1, 40) ~= ARGV[1] or meta[1] ~= fingerprint(KEYS[1]) then return {} end
local at = now()
return {meta[2] - at, meta[3] - at}`)

/**
 * KEYS: pairs of a value and its lease. ARGV[1] has a character for each pair: 1 to take back what a load
 * stored. Returns how many it took back.
 */
export const REVOKE = defineScript(`${FINGERPRINT}${END_LEASE}
local undone = 0
for pair = 1, #KEYS / 2 do
  local key, lease = KEYS[2 * pair - 1], KEYS[2 * pair]
  if redis.call('EXISTS', lease) == 1 then
    if ARGV[1]:sub(pair, pair) == '1' and redis.call('HGET', lease, 'stored') == fingerprint(key) then
      undone = undone + redis.call('DEL', key)
    end
    endLease(lease)
  end
end
return undone`)
