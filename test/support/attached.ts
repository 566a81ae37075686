import { once } from 'node:events'
import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest'
import { attachIn } from '../../src/sdk/attach.ts'
import { manualClock, seededRandom } from './clock.ts'
import { startRedis } from './servers.ts'
import { until } from './until.ts'

const EVENTS = [
  'hot',
  'cool',
  'big',
  'suggestion',
  'heavy',
  'breaker',
  'drift',
  'tracking',
  'policy',
  'warning',
]

/** Every key is hot from its first read. */
export const SHARE_ALL = { rules: [{ match: '*', pin: true }] }
export const CACHE_ALL = { rules: [{ match: '*', pin: true, maxStale: '10s' }] }

/** One server for a whole file, emptied before each test. */
export async function serverForFile(options = {}) {
  const server = await startRedis(options)
  beforeEach(() => server.call('flushall').then(() => {}))
  afterAll(() => server.stop())
  return server
}

/** Runs `start` for the enclosing `describe`. The result is in `.current` while its tests run. */
export function forSuite(start) {
  const holder = { current: undefined }
  beforeAll(async () => {
    holder.current = await start()
  })
  afterAll(() => holder.current?.stop())
  return holder
}

/** Attaches on a manual clock for one test. `events` collects what the sink emits, by name. */
export function attachForTest(redis, policy = {}, clock = manualClock()) {
  // node-redis clients are closed by `opened`.
  if ('status' in redis) onTestFinished(() => redis.disconnect())
  const sink = attachIn({ clock, random: seededRandom() }, redis, policy)
  onTestFinished(() => sink.close())
  const events = Object.fromEntries(EVENTS.map((name) => [name, []]))
  for (const name of EVENTS) sink.on(name, (payload) => events[name].push(payload))
  return {
    redis,
    sink,
    clock,
    events,
    /** The report on one key. */
    report: (key) => sink.hotKeys().find((row) => row.key === key),
    /** Repeats a read until memory answers `hits` of its keys, and returns that answer. */
    async cached(read, hits = 1) {
      const [answer] = await until(
        async () => {
          const before = sink.stats().cachedReads
          const value = await read()
          return sink.stats().cachedReads - before >= hits && [value]
        },
        { what: `memory to answer ${read}`, intervalMs: 1, timeoutMs: 5000 },
      )
      return answer
    },
    /** Calls `step` evenly, `perSecond` times in each second of the manual clock. */
    async drive(perSecond, seconds, step) {
      const pending = []
      for (let n = 0; n < perSecond * seconds; n++) {
        pending.push(step(n))
        clock.advance(1000 / perSecond)
        if (pending.length >= perSecond / 50) await Promise.all(pending.splice(0))
      }
      await Promise.all(pending)
    },
  }
}

export async function ready(redis) {
  if (redis.status !== 'ready') await once(redis, 'ready')
  return redis
}

/** A connected client that lasts for one test. */
export function connect(Redis, { host, port, tls }, options = {}) {
  const redis = new Redis({ host, port, tls, ...options })
  onTestFinished(() => redis.disconnect())
  return ready(redis)
}

/** Returns `open(policy, clientOptions)`, which connects a client to `server` and attaches it. */
export function opener(Redis, server) {
  return async (policy = {}, options = {}) => attachForTest(await connect(Redis, server, options), policy)
}

/** The commands that a server ran during `task`, by name, without the ones that counted them. */
export async function sentDuring(server, task) {
  await server.call('config', 'resetstat')
  await task()
  const calls = Object.entries(await server.commandCalls())
  return Object.fromEntries(calls.filter(([name]) => !/^(config|info|ping|replconf|cluster)/.test(name)))
}

/** Makes a call many times at once. */
export const times = (count, call) => Promise.all(Array.from({ length: count }, (_, n) => call(n)))
