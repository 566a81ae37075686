import type { Dice } from '../dice.ts'
import { EXPIRING, FIELD, HOT_REGISTERS, isRecord, mayWrite, ownRow, REGISTERS, ROWS } from '../keys.ts'
import type { Commands } from './clients.ts'
import type { Recorder } from './recorder.ts'
import type { System } from './system.ts'

/** One thing that an application does: how often, against the others, and in about how many operations. */
export interface Activity {
  weight: number
  operations: number
  run(round: number): Promise<unknown>
}

const BURST = 6
const { plain, ...hot } = REGISTERS
const IN_MEMORY = [...hot.cached, ...hot.record, ...hot.copied]

const burst = (call: () => Promise<unknown>): Promise<unknown> =>
  Promise.all(Array.from({ length: BURST }, call))
const activity = (weight: number, operations: number, run: Activity['run']): Activity => ({
  weight,
  operations,
  run,
})

export function activitiesOf(system: System, recorder: Recorder, dice: Dice, index: number): Activity[] {
  const { total } = system
  return [
    ...onRegisters(system, recorder, dice),
    ...onExpiringKeys(system, recorder, dice),
    ...onRows(system, recorder, dice, index),
    ...onStock(system, recorder, dice),
    activity(8, 1, (round) => {
      const units = dice.between(1, 3)
      const change = { kind: 'add', round, of: total.of, units } as const
      return recorder.change(change, () => total.add(round, units).then(() => units))
    }),
    activity(1, 1, (round) => recorder.call({ kind: 'total', round, of: total.of }, () => total.get(round))),
  ]
}

function onRegisters(system: System, recorder: Recorder, dice: Dice): Activity[] {
  const get = async (redis: Commands, key: string): Promise<number> => {
    if (!isRecord(key)) return Number(await redis.get(key))
    return Number(dice.chance(0.5) ? await redis.hget(key, FIELD) : (await redis.hgetall(key))[FIELD])
  }
  const writable = HOT_REGISTERS.filter((key) => mayWrite(key, system.sdk ? 'sdk' : 'proxy'))
  const increment = (redis: Commands, key: string): Promise<number> =>
    isRecord(key) ? redis.hincrby(key, FIELD, 1) : redis.incrby(key, 1)
  const read = (key: string) => recorder.call({ kind: 'read', key }, () => get(system.connection(), key))
  const write = (key: string, redis = system.connection()) =>
    recorder.call({ kind: 'write', key }, () => increment(redis, key))

  const readBoth = (keys: string[]): Promise<unknown> => {
    let reply: Promise<(string | null)[]> | undefined
    const valueAt = async (at: number): Promise<number> => {
      reply ??= Promise.resolve().then(() => system.connection().mget(keys))
      return Number((await reply)[at])
    }
    return Promise.all(keys.map((key, at) => recorder.call({ kind: 'read', key }, () => valueAt(at))))
  }
  const readExactly = (key: string): Promise<unknown> => {
    const { sdk } = system
    if (!sdk) return read(key)
    const exactly = () => sdk.sink.exact(() => get(system.connection(), key))
    return recorder.call({ kind: 'read', key, exact: true }, exactly)
  }
  const withoutWaiting = (key: string): Promise<unknown> => {
    const redis = system.connection()
    const kind = dice.pick(['read-then-write', 'write-then-read'] as const)
    return recorder.call({ kind, key }, async () => {
      const early = kind === 'read-then-write' ? get(redis, key) : undefined
      const written = recorder.call({ kind: 'write', key }, () => increment(redis, key))
      const [after, seen] = await Promise.all([written, early ?? get(redis, key)])
      if (after === undefined) throw new Error('Its write failed')
      return seen - after
    })
  }

  return [
    activity(6, 1, () => read(dice.pick(plain))),
    activity(2, 1, () => write(dice.pick(plain))),
    activity(5, BURST, () => burst(() => read(dice.pick(hot.shared)))),
    ...[hot.cached, hot.record, hot.copied, hot.remote].map((keys) =>
      activity(4, BURST, () => burst(() => read(dice.pick(keys)))),
    ),
    activity(96, 1, () => read(dice.pick(IN_MEMORY))),
    activity(3, 3, () => readBoth(dice.pick([hot.shared, hot.cached]))),
    activity(1, 1, () => readExactly(dice.pick(HOT_REGISTERS))),
    activity(4, 2, () => {
      const key = dice.pick(writable)
      return write(key).then(() => read(key))
    }),
    activity(3, 2, () => withoutWaiting(dice.pick(writable))),
  ]
}

function onExpiringKeys(system: System, recorder: Recorder, dice: Dice): Activity[] {
  return [
    activity(10, 1, () => {
      const key = dice.pick(EXPIRING)
      return recorder.call({ kind: 'read-expiring', key }, async () => {
        const calledAt = Date.now()
        return calledAt - Number((await system.connection().get(key)) ?? calledAt)
      })
    }),
    activity(1, 1, () => {
      const key = dice.pick(EXPIRING)
      const until = Date.now() + dice.between(50, 300)
      const set = () => system.connection().setUntil(key, String(until), until)
      return recorder.call({ kind: 'write-expiring', key }, () => set().then(() => 0))
    }),
  ]
}

function onRows({ sdk }: System, recorder: Recorder, dice: Dice, index: number): Activity[] {
  if (!sdk) return []
  const fetch = (key: string) => recorder.call({ kind: 'read', key }, () => sdk.fetch(key))
  const change = async (key: string, tell: (version: number) => Promise<unknown>): Promise<unknown> => {
    const version = await sdk.update(key)
    await recorder.call({ kind: 'write', key }, () => tell(version).then(() => version))
    return fetch(key)
  }
  let putting = false
  return [
    activity(12, 1, () => fetch(dice.pick([...ROWS, ...ROWS, ownRow(dice.between(0, index + 1))]))),
    activity(3, 2, () => {
      const key = dice.pick(ROWS)
      return change(key, () => sdk.invalidate(key))
    }),
    // One at a time: a put that arrives after its successor's version has expired is the application's own race.
    activity(1, 2, async () => {
      if (putting) return
      putting = true
      await change(ownRow(index), (version) => sdk.put(ownRow(index), version))
      putting = false
    }),
  ]
}

function onStock({ sdk }: System, recorder: Recorder, dice: Dice): Activity[] {
  if (!sdk) return []
  let orders = 0
  return [
    activity(6, 1, async (round) => {
      const made = { round, order: `${process.pid}-${orders++}`, units: dice.between(1, 3) }
      const take = () =>
        recorder.change({ kind: 'take', ...made }, () => sdk.take(round, made.order, made.units).then(Number))
      if ((await take()) !== 1) return
      if (dice.chance(0.15)) await take()
      if (dice.chance(0.15))
        await recorder.change({ kind: 'release', ...made }, () => sdk.release(round, made.order))
    }),
  ]
}
