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

// Each packed number costs the server time, so most keys get only one: a head of 53 bits, which
// are bytes, name length, type and flags. What a flag announces follows among the extras.
const WIDE = 1
const COUNTED = 2
const EXPIRES = 4
const TYPE_UNIT = 2 ** 3
/** More than one step can meet. */
const MAX_TYPES = 2 ** 10
const NAME_UNIT = TYPE_UNIT * MAX_TYPES
const WIDE_NAME = 2 ** 16
const BYTES_UNIT = NAME_UNIT * WIDE_NAME
const WIDE_BYTES = 2 ** 53 / BYTES_UNIT
const NUMBER_BYTES = 8
/** PTTL's answer for a key that does not exist. */
const GONE = -2

const lengths = Object.entries(LENGTH_COMMANDS).map(([type, command]) => `${type} = '${command}'`)

// It stops by counting work, because TIME stands still inside a script on newer servers. Names come in ARGV,
// since a cluster refuses KEYS from several slots. Packed strings are much cheaper than a nested reply, and
// each head takes its name's place in the table, which then never has to grow.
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
local extras, types, codes, n, last = {}, { 'string' }, {}, 0, #keys
local names = table.concat(keys, '', first, last)
for i = first, last do
  local key = keys[i]
  local kind = call('type', key).ok
  local head, bytes, from
  if kind == 'string' then
    head, bytes, from = 0, call('memory', 'usage', key) or 0, stringFrom
    budget = budget - 1
  else
    head = codes[kind]
    if not head then
      head = #types * ${TYPE_UNIT}
      codes[kind], types[#types + 1] = head, kind
    end
    bytes, from = call('memory', 'usage', key, 'samples', '${SAMPLES}') or 0, collectionFrom
    local visits = bytes / ${BYTES_PER_VISIT}
    budget = budget - 1 - (visits < ${SAMPLES} and visits or ${SAMPLES}) / ${VISITS_PER_KEY}
  end
  if bytes < ${WIDE_BYTES} and #key < ${WIDE_NAME} then
    head = head + bytes * ${BYTES_UNIT} + #key * ${NAME_UNIT}
  else
    head, n = head + ${WIDE}, n + 2
    extras[n - 1] = bytes
    extras[n] = #key
  end
  if bytes >= from and lengths[kind] then
    head, n = head + ${COUNTED}, n + 1
    extras[n] = call(lengths[kind], key)
  end
  local ttl = call('pttl', key)
  if ttl ~= -1 then
    head, n = head + ${EXPIRES}, n + 1
    extras[n] = ttl
  end
  keys[i] = head
  if budget <= 0 then
    last = i
    break
  end
end
local rest = {}
for i = last + 1, #keys do rest[i - last] = keys[i] end
local function pack(numbers, from, to)
  return struct.pack('<' .. string.rep('d', to - from + 1), unpack(numbers, from, to))
end
return { cursor, names, pack(keys, first, last), pack(extras, 1, n), types, rest }`)

type Reply = [cursor: Buffer, names: Buffer, heads: Buffer, extras: Buffer, types: Buffer[], rest: Buffer[]]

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
  return { cursor: scan && String(reply[0]), sized: () => decode(reply, db, now), rest: reply[5], refused: 0 }
}

/** Gives the packed numbers one after another. */
function readerOf(packed: Buffer): () => number {
  const view = new DataView(packed.buffer, packed.byteOffset, packed.length)
  let read = 0
  return () => view.getFloat64(NUMBER_BYTES * read++, true)
}

function decode([, names, heads, extras, typeNames]: Reply, db: number, now: number): SizedKey[] {
  const types = typeNames.map(String)
  const text = isAscii(names) ? names.toString('latin1') : undefined
  const nextHead = readerOf(heads)
  const nextExtra = readerOf(extras)
  const sized: SizedKey[] = []
  for (let left = heads.length / NUMBER_BYTES, start = 0; left > 0; left--) {
    const head = nextHead()
    const low = head & (BYTES_UNIT - 1)
    const bytes = low & WIDE ? nextExtra() : (head - low) / BYTES_UNIT
    const end = start + (low & WIDE ? nextExtra() : Math.floor(low / NAME_UNIT))
    const elements = low & COUNTED ? nextExtra() : undefined
    const ttl = low & EXPIRES ? nextExtra() : undefined
    if (bytes > 0 && ttl !== GONE) {
      sized.push({
        db,
        key: text === undefined ? wholeKey(names.subarray(start, end)) : text.slice(start, end),
        type: types[Math.floor(low / TYPE_UNIT) % MAX_TYPES] as string,
        elements,
        bytes,
        expiresAt: ttl === undefined ? undefined : now + ttl,
      })
    }
    start = end
  }
  return sized
}
