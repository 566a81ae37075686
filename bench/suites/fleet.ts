import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../../src/demo/servers/until.ts'
import type { FleetKey } from '../../src/server/fleet/schemas.ts'
import type { Bench } from '../harness/context.ts'
import { type Case, figure, megabytes, millis, percent, times } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'
import { type Served, timed, withServer } from '../harness/serve.ts'
import type { start as agentJob } from '../jobs/agent.ts'
import type { start as simulatedJob } from '../jobs/simulated-agents.ts'
import { HOT_KEY, valueFor } from '../load/data.ts'
import { quantile } from '../load/numbers.ts'

const REAL = { agents: 20, perSec: 1000, stormMs: 1500 }
const SIMULATED = { agents: 1000, perSec: 10_000 }
const MILD_PER_SEC = 10

const errorOf = (row: FleetKey | undefined, truth: number): number =>
  Math.abs((row?.readsPerSec ?? 0) / truth - 1)

async function listed(server: Served, key: string): Promise<FleetKey | undefined> {
  return (await server.call<FleetKey[]>('GET', '/api/hot-keys?limit=128')).find((row) => row.key === key)
}

async function jump(bench: Bench, server: Served) {
  const { endpoint } = await bench.redis()
  const options = { endpoint, server: { url: server.url, token: server.token } }
  const agents = await Promise.all(
    Array.from({ length: REAL.agents }, () => bench.spawn<typeof agentJob>('agent', options)),
  )
  const trials = []
  for (let trial = 0; trial < bench.repeats(20); trial++) {
    const [key, startAt] = [`product:jump:${trial}`, Date.now() + 300 + Math.random() * 200]
    const storm = Promise.all(agents.map((agent) => agent.storm(key, startAt, REAL.stormMs, REAL.perSec)))
    const seen: { ms: number; row: FleetKey | undefined; error: number }[] = []
    await listed(server, key)
    await sleep(startAt - Date.now())
    while (Date.now() < startAt + REAL.stormMs - 50) {
      const row = await listed(server, key)
      seen.push({ ms: Date.now() - startAt, row, error: errorOf(row, REAL.agents * REAL.perSec) })
      await sleep(10)
    }
    await storm
    const never = Number.POSITIVE_INFINITY
    trials.push({
      listedMs: seen.find(({ row }) => row?.hot)?.ms ?? never,
      // The first answer that is within 10%, with every later one as well.
      rightMs: seen[seen.findLastIndex(({ error }) => error > 0.1) + 1]?.ms ?? never,
      worst: Math.max(...seen.filter(({ ms }) => ms >= 250).map(({ error }) => error)),
    })
  }
  await bench.stopChildren()
  return trials
}

async function underLoad(bench: Bench, server: Served) {
  const { url, token } = server
  const fleet = await bench.spawn<typeof simulatedJob>('simulated-agents', { url, token, ...SIMULATED })
  await sleep(5000)
  const [before, sentBefore] = [await server.usage(), await fleet.sent()]
  const gets: number[] = []
  const elapsed = await timed(async () => {
    for (let n = bench.quick ? 50 : 300; n > 0; n--) {
      gets.push(await timed(() => server.call('GET', '/api/hot-keys')))
      await sleep(100)
    }
  })
  const [after, sent] = [await server.usage(), await fleet.sent()]
  const templates = await server.call<{ template: string; readsPerSec: number }[]>('GET', '/api/templates')
  const counted = templates.filter(({ template }) => template.startsWith('kind'))

  const key = 'coupon:1'
  await fleet.plant(key, MILD_PER_SEC)
  const foundMs = await timed(() =>
    until(async () => errorOf(await listed(server, key), MILD_PER_SEC * SIMULATED.agents) <= 0.1, {
      intervalMs: 100,
    }),
  )

  const pushes: number[] = []
  for (let version = 0; version < bench.repeats(15); version++) {
    const rules = Array.from({ length: 20 }, (_, n) => ({ match: `kind${n}:*`, maxStale: `${version + 1}s` }))
    pushes.push(
      await timed(async () => {
        await server.call('PUT', '/api/policy', { text: JSON.stringify({ rules }), baseVersion: version })
        const applied = async () =>
          (await server.call<{ applied: number }>('GET', '/api/policy/rollout')).applied
        await until(async () => (await applied()) === SIMULATED.agents, { intervalMs: 20 })
      }),
    )
    await sleep(300)
  }
  const { peakBytes } = await server.usage()
  await bench.stopChildren()
  return {
    gets,
    foundMs,
    pushes,
    peakBytes,
    cores: (after.cpuMs - before.cpuMs) / elapsed,
    accesses: counted.reduce((sum, { readsPerSec }) => sum + readsPerSec, 0),
    rowsPerSec: ((sent.rows - sentBefore.rows) / elapsed) * 1000,
    bytesPerSec: ((sent.bytes - sentBefore.bytes) / elapsed) * 1000,
  }
}

async function cost(bench: Bench, { url, token }: Served) {
  const { endpoint, nodes } = await bench.redis()
  await nodes[0]?.call('SET', HOT_KEY, valueFor(HOT_KEY))
  const apps = []
  for (const server of [undefined, { url, token }]) {
    const app = await bench.spawn<typeof agentJob>('agent', { endpoint, server })
    await app.warmUp(600)
    apps.push({ app, rates: [] as number[] })
  }
  for (let round = 0; round < 1 + bench.repeats(10); round++) {
    for (const { app, rates } of round % 2 ? apps : apps.toReversed()) {
      const { calls, ms } = await app.saturate(1000)
      rates.push((calls / ms) * 1000)
    }
  }
  return apps.map(({ rates }) => quantile(rates, 0.5)) as [without: number, withAgent: number]
}

export const cases: Case[] = [
  {
    name: 'fleet-jump',
    title: 'Fleet: a key that jumps in 20 agents',
    async run(bench) {
      const trials = await withServer((server) => jump(bench, server))
      const [cold, ...later] = trials as [(typeof trials)[number], ...typeof trials]
      const slowest = Math.max(...trials.map(({ rightMs }) => rightMs))
      const rowOf = (name: string, list: typeof trials) => ({
        Trial: name,
        'Listed as hot': millis(medianOf(list, ({ listedMs }) => listedMs)),
        'Within 10% from': millis(medianOf(list, ({ rightMs }) => rightMs)),
        'Largest error after 250 ms': percent(Math.max(...list.map(({ worst }) => worst))),
      })
      return {
        method:
          `${REAL.agents} processes with real agents each start to read a new key at ${figure(REAL.perSec)}/s, and ` +
          '`GET /api/hot-keys` is polled every 10 ms. In the cold start, no process has made a read before and the server has summed no key.',
        rows: [rowOf('Cold start', [cold]), rowOf(`Median of the next ${later.length}`, later)],
        targets: [
          {
            name: 'A key at 1,000/s in each of 20 agents',
            goal: 'listed within 250 ms, with its rate within 10%',
            measured: `${trials.filter(({ rightMs }) => rightMs <= 250).length} of ${trials.length} trials; the slowest took ${millis(slowest)}`,
            met: slowest <= 250,
          },
        ],
      }
    },
  },
  {
    name: 'fleet-thousand',
    title: 'Fleet: 1,000 agents',
    async run(bench) {
      const result = await withServer((server) => underLoad(bench, server))
      const { cores, peakBytes, gets } = result
      const slowest = Math.max(...result.pushes)
      const rows = {
        'Accesses/s that the server counts': figure(result.accesses),
        'Reported each second': `${figure(result.rowsPerSec)} keys, ${megabytes(result.bytesPerSec)}`,
        'Cores, with the API polled ten times a second': figure(cores),
        'Peak resident memory': megabytes(peakBytes),
        '`GET /api/hot-keys`, p50 and p99': `${millis(quantile(gets, 0.5))}, ${millis(quantile(gets, 0.99))}`,
        [`A key at ${MILD_PER_SEC}/s in each agent, below 200 others there, is listed within 10% after`]:
          millis(result.foundMs),
        'From `PUT /api/policy` until all have acknowledged, median': millis(quantile(result.pushes, 0.5)),
      }
      return {
        method:
          `One process simulates ${figure(SIMULATED.agents)} agents at ${figure(SIMULATED.perSec)} accesses/s each, half on shared keys ` +
          'and half on their own. Each has its own WebSocket to the built `heatsink serve`, reports once a second, and applies a policy of 20 rules.',
        rows: Object.entries(rows).map(([Figure, Measured]) => ({ Figure, Measured })),
        targets: [
          {
            name: 'A policy change on 1,000 agents',
            goal: 'live within 1 s',
            measured: `${millis(slowest)} in the slowest of ${result.pushes.length}`,
            met: slowest <= 1000,
          },
          {
            name: '1,000 agents standing for 10M accesses/s',
            goal: 'under one core and 512 MB',
            measured: `${figure(cores)} cores, ${megabytes(peakBytes)}`,
            met: cores < 1 && peakBytes < 512e6 && result.accesses > 0.99e7,
          },
        ],
      }
    },
  },
  {
    name: 'fleet-cost',
    title: 'Fleet: what an agent costs its application',
    async run(bench) {
      const [without, withAgent] = await withServer((server) => cost(bench, server))
      return {
        method:
          'A hot GET from memory, by 64 callers, in rounds of a second that take turns. The figures are medians.',
        rows: [
          { Application: 'Without `server`', 'Reads/s': figure(without), Ratio: times(1) },
          { Application: 'With `server`', 'Reads/s': figure(withAgent), Ratio: times(withAgent / without) },
        ],
      }
    },
  },
]
