import { defineScript, type Script } from '../../redis/script.ts'
import { defineOnceScript } from '../shared/once.ts'
import { BUCKET, NOW } from './lua.ts'

/** An abandoned move must not fill memory. Past this the log is dropped, and the move has to start again. */
const MAX_CHANGES = 1_000_000

/** Why a part did not run a script. */
export type Refusal =
  /** The key is not plain, or has to be created first. */
  | 'changed'
  /** The bucket was evicted, or its generation is out of use. */
  | 'missing'
  /** A move is about to switch generations. */
  | 'sealed'
  /** The collection's time to live has run out by this node's clock. */
  | 'due'

/** In place of the attempt, for a plain key. */
export const PLAIN = '0'
export const PLAIN_IF_PRESENT = '-1'

export interface PartScript {
  script: Script
  writes: boolean
}

// For a plain key, `state` is the marker's record.
const GUARD = `${BUCKET}${NOW}
local attempt, kind = tonumber(table.remove(ARGV)), table.remove(ARGV)
local sealed, filled, expiresAt, logging
if attempt <= 0 then
  local holds = redis.call('TYPE', data).ok
  if holds ~= kind and (holds ~= 'none' or attempt < 0) then return 'changed' end
  if redis.call('EXISTS', state) == 1 then return 'changed' end
else
  sealed, filled, expiresAt, logging = unpack(redis.call('HMGET', state, 'sealed', 'filled', 'expiresAt', 'logging'))
  if not sealed then return 'missing' end
  if tonumber(sealed) >= attempt then return 'sealed' end
  if expiresAt ~= '0' and now() > tonumber(expiresAt) then return 'due' end
  if redis.call('EXISTS', data) ~= tonumber(filled) then return 'missing' end
end
`

// 'pending' says that the log must exist, so that its eviction is noticed.
const LOG = `
local sequence
if logging then
  local pending, last = unpack(redis.call('HMGET', state, 'pending', 'sequence'))
  local length = redis.call('ZCARD', changes)
  if length > ${MAX_CHANGES} or (length == 0 and pending == '1') then
    redis.call('HDEL', state, 'logging')
    redis.pcall('UNLINK', changes)
  else
    sequence = tonumber(last)
  end
end
local first = sequence
local function changed(member)
  if not sequence then return end
  sequence = sequence + 1
  redis.call('ZADD', changes, sequence, member)
end
`

const AFTER_WRITE = `
if sequence ~= first then
  redis.call('HSET', state, 'pending', 1, 'sequence', sequence)
  if expiresAt ~= '0' then keepUntil(expiresAt, changes) end
end
if attempt > 0 then noteSize(filled, expiresAt) end
if not ok then return type(result) == 'table' and result or redis.error_reply(result) end
`

/**
 * A script for one part of a collection: the plain key, or one bucket. `body` finds the key in `data`, which
 * need not exist, and its own arguments in `ARGV`. With `writes`, it must call `changed(member)` for each
 * member that it adds, alters or removes, and it runs once however often the client sends it.
 */
export function definePartScript(body: string, { writes = false } = {}): PartScript {
  const work = `function()\n${body}\nend`
  const script = writes
    ? defineOnceScript(
        `${GUARD}${LOG}local ok, result = pcall(${work})${AFTER_WRITE}return {result or false}`,
      )
    : defineScript(`${GUARD}return {(${work})() or false}`)
  return { script, writes }
}

/**
 * Runs commands, each given as its name, where its member is (0 for a read), its number of arguments after
 * the key, and those. One that fails gives its error in a list of one, and the rest still run.
 */
const COMMANDS = `
local replies, at = {}, 1
while at <= #ARGV do
  local name, member, last = ARGV[at], tonumber(ARGV[at + 1]), at + 2 + ARGV[at + 2]
  local reply = redis.pcall(name, data, unpack(ARGV, at + 3, last))
  if type(reply) == 'table' then
    reply = {reply.err}
  elseif name == 'HINCRBY' and math.abs(reply) > ${Number.MAX_SAFE_INTEGER} then
    local by = ARGV[last]
    redis.call(name, data, ARGV[last - 1], by:sub(1, 1) == '-' and by:sub(2) or by == '0' and by or '-' .. by)
    reply = {'INEXACT'}
  elseif member > 0 then
    changed(ARGV[at + 2 + member])
    -- As text, because clients round integer replies near the end of the exact range.
    if name == 'HINCRBY' then reply = string.format('%.0f', reply) end
  end
  replies[#replies + 1] = reply
  at = last + 1
end
return replies`

export const READ_MEMBERS = definePartScript(COMMANDS)
export const WRITE_MEMBERS = definePartScript(COMMANDS, { writes: true })
