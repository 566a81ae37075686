import { setTimeout as sleep } from 'node:timers/promises'
import { attach, type RuleInput } from 'redis-heatsink'
import { faultsFor } from '../../test/copies/faults.ts'
import { History } from '../../test/copies/history.ts'
import { startCluster } from '../../test/support/servers.ts'
import { until } from '../../test/support/until.ts'
import type { Bench, Server } from '../harness/context.ts'
import { type Case, figure, millis, percent, type Row, type Target } from '../harness/report.ts'
import type { start as copiesJob } from '../jobs/copies.ts'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { quantile } from '../load/numbers.ts'

type Cluster = Awaited<ReturnType<typeof startCluster>>

const ruleWith = (fields: Partial<RuleInput>): RuleInput => ({
  match: 'spread:*',
  maxStale: '1s',
  copies: 3,
  local: false,
  ...fields,
})

const spawnApp = (bench: Bench, endpoint: Endpoint, fields: Partial<RuleInput>) =>
  bench.spawn<typeof copiesJob>('copies', { endpoint, rule: ruleWith(fields) })

async function withCluster<T>(
  bench: Bench,
  options: Parameters<typeof startCluster>[0],
  task: (cluster: Cluster, endpoint: Endpoint) => Promise<T>,
): Promise<T> {
  const cluster = await startCluster(options)
  try {
    return await task(cluster, { cluster: true, seeds: cluster.seeds })
  } finally {
    await bench.stopChildren()
    await cluster.stop()
  }
}

/** Those inside scripts too. Only the benchmark's own, and the client's look at the slot map, are left out. */
async function commandsOn(node: Server): Promise<number> {
  const calls = Object.entries(await node.commandCalls())
  return calls.reduce((sum, [name, count]) => (/^(info|cluster)/.test(name) ? sum : sum + count), 0)
}

const LOADS = [
  { callers: 1, bytes: 100 },
  { callers: 64, bytes: 100 },
  { callers: 64, bytes: 100_000 },
]

const share = (primaries: number, goal: number): Case => ({
  name: `copies-${primaries}`,
  title: `One hot key on ${primaries} primaries`,
  run: (bench) =>
    withCluster(bench, { primaries }, async (cluster, endpoint) => {
      const ms = bench.quick ? 600 : 2000
      const rows: Row[] = []
      let worst = 0
      for (const copies of [1, primaries]) {
        const app = await spawnApp(bench, endpoint, { copies })
        for (const { callers, bytes } of LOADS) {
          const key = `spread:{${callers}}:${bytes}`
          await (await cluster.primaryOf(key)).call('set', key, 'x'.repeat(bytes))
          await app.read([key], callers, ms / 4)
          const before = await Promise.all(cluster.nodes.map(commandsOn))
          const reads = await app.read([key], callers, ms)
          const after = await Promise.all(cluster.nodes.map(commandsOn))
          const counts = after.map((count, index) => count - (before[index] as number))
          const total = counts.reduce((sum, count) => sum + count)
          if (copies > 1) worst = Math.max(worst, Math.max(...counts) / total)
          rows.push({
            Copies: copies > 1 ? String(copies) : 'none',
            Callers: String(callers),
            Value: `${figure(bytes)} B`,
            'Reads/s': figure((reads * 1000) / ms),
            'Commands/s': figure((total * 1000) / ms),
            'Busiest node': percent(Math.max(...counts) / total),
          })
        }
        await bench.stopChildren()
      }
      return {
        method:
          "`maxStale: 1s, local: false`. Every command counts, by the nodes' own figures: refills, tracking, and those inside scripts.",
        rows,
        targets: [
          {
            name: `Copies on ${primaries} primaries`,
            goal: `the busiest node takes at most ${percent(goal)} of the commands`,
            measured: percent(worst),
            met: worst <= goal,
          },
        ],
      }
    }),
})

const twenty: Case = {
  name: 'copies-twenty',
  title: 'Twenty keys turn hot at once',
  async run(bench) {
    const { endpoint, nodes } = await bench.cluster()
    const keys = Array.from({ length: 20 }, (_, id) => `spread:twenty:${id}`)
    const writer = await connectIoredis(endpoint)
    await Promise.all(keys.map((key) => writer.set(key, 'x'.repeat(1000)))).finally(() => writer.disconnect())
    const app = await spawnApp(bench, endpoint, { maxStale: '5m' })
    const spreadMs = await app.timeToSpread(keys, 64)
    const stoppedAt = performance.now()
    const stored = async () =>
      (await Promise.all(nodes.map((node) => node.call<string[]>('keys', 'heatsink:*:twenty:*')))).flat()
        .length
    const copies = await stored()
    const goneMs = await until(async () => (await stored()) === 0, {
      timeoutMs: 35_000,
      intervalMs: 100,
    }).then(
      () => performance.now() - stoppedAt,
      () => Number.POSITIVE_INFINITY,
    )
    const name = 'Twenty hot keys'
    return {
      method:
        'A new process, from its first read, so detection is included. `maxStale: 5m` gives the copies their longest life.',
      rows: [
        {
          Copies: String(copies),
          'All spread': millis(spreadMs),
          'Gone after the last read': millis(goneMs),
        },
      ],
      targets: [
        {
          name,
          goal: 'all spread within 2 s',
          measured: millis(spreadMs),
          met: spreadMs <= 2000 && copies === 40,
        },
        {
          name,
          goal: 'copies gone within a minute of cooling',
          measured: millis(goneMs),
          met: goneMs <= 60_000,
        },
      ],
    }
  },
}

const outsideWrite: Case = {
  name: 'copies-write',
  title: 'An outside write to a key with copies',
  async run(bench) {
    const { endpoint } = await bench.cluster()
    const app = await spawnApp(bench, endpoint, { maxStale: '1m' })
    await app.timeWrites('spread:written', 30)
    const delays = await app.timeWrites('spread:written', bench.repeats(1000))
    const p99 = quantile(delays, 0.99)
    return {
      method:
        'From sending a SET on another connection, until every copy has been refilled and has served the new value. Reads stop seeing the old one sooner.',
      rows: [
        {
          Writes: figure(delays.length),
          p50: millis(quantile(delays, 0.5)),
          p99: millis(p99),
          Slowest: millis(Math.max(...delays)),
        },
      ],
      targets: [
        {
          name: 'An outside write',
          goal: 'visible through every copy within 20 ms at p99',
          measured: millis(p99),
          met: p99 <= 20,
        },
      ],
    }
  },
}

const MAX_STALE_MS = 500

const history: Case = {
  name: 'copies-history',
  title: 'Copies under faults',
  run: (bench) =>
    withCluster(bench, { replicas: 1 }, async (cluster, endpoint) => {
      const key = 'spread:counter'
      const fields = { maxStale: `${MAX_STALE_MS}ms`, pin: true }
      const clients = await Promise.all([0, 1, 2, 3].map(() => connectIoredis(endpoint)))
      for (const client of clients) client.on('error', () => {})
      const [outsider, ...apps] = clients
      const sinks = apps.map((app, n) => attach(app, { rules: [ruleWith({ ...fields, local: n === 2 })] }))
      const record = new History(key)
      for (const writer of clients.slice(0, 2)) record.write(writer, 100)
      for (const app of apps) for (let caller = 0; caller < 4; caller++) record.read(app, 1)
      const faults = {
        'kill a copier': async () => {
          await (await spawnApp(bench, endpoint, fields)).keepReading(key)
          await sleep(MAX_STALE_MS)
          await bench.stopChildren()
        },
        ...faultsFor(cluster, key, 2 * MAX_STALE_MS),
      }
      const check = () => record.check(MAX_STALE_MS, () => outsider.get(key))
      try {
        for (const fault of Object.values(faults)) await fault().then(() => sleep(MAX_STALE_MS))
        const { stalestMs, tooStale, missedOwnWrites, lostWrites } = await check()
        const copied = sinks.reduce((sum, sink) => sum + sink.stats().copies.reads, 0)
        const target: Target = {
          name: 'Copies under faults',
          goal: 'no read beyond `maxStale`, and no lost write',
          measured: `${tooStale} and ${lostWrites}`,
          met: tooStale + missedOwnWrites + lostWrites === 0 && copied > 0,
        }
        return {
          method: `Two writers increment a counter and three clients read it, one of them with memory on, under \`maxStale: ${fields.maxStale}\`. In turn: ${Object.keys(faults).join('; ')}. Failovers are planned ones, in which Redis itself loses nothing.`,
          rows: [
            {
              Reads: figure(record.reads),
              'From copies': figure(copied),
              Writes: figure(record.writes),
              'Stalest read': millis(stalestMs),
              'Beyond the bound': String(tooStale),
              'Own writes missed': String(missedOwnWrites),
              'Writes lost': String(lostWrites),
            },
          ],
          targets: [target],
        }
      } finally {
        for (const client of clients) client.disconnect()
        await check().catch(() => {})
      }
    }),
}

export const cases: Case[] = [share(3, 0.4), share(6, 0.2), twenty, outsideWrite, history]
