import { startCluster } from '../../test/support/servers.ts'
import type { Case, Row } from '../harness/report.ts'
import { figure } from '../harness/report.ts'
import type { start } from '../jobs/clients.ts'

const LIBRARIES = {
  'ioredis 6': 'ioredis',
  'ioredis 5': 'ioredis5',
  iovalkey: 'iovalkey',
  'node-redis 6': 'redis',
  'node-redis 5': 'redis5',
}
const [SMALL, LARGE] = [100, 20_000]
/** These take no value, so one size is enough. */
const SIZELESS = /set\.add|counter|stock|leaderboard/

export const cases: Case[] = [
  {
    name: 'clients',
    title: 'Each feature on each client',
    async run(bench) {
      const rows = new Map<string, Row>()
      // A cluster of its own, since this leaves many keys behind.
      const cluster = await startCluster()
      const endpoint = { cluster: true, seeds: cluster.nodes.map(({ host, port }) => ({ host, port })) }
      try {
        for (const [label, library] of Object.entries(LIBRARIES)) {
          const app = await bench.spawn<typeof start>('clients', { library, endpoint })
          for (const bytes of [SMALL, LARGE]) {
            for (const feature of await app.prepare(bytes)) {
              if (bytes === LARGE && SIZELESS.test(feature)) continue
              const row = rows.get(feature) ?? { 'Thousands of calls/s': feature }
              const rate = figure((await app.rate(feature, bench.repeats(400))) / 1000)
              rows.set(feature, { ...row, [label]: row[label] ? `${row[label]} / ${rate}` : rate })
            }
          }
          await bench.stopChildren()
          await Promise.all(cluster.nodes.map((node) => node.call('flushall')))
        }
      } finally {
        await bench.stopChildren()
        await cluster.stop()
      }
      return {
        method: `Three primaries, with values of ${SMALL} bytes / ${LARGE / 1000} KB. Plain commands and \`fetch\` from Redis go round 5,000 keys. Each figure is one short round, so read it to within a quarter.`,
        rows: [...rows.values()],
      }
    },
  },
]
