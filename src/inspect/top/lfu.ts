import type { Redis } from 'ioredis'
import { type Key, MAX_KEY_LENGTH, toArgument, toKey } from '../../redis/key.ts'
import type { Info } from '../connect/connect.ts'
import { idOf, MAX_LISTED } from './heat.ts'
import { commandMeter, pause, type Sampler, SourceUnavailable } from './sampler.ts'

const BATCH = 200
/** The counter of a key that was just created. */
const NEW_KEY = 5

interface Counter {
  key: Key
  db: number
  frequency: number
}

/** About how many accesses bring a counter this far, at the default `lfu-log-factor` of 10. */
const hitsFor = (frequency: number) => 1 + 5 * Math.max(0, frequency - NEW_KEY) ** 2

/** The number of keys in each db that has some. */
export function keysByDb(info: Info): Map<number, number> {
  return new Map(
    Object.entries(info).flatMap(([name, value]) =>
      /^db\d+$/.test(name) ? [[Number(name.slice(2)), Number(/keys=(\d+)/.exec(value)?.[1] ?? 0)]] : [],
    ),
  )
}

/** Walks the keyspace a part in each round, and keeps the highest counters that it has met. */
export function lfuSampler(): Sampler {
  const cursors = new Map<number, string>()
  let best: Counter[] = []
  let seenKeys = 0
  let seenHits = 0

  return async ({ node, ms, tally, signal }) => {
    const startedAt = performance.now()
    const info = await node.info()
    if (info?.maxmemory_policy && !info.maxmemory_policy.includes('lfu')) {
      throw new SourceUnavailable(`it needs an LFU maxmemory-policy, and this is ${info.maxmemory_policy}`)
    }
    const commandRate = await commandMeter(node)
    const redis = await node.open()
    const dbs = info ? keysByDb(info) : new Map([[redis.options.db ?? 0, 0]])
    const counters = new Map<string, Counter>()
    let ownCommands = 0
    try {
      for (const [index, db] of [...dbs.keys()].entries()) {
        if (db !== redis.options.db || index > 0) await redis.select(db)
        const known = best.filter((counter) => counter.db === db).map(({ key }) => toArgument(key))
        for (const counter of await read(redis, db, known)) counters.set(idOf(counter), counter)
        const until = startedAt + (ms * 0.8 * (index + 1)) / dbs.size
        do {
          const sentAt = performance.now()
          const [cursor, names] = await redis.scanBuffer(cursors.get(db) ?? '0', 'COUNT', BATCH)
          cursors.set(db, String(cursor))
          for (const counter of await read(redis, db, names)) {
            seenKeys++
            seenHits += hitsFor(counter.frequency)
            if (counter.frequency > NEW_KEY) counters.set(idOf(counter), counter)
          }
          ownCommands += names.length
          await pause(performance.now() - sentAt, signal)
        } while (cursors.get(db) !== '0' && performance.now() < until && !signal?.aborted)
        ownCommands += known.length
      }
    } finally {
      redis.disconnect()
    }
    best = [...counters.values()].sort((a, b) => b.frequency - a.frequency).slice(0, MAX_LISTED)
    await pause(startedAt + ms - performance.now(), signal)

    const keys = [...dbs.values()].reduce((sum, count) => sum + count, 0) || seenKeys
    const listed = best.reduce((sum, { frequency }) => sum + hitsFor(frequency), 0)
    const hits = Math.max((seenHits / Math.max(seenKeys, 1)) * keys, listed)
    tally.accesses = Math.max(((await commandRate()) ?? 0) - (ownCommands * 1000) / ms, 1)
    for (const { key, db, frequency } of best) {
      Object.assign(tally.entry(key, db), {
        frequency,
        accesses: (hitsFor(frequency) / hits) * tally.accesses,
      })
    }
    return tally.finish('lfu', ms, 1)
  }
}

async function read(redis: Redis, db: number, names: (string | Buffer)[]): Promise<Counter[]> {
  const replies = await redis.pipeline(names.map((name) => ['object', 'freq', name])).exec()
  const errors = (replies ?? []).flatMap(([error]) =>
    error && !/^(MOVED|ASK)/.test(error.message) ? error : [],
  )
  // An ACL may allow only some of the keys.
  if (errors.length > 0 && errors.length === names.length) throw errors[0]
  return names.flatMap((name, index) => {
    const [key, frequency] = [toKey(name), replies?.[index]?.[1]]
    return typeof frequency === 'number' && key.length <= MAX_KEY_LENGTH ? [{ key, db, frequency }] : []
  })
}
