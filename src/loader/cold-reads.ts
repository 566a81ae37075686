import type { Engine } from '../engine/engine.ts'
import { type Key, toArgument } from '../redis/key.ts'
import { bySlot } from './side-keys.ts'
import { READ_TEXT } from './stored.ts'

const KEYS_PER_MGET = 500

/** Reads with MGET those keys that neither memory nor a rule has to do with. The others are left out. */
export function readCold(engine: Engine, keys: readonly Key[]): Map<Key, Promise<unknown>> {
  const { link, hotKeys, reader, policy, degrader, commands } = engine
  const isRuled = (key: Key): boolean => degrader.switchedOn || policy.ruleFor(key) !== undefined
  const cold = keys.filter((key) => !hotKeys.get(key) && !(reader.seesAll && isRuled(key)))
  const replies = new Map<Key, Promise<unknown>>()
  for (const part of bySlot(link, new Set(cold), KEYS_PER_MGET)) {
    if (part.length === 1) continue
    const reply = commands.call('mget', ...part.map(toArgument)) as Promise<unknown[]>
    for (const [index, key] of part.entries()) {
      replies.set(
        key,
        reply.then((raw) => READ_TEXT.decode(raw[index], key)),
      )
    }
  }
  return replies
}
