import { Cluster } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { startCluster } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { faultsFor, killsFor } from './faults.ts'
import { History } from './history.ts'
import { attachCopies, clusterClient, copiesRule } from './scene.ts'

const KEY = 'counter'

test.each([
  ['pauses, failovers and resharding', faultsFor],
  ['killed primaries', killsFor],
])(
  'the bound holds and the copies are placed again through %s',
  async (_, faults) => {
    const cluster = await startCluster({ replicas: 1 })
    onTestFinished(() => cluster.stop())
    const open = async (local) =>
      attachCopies(await clusterClient(Cluster, cluster), {
        rules: [copiesRule({ maxStale: '400ms', local })],
      })
    const [outsider, app, caching] = [
      await clusterClient(Cluster, cluster),
      await open(false),
      await open(true),
    ]
    const history = new History(KEY)
    for (const writer of [outsider, app.redis]) history.write(writer, 120)
    for (const { redis } of [app, caching]) history.read(redis, 1)

    for (const [name, fault] of Object.entries(faults(cluster, KEY, 500))) {
      await fault()
      const owners = await Promise.all(['a', 'b', 'c'].map((key) => cluster.primaryOf(key)))
      const home = await cluster.primaryOf(KEY)
      const expected = owners.filter((node) => node !== home).map(({ host, port }) => `${host}:${port}`)
      await until(() => `${app.report(KEY).copies.nodes.toSorted()}` === `${expected.toSorted()}`, {
        what: `the copies after: ${name}`,
        intervalMs: 3,
      })
    }
    const found = await history.check(400, () => outsider.get(KEY))
    expect(found).toMatchObject({ tooStale: 0, missedOwnWrites: 0, lostWrites: 0 })
    expect(app.totals().reads).toBeGreaterThan(0)
  },
  90_000,
)
