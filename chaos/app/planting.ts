import { setImmediate as nextTurn } from 'node:timers/promises'
import { noop } from '../../src/base/noop.ts'
import type { Dice } from '../dice.ts'
import { now } from '../history.ts'
import { MAX_STALE_MS, PRIVATE_TEXT, REGISTERS } from '../keys.ts'
import type { Plant } from '../plants.ts'
import type { Commands } from './clients.ts'
import type { System } from './system.ts'

type Sdk = NonNullable<System['sdk']>

interface Ground {
  system: System
  sdk: Sdk
  redis: Commands
  dice: Dice
}

/** Gives an earlier answer for keys of one family, for `ms`. */
function reuse(
  redis: Commands,
  family: string,
  ms: number,
  { untilOwnWrite }: { untilOwnWrite: boolean },
): void {
  const { get, incrby } = redis
  const answers = new Map<string, { until: number; reply: ReturnType<Commands['get']> }>()
  redis.get = (key) => {
    if (!key.startsWith(family)) return get(key)
    const known = answers.get(key)
    if (known && now() < known.until) return known.reply
    const reply = get(key)
    answers.set(key, { until: now() + ms, reply })
    reply.catch(() => answers.delete(key))
    return reply
  }
  redis.incrby = (key, by) => {
    if (untilOwnWrite) answers.delete(key)
    return incrby(key, by)
  }
}

/** Each is a mistake that a library of this kind could make. They act below the recorder, and can be combined. */
const IN_THE_SDK: Record<Exclude<Plant, 'resend-increment'>, (ground: Ground) => void> = {
  'late-join': ({ redis }) => reuse(redis, 'shared:', 200, { untilOwnWrite: true }),
  'long-cache': ({ redis }) => reuse(redis, 'copied:', 10 * MAX_STALE_MS, { untilOwnWrite: true }),
  'keep-on-write': ({ redis }) => reuse(redis, 'cached:', MAX_STALE_MS / 2, { untilOwnWrite: false }),
  'outlive-ttl': ({ redis }) => reuse(redis, 'expiring:', MAX_STALE_MS, { untilOwnWrite: false }),
  'write-first': ({ redis }) => {
    const { get, hget, hgetall } = redis
    redis.get = (key) => nextTurn().then(() => get(key))
    redis.hget = (key, field) => nextTurn().then(() => hget(key, field))
    redis.hgetall = (key) => nextTurn().then(() => hgetall(key))
  },
  'wrong-key': ({ redis }) => {
    const { get } = redis
    redis.get = (key) => get(key.startsWith('plain:') ? (REGISTERS.plain[0] as string) : key)
  },
  // A script's DEL does not end the lease, so an earlier load stores its old row.
  'stale-load': ({ redis, sdk }) => {
    sdk.invalidate = (key) => redis.eval("return redis.call('DEL', KEYS[1])", key)
  },
  'drop-increment': ({ system: { total }, dice }) => {
    const { add } = total
    total.add = async (round, units) => dice.chance(0.8) && add(round, units)
  },
  oversell: ({ sdk, dice }) => {
    const { take } = sdk
    sdk.take = async (...order) => dice.chance(0.2) || take(...order)
  },
  'early-sold-out': ({ sdk, dice }) => {
    const { take } = sdk
    // An order that had won would show as another fault.
    const asked = new Set<string>()
    sdk.take = async (round, order, units) =>
      (asked.has(order) || dice.chance(0.5)) && asked.add(order) && take(round, order, units)
  },
  'stray-key': ({ redis }) => void redis.incrby('heatsink:planted', 1).catch(noop),
  'log-value': () => console.error(`could not store ${PRIVATE_TEXT}`),
  leak: ({ redis }) => {
    const { get } = redis
    const kept: unknown[] = []
    redis.get = (key) => {
      kept.push(new Array(2000).fill(key))
      return get(key)
    }
  },
}

export function plant(name: Plant, system: System, dice: Dice): void {
  const { sdk, total } = system
  if (name !== 'resend-increment') {
    if (sdk) IN_THE_SDK[name]({ system, sdk, redis: system.connection(), dice })
  } else if (!sdk) {
    const { add } = total
    total.add = (round, units) => add(round, units).then(() => dice.chance(0.2) && add(round, units))
  }
}
