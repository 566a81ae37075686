import { onTestFinished } from 'vitest'
import { systemClock } from '../../src/base/clock.ts'
import { attachForTest, ready } from '../support/attached.ts'
import { until } from '../support/until.ts'

export const copiesRule = (fields = {}) => ({
  match: '*',
  pin: true,
  maxStale: '20s',
  copies: 3,
  local: false,
  ...fields,
})

/** Attaches on the real clock, since a copy's life runs on the server's. */
export function attachCopies(redis, policy, clock = systemClock) {
  const app = attachForTest(redis, policy, clock)
  const totals = () => app.sink.stats().copies
  return {
    ...app,
    totals,
    /** Repeats a read until a copy answers it, and returns that answer. */
    async copied(read) {
      const attempt = async () => {
        const before = totals().reads
        const value = await read()
        return totals().reads > before && [value]
      }
      return (await until(attempt, { what: `a copy to answer ${read}`, intervalMs: 1 }))[0]
    },
    /** Reads a string until this many copies of it are ready. */
    spread: (key, copies = 2) =>
      until(
        async () => {
          await redis.get(key)
          return app.report(key)?.copies?.nodes.length === copies
        },
        { what: `${copies} copies of ${key}`, intervalMs: 1 },
      ),
  }
}

export function clusterClient(Cluster, cluster, options = {}) {
  const redis = new Cluster(cluster.seeds, options).on('error', () => {})
  onTestFinished(() => redis.disconnect())
  return ready(redis)
}

/** Every copy on these servers. */
export async function storedCopies(nodes) {
  const names = await Promise.all(nodes.map((node) => node.call('keys', 'heatsink:copy:*')))
  return names.flatMap((each, index) => each.map((name) => ({ node: nodes[index], name })))
}
