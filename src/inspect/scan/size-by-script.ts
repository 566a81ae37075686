import { isAscii } from 'node:buffer'
import type { Redis } from 'ioredis'
import { wholeKey } from '../../redis/key.ts'
import { defineScript } from '../../redis/script.ts'
import {
  BYTES_PER_VISIT,
  LENGTH_COMMANDS,
  SAMPLES,
  type Step,
  type StepResult,
  VISITS_PER_KEY,
} from './sizing.ts'
import type { SizedKey } from './types.ts'

/** More than one step can meet. */
const MAX_TYPES = 1024
const lengths = Object.entries(LENGTH_COMMANDS).map(([type, command]) => `${type} = '${command}'`)

// It stops by counting work, because TIME stands still inside a script on newer servers. Names come in ARGV,
// since a cluster refuses KEYS from several slots. One packed string is much cheaper than a nested reply.
const SCRIPT = defineScript(`
local call = redis.call
local lengths = { ${lengths.join(', ')} }
local budget, stringFrom, collectionFrom = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local cursor, keys, first = '', ARGV, 6
if ARGV[4] ~= '' then
  local page = call('scan', ARGV[4], 'match', ARGV[5], 'count', ARGV[1])
  cursor, keys, first = page[1], page[2], 1
  budget = budget * 1.25
end
local numbers, types, codes, n, last = {}, {}, {}, 0, #keys
for i = first, last do
  local key = keys[i]
  local kind = call('type', key).ok
  local code = codes[kind]
  if not code then
    code = #types
    codes[kind], types[code + 1] = code, kind
  end
  local bytes, from
  if kind == 'string' then
    bytes, from = call('memory', 'usage', key) or -1, stringFrom
    budget = budget - 1
  else
    bytes, from = call('memory', 'usage', key, 'samples', '${SAMPLES}') or -1, collectionFrom
    local visits = bytes / ${BYTES_PER_VISIT}
    budget = budget - 1 - (visits < ${SAMPLES} and visits or ${SAMPLES}) / ${VISITS_PER_KEY}
  end
  numbers[n + 1] = #key * ${MAX_TYPES} + code
  numbers[n + 2] = bytes
  numbers[n + 3] = bytes >= from and lengths[kind] and call(lengths[kind], key) or -1
  numbers[n + 4] = call('pttl', key)
  n = n + 4
  if budget <= 0 then
    last = i
    break
  end
end
local rest = {}
for i = last + 1, #keys do rest[i - last] = keys[i] end
local records = struct.pack('<' .. string.rep('d', n), unpack(numbers))
return { cursor, table.concat(keys, '', first, last), records, types, rest }`)

const RECORD_BYTES = 32
/** PTTL's answer for a key that does not exist. */
const GONE = -2

type Reply = [cursor: Buffer, names: Buffer, records: Buffer, types: Buffer[], rest: Buffer[]]

/** `suffix` is `_ro` for the commands of Redis 7, with which the server itself forbids writes. */
export async function sizeByScript(redis: Redis, step: Step, suffix: '_ro' | ''): Promise<StepResult> {
  const { db, scan, budget, countFrom } = step
  const head = [0, budget, countFrom.string, countFrom.collection, scan?.cursor ?? '', scan?.match ?? '']
  const run = (command: string, script: string) =>
    redis.callBuffer(command + suffix, [script, ...head, ...step.names])
  const reply = (await run('evalsha', SCRIPT.sha).catch((error) => {
    if (error.name !== 'ReplyError') throw error
    return run('eval', SCRIPT.lua)
  })) as Reply
  const now = Date.now()
  return { cursor: scan && String(reply[0]), sized: () => decode(reply, db, now), rest: reply[4], refused: 0 }
}

function decode([, names, records, typeNames]: Reply, db: number, now: number): SizedKey[] {
  const types = typeNames.map(String)
  const text = isAscii(names) ? names.toString('latin1') : undefined
  const view = new DataView(records.buffer, records.byteOffset, records.length)
  const sized: SizedKey[] = []
  for (let at = 0, start = 0; at < records.length; at += RECORD_BYTES) {
    const head = view.getFloat64(at, true)
    const end = start + Math.floor(head / MAX_TYPES)
    const bytes = view.getFloat64(at + 8, true)
    const elements = view.getFloat64(at + 16, true)
    const ttl = view.getFloat64(at + 24, true)
    if (bytes >= 0 && ttl !== GONE) {
      sized.push({
        db,
        key: text === undefined ? wholeKey(names.subarray(start, end)) : text.slice(start, end),
        type: types[head % MAX_TYPES] as string,
        elements: elements < 0 ? undefined : elements,
        bytes,
        expiresAt: ttl < 0 ? undefined : now + ttl,
      })
    }
    start = end
  }
  return sized
}
