import type { Engine } from '../engine/engine.ts'
import { type Argument, type Key, toArgument, toKey } from '../redis/key.ts'
import { defineScript } from '../redis/script.ts'
import type { Plan } from './plan.ts'
import { NOW } from './scripts.ts'
import { sideKey } from './side-keys.ts'

/**
 * A group is a sorted set of its keys, each scored with a time by which its value is gone. A key is entered
 * after its lease is taken and before its loader is called, so whoever changes the database and then walks the
 * group finds every load that could have read the old rows. Reads never look at the group.
 */

const MARGIN_MS = 60_000
const PAGE = 500

/** ARGV: lifetime, keys. A score always rises, which tells FORGET that the key was entered again. */
const ENROL = defineScript(`${NOW}
local at = now()
local gone = math.min(redis.call('ZCOUNT', KEYS[1], '-inf', whole(at)), #ARGV + 100)
if gone > 0 then redis.call('ZREMRANGEBYRANK', KEYS[1], 0, gone - 1) end
for i = 2, #ARGV do
  local before = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i]) or 0)
  redis.call('ZADD', KEYS[1], whole(math.max(at + ARGV[1], before + 1)), ARGV[i])
end
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return 1`)

/** ARGV: keys and their scores, as ZSCAN gave them. */
const FORGET = defineScript(`
for i = 1, #ARGV, 2 do
  if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i]) or 0) == tonumber(ARGV[i + 1]) then
    redis.call('ZREM', KEYS[1], ARGV[i])
  end
end`)

function groupKey({ link }: Engine, group: string): Argument {
  return sideKey('group', link.keyPrefix + toKey(group))
}

export function enrol(engine: Engine, plan: Plan, keys: Key[]): Promise<unknown> {
  const lifetime = String(plan.loadTimeout + plan.longest + MARGIN_MS)
  return engine.commands.eval(
    ENROL,
    [groupKey(engine, plan.group as string)],
    [lifetime, ...keys.map(toArgument)],
  )
}

/** Keys leave the group only once they are invalidated, so a walk that is cut short can be repeated. */
export async function emptyGroup(
  engine: Engine,
  group: string,
  invalidate: (keys: Key[]) => Promise<number>,
): Promise<number> {
  const set = groupKey(engine, group)
  let cursor = '0'
  let removed = 0
  do {
    const reply = await engine.commands.call('zscan', set, cursor, 'COUNT', String(PAGE))
    const [next, entries] = reply as [Buffer, Buffer[]]
    cursor = String(next)
    if (entries.length === 0) continue
    removed += await invalidate(entries.filter((_, index) => index % 2 === 0).map(toKey))
    await engine.commands.eval(FORGET, [set], entries)
  } while (cursor !== '0')
  return removed
}
