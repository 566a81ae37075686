/** The splitter's scripts. Each is safe to repeat. One that refuses gives a word in place of a list. */
import { defineScript } from '../../redis/script.ts'
import { BUCKET, NOW } from '../buckets/lua.ts'
import { MARKER_LUA } from '../buckets/marker.ts'
import { TOMBSTONE } from '../buckets/upkeep.ts'

/** The most that one command reads or writes, unless a single member is larger. */
export const MAX_MEMBERS = 400
export const MAX_BYTES = 256 * 1024

/** KEYS: the only bucket's four, then the marker's two. */
const BUCKET_AND_MARKER = `${BUCKET}\nlocal KEYS = {KEYS[5], KEYS[6]}${MARKER_LUA}`

/**
 * Turns a plain key into a collection of one bucket, by renaming it within its slot. Redis undoes nothing, so
 * every command that could be denied runs before the rename. ARGV: the type, and the layout without its expiry.
 */
export const ADOPT = defineScript(`${BUCKET_AND_MARKER}${NOW}
if kind ~= ARGV[1] or stored ~= '' then return {} end
local ttl = redis.call('PTTL', name)
local expiresAt = ttl < 0 and '0' or string.format('%.0f', now() + ttl)
local text = ARGV[2]:gsub('"expiresAt":0', '"expiresAt":' .. expiresAt)
local ok, failure = pcall(function()
  redis.call('HSET', state, 'sealed', 0, 'filled', 1, 'expiresAt', expiresAt, 'ttlChanges', 0)
  keepUntil(expiresAt, state)
  store(record, text, expiresAt)
  redis.call('RENAME', name, data)
end)
if not ok then
  redis.call('DEL', record, state)
  return type(failure) == 'table' and failure or redis.error_reply(failure)
end
store(name, text, expiresAt)
keepUntil(expiresAt, data)
return {}`)

/** The reverse. ARGV: the layout as stored, and its expiry. */
export const RELEASE = defineScript(`${BUCKET_AND_MARKER}
if marker ~= ARGV[1] or stored ~= ARGV[1] then return {} end
local filled = redis.call('HGET', state, 'filled')
if filled ~= tostring(redis.call('EXISTS', data)) then return 'missing' end
if filled == '1' then redis.call('RENAME', data, name) else redis.call('DEL', name) end
redis.call('DEL', record)
if ARGV[2] == '0' then redis.call('PERSIST', name) else redis.call('PEXPIREAT', name, ARGV[2]) end
${TOMBSTONE}
return {}`)

/** ARGV[1] is the splitter's fence. A bucket obeys only the highest that it has seen. */
const FENCED = `${BUCKET}
local filled, expiresAt, fence, step = unpack(redis.call('HMGET', state, 'filled', 'expiresAt', 'fence', 'step'))
if filled ~= tostring(redis.call('EXISTS', data)) then return 'missing' end
if tonumber(fence or 0) > tonumber(ARGV[1]) then return 'fenced' end
if fence ~= ARGV[1] then
  step = 0
  redis.call('HSET', state, 'fence', ARGV[1], 'step', 0)
end
`

/** ARGV[2] numbers the splitter's writes, so that one delayed on a dead connection cannot undo a later one. */
const TARGET = `${FENCED}
if tonumber(step) > tonumber(ARGV[2]) then return 'fenced' end
redis.call('HSET', state, 'step', ARGV[2])
`

/** ARGV[3]: the command that counts. */
export const COUNT_TARGET = defineScript(`${TARGET}return {redis.call(ARGV[3], data)}`)

/** ARGV[3]: a command, ARGV[4]: its arguments as MessagePack, which costs far less than hundreds of arguments. */
export const WRITE_TARGET = defineScript(`${TARGET}
local command, items = ARGV[3], cmsgpack.unpack(ARGV[4])
if command == 'COMPARE' then
  local fields = {}
  for at = 1, #items / 2 do fields[at] = items[2 * at - 1] end
  for at, value in ipairs(redis.call('HMGET', data, unpack(fields))) do
    if value ~= items[2 * at] then redis.call('HSET', data, fields[at], items[2 * at]) end
  end
else
  redis.call(command, data, unpack(items))
end
noteSize(filled, expiresAt)
return {}`)

const DROP_LOG = `if type(redis.pcall('UNLINK', changes)) == 'table' then redis.call('DEL', changes) end`

/** ARGV[2] is the id of the generation that the log is kept for. */
const LOG_IS_WHOLE = `
local logging, pending = unpack(redis.call('HMGET', state, 'logging', 'pending'))
if logging ~= ARGV[2] or pending ~= tostring(redis.call('EXISTS', changes)) then return 'unlogged' end
`

export const START_LOG = defineScript(`${FENCED}
if redis.call('HGET', state, 'logging') == ARGV[2] then return {} end
${DROP_LOG}
redis.call('HSET', state, 'logging', ARGV[2], 'pending', 0)
redis.call('HSETNX', state, 'sequence', 0)
return {}`)

export const STOP_LOG = defineScript(`${BUCKET}
local sealed, fence = unpack(redis.call('HMGET', state, 'sealed', 'fence'))
if not sealed or tonumber(fence or 0) > tonumber(ARGV[1]) then return {} end
redis.call('HDEL', state, 'logging')
${DROP_LOG}
redis.call('HSET', state, 'fence', ARGV[1], 'step', 0)
return {}`)

/**
 * Forgets the changes up to number ARGV[3], and gives the next ones: the last number, then each member with
 * its value now, or nil. A member that was written again has a higher number, and so stays. ARGV[4]: the getter.
 */
export const TAKE_CHANGES = defineScript(`${FENCED}${LOG_IS_WHOLE}
redis.call('ZREMRANGEBYSCORE', changes, 0, ARGV[3])
local log, reply, bytes = redis.call('ZRANGE', changes, 0, ${MAX_MEMBERS - 1}, 'WITHSCORES'), {'0'}, 0
if #log == 0 then redis.call('HSET', state, 'pending', 0) end
for at = 1, #log, 2 do
  local value = redis.call(ARGV[4], data, log[at])
  if type(value) == 'number' then value = value == 1 and '' end
  reply[1], reply[at + 1], reply[at + 2] = log[at + 1], log[at], value
  bytes = bytes + #log[at] + #(value or '')
  if bytes > ${MAX_BYTES} then break end
end
return reply`)

/** ARGV[3]: the attempt, ARGV[4]: the command that counts. Gives the size and the length of the log. */
export const SEAL = defineScript(`${FENCED}${LOG_IS_WHOLE}
if tonumber(redis.call('HGET', state, 'sealed')) < tonumber(ARGV[3]) then
  redis.call('HSET', state, 'sealed', ARGV[3])
end
return {redis.call(ARGV[4], data), redis.call('ZCARD', changes)}`)
