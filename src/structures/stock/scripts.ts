import { defineScript, type Script } from '../../redis/script.ts'
import { LUA_BUCKET } from '../shared/layout.ts'
import { LUA_REFUSE } from '../shared/script-errors.ts'

/*
 * A bucket is one hash, so it is evicted or moved as a whole. docs/stock.md lists its fields. Every script
 * takes the layout's id first, and is safe to run twice.
 */

const HELPERS = `
local key = KEYS[1]
local function text(number) return string.format('%.0f', number) end
local function get(field) return tonumber(redis.call('HGET', key, field) or 0) end
local function bump(field, by) redis.call('HINCRBY', key, field, text(by)) end
`

function bucketScript(body: string): Script {
  return defineScript(`${LUA_BUCKET}${HELPERS}${body}`)
}

/**
 * ARGV: id, the number of credits, a pair (sender, all that it ever sent here) for each, and then a pair
 * (field, units) for each order. Gives a letter for each order: see `Verdict`. When sold out it makes one call.
 */
export const TAKE: Script = defineScript(`${LUA_REFUSE}${HELPERS}
local first = 3 + 2 * ARGV[2]
local fields = { 'id', 'left', 'ceiling' }
for at = first, #ARGV, 2 do fields[#fields + 1] = ARGV[at] end
local found = redis.call('HMGET', key, unpack(fields))
if found[1] ~= ARGV[1] then return refuse('BUCKET_LOST', 'A bucket is missing') end
local left, ceiling = tonumber(found[2] or 0), tonumber(found[3])
local writes, verdicts, fresh, taken = {}, {}, {}, 0
local function write(field, value)
  writes[#writes + 1] = field
  writes[#writes + 1] = value
end
for at = 3, first - 1, 2 do
  local due = ARGV[at + 1] - get('in:' .. ARGV[at])
  if due > 0 then
    left = left + due
    write('in:' .. ARGV[at], ARGV[at + 1])
  end
end
for at = first, #ARGV, 2 do
  local field, units = ARGV[at], ARGV[at + 1]
  local order, wanted = found[#verdicts + 4] or fresh[field], tonumber(units)
  local verdict
  if order then
    verdict = order == units and 'w' or string.find(order, ' ', 1, true) and 'r' or 'd'
  elseif wanted <= left then
    left, taken, fresh[field], verdict = left - wanted, taken + wanted, units, 'w'
    write(field, units)
  else
    verdict = ceiling and wanted > ceiling and 'o' or 's'
  end
  verdicts[#verdicts + 1] = verdict
end
if #writes > 0 then redis.call('HSET', key, 'left', text(left), unpack(writes)) end
if taken > 0 then bump('taken', taken) end
return table.concat(verdicts)`)

/** ARGV: id, then pairs (receiver, units). Gives what it can, and returns all that each was ever sent. */
export const GIVE: Script = bucketScript(`
local totals = {}
for at = 2, #ARGV, 2 do
  local field, units = 'out:' .. ARGV[at], math.min(get('left'), tonumber(ARGV[at + 1]))
  if get(field) + units > ${Number.MAX_SAFE_INTEGER} then
    return refuse('OUT_OF_RANGE', 'The stock has moved more units than can be counted exactly; use a larger unit')
  end
  if units > 0 then
    bump('left', -units)
    bump(field, units)
  end
  totals[#totals + 1] = text(get(field))
end
return totals`)

/** ARGV: id, then pairs (receiver, all that it has received from here). `left` may go below 0. */
export const RECALL_GIFTS: Script = bucketScript(`
for at = 2, #ARGV, 2 do
  local field = 'out:' .. ARGV[at]
  local forgotten = ARGV[at + 1] - get(field)
  if forgotten > 0 then
    bump('left', -forgotten)
    bump(field, forgotten)
  end
end`)

/** ARGV: id, whether to seal, and the fields to read. */
export const SURVEY: Script = bucketScript(`
if ARGV[2] == '1' then
  bump('seals', 1)
  redis.call('HSET', key, 'sealed', 1)
end
return redis.call('HMGET', key, unpack(ARGV, 3))`)

/** ARGV: id, the epoch that the survey saw, the ceiling. */
export const SET_CEILING: Script = bucketScript(`
if get('epoch') == tonumber(ARGV[2]) then redis.call('HSET', key, 'ceiling', ARGV[3]) end`)

export const LIFT_CEILING: Script = bucketScript(`
redis.call('HDEL', key, 'ceiling')
bump('epoch', 1)`)

/** ARGV: id, and `supplied` and `seals` as they were before the ceilings were lifted. */
export const OFFER: Script = bucketScript(`
local due = ARGV[2] - get('offered')
if due > 0 then
  bump('left', due)
  bump('offered', due)
end
if get('seals') == tonumber(ARGV[3]) then redis.call('HDEL', key, 'sealed') end`)

/**
 * ARGV: id, whether the ceilings were just lifted, the most that a bucket may be supplied, the field of the
 * ledger, and one more. Gives `lift` if they must be lifted first, and otherwise a result, `supplied`,
 * `offered` and `seals`.
 */
const SUPPLY = `
local field = ARGV[4]
local entry = redis.call('HGET', key, field)
local function answer(result) return { result, text(get('supplied')), text(get('offered')), text(get('seals')) } end
local function supply(units, record, counter)
  local sealed = get('sealed') == 1
  if sealed and ARGV[2] ~= '1' then return 'lift' end
  if get('supplied') + units > tonumber(ARGV[3]) then
    return refuse('OUT_OF_RANGE', 'A bucket of this stock counts at most ' .. ARGV[3] .. ' units; use a larger unit')
  end
  if sealed then
    redis.call('HDEL', key, 'ceiling')
  else
    bump('left', units)
    bump('offered', units)
  end
  bump('supplied', units)
  bump(counter, units)
  redis.call('HSET', key, field, record)
  return answer(text(units))
end
`

/** The last argument is the units. The result is the units that this delivery has in the ledger. */
export const ADD: Script = bucketScript(`${SUPPLY}
if entry then return answer(entry) end
return supply(tonumber(ARGV[5]), ARGV[5], 'added')`)

/** The last argument names the call, so that its resend gets the same result: the units that it returned. */
export const RELEASE: Script = bucketScript(`${SUPPLY}
if not entry then return answer('0') end
local units, call = string.match(entry, '^(%d+) (.*)$')
if units then return answer(call == ARGV[5] and units or '0') end
return supply(tonumber(entry), entry .. ' ' .. ARGV[5], 'released')`)

/** ARGV: id, cursor. */
export const SCAN_LEDGER: Script = bucketScript(`
return redis.call('HSCAN', key, ARGV[2], 'MATCH', '[ao]:*', 'COUNT', 500)`)
