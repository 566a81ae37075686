import { onTestFinished } from 'vitest'
import { attachForTest, connect, times } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { startWire } from '../support/wire.ts'

/** The `maxStale` of `CACHE_ALL`. The manual clock stands still, so nothing runs out unless a test says so. */
export const MAX_STALE_MS = 10_000

export const isSubscriber = (connection) => /\bsubscribe\b/.test(connection.requests.text)
export const isTracked = (connection) => /\btracking\b/.test(connection.requests.text)
export const isSide = (connection) => /\bheatsink\b/.test(connection.requests.text)
export const isApplication = (connection) => !isSide(connection)

/** Stops what `starting` gives when the test ends. */
export async function forTest(starting) {
  const started = await starting
  onTestFinished(() => started.stop())
  return started
}

/** An attached client that reconnects quickly, with the means to look at its state. */
export function sceneOf(redis, policy) {
  const scene = attachForTest(
    redis.on('error', () => {}),
    policy,
  )
  return {
    ...scene,
    /** Also makes the fill pay for itself, since a pause after wasted fills never ends on a clock that stands still. */
    async cached(read) {
      const answer = await scene.cached(read)
      await times(4, read)
      return answer
    },
    tracking: () => scene.sink.stats().tracking.state,
    /** The codes of the warnings emitted so far. */
    warned: () => scene.events.warning.map(({ code }) => code),
    /** Resolves once `key` reads as `value`, with no help from `maxStale`. */
    sees: (key, value) => until(async () => (await redis.get(key)) === value, { timeoutMs: 5000 }),
    /** Runs the engine's timer until tracking is in this state. */
    tickUntil: (state) =>
      until(
        () => {
          scene.clock.advance(50)
          return scene.sink.stats().tracking.state === state
        },
        { what: `tracking to be ${state}`, intervalMs: 2, timeoutMs: 5000 },
      ),
  }
}

export async function wiredScene(Redis, server, policy, options = {}) {
  const wire = await forTest(startWire(server.port))
  return { wire, ...sceneOf(await connect(Redis, wire, { retryStrategy: () => 5, ...options }), policy) }
}

/** Calls the reads in turn, six times over. Once Heatsink has seen their replies, this makes a snapshot. */
export function interleaved(...reads) {
  return Promise.all(Array.from({ length: 6 }, () => reads.map((read) => read())).flat())
}

/** What `interleaved` gives when each read always has the same answer. */
export const repeated = (...answers) => Array.from({ length: 6 }, () => answers).flat()

/** Repeats a burst until `server` has run `command` for it twice, which rules out a mere probe. */
export async function untilMerged(server, command, burst) {
  await server.call('config', 'resetstat')
  await until(async () => (await burst()) && (await server.commandCalls())[command] >= 2, { intervalMs: 1 })
}
