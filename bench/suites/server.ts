import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { until } from '../../src/demo/servers/until.ts'
import type { Status } from '../../src/server/http/status.ts'
import type { IncidentSummary } from '../../src/server/incidents/schemas.ts'
import type { Storage } from '../../src/server/storage/open.ts'
import type { Checkup } from '../../src/server/watch/schemas.ts'
import { KINDS, killWhileWriting } from '../../test/support/crashes.ts'
import { alertAtOnce } from '../../test/support/served.ts'
import { startRedis } from '../../test/support/servers.ts'
import type { Bench } from '../harness/context.ts'
import { type Case, figure, millis } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'
import { BUILT, type Database, type Served, timed, withServer, withStorage } from '../harness/serve.ts'
import { quantile } from '../load/numbers.ts'
import { DAY_MS, DEPLOYMENT, fillDatabase, policyText, type Size } from '../load/records.ts'

const DATABASES: Database[] = ['SQLite', 'PostgreSQL']
const SIZES = {
  small: { days: 1, incidents: 50, versions: 50, audit: 1000, campaigns: 50 },
  large: { days: 80, incidents: 5000, versions: 1000, audit: 100_000, campaigns: 2000 },
} satisfies Record<string, Size>
const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** Kills the owner of a deployment, and only then gives its Redis something to alert about. */
async function takeOver(pair: Served[]) {
  const [first] = pair as [Served]
  const redis = await startRedis()
  let deliveredAt: number | undefined
  const receiver = createServer((request, response) => {
    deliveredAt ??= Date.now()
    request.resume().on('end', () => response.end())
  })
  try {
    await once(receiver.listen(0, '127.0.0.1'), 'listening')
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`
    for (const { call } of pair)
      await until(async () => (await call<Status>('GET', '/api/status')).servers.length === 2)
    await alertAtOnce(first, 'memoryPercent', 90)
    await first.call('POST', '/api/channels', { name: 'pager', kind: 'webhook', url })
    await first.call('POST', '/api/deployments', { name: DEPLOYMENT, connection: { url: redis.url } })
    // The kill may fall anywhere between two heartbeats and two polls.
    await sleep(3000 + Math.random() * 2000)
    const metrics = await first.call<string>('GET', '/metrics')
    const ownsIt = /^heatsink_server_deployments 1$/m.test(metrics)
    const [owner, heir] = (ownsIt ? pair : pair.toReversed()) as [Served, Served]
    const killedAt = Date.now()
    await owner.kill()
    await redis.call('config', 'set', 'maxmemory', 1000)
    const reached = async (condition: () => unknown) => {
      await until(condition, { intervalMs: 25, timeoutMs: 30_000 })
      return Date.now() - killedAt
    }
    const [polledMs, openedMs, deliveredMs] = await Promise.all([
      reached(async () => (await heir.call<Checkup>('GET', '/api/doctor')).nodes[0]?.maxMemoryBytes),
      reached(async () => (await heir.call<unknown[]>('GET', '/api/incidents')).length),
      reached(() => deliveredAt),
    ])
    return { polledMs, openedMs, deliveredMs }
  } finally {
    receiver.close().closeAllConnections()
    await redis.stop()
  }
}

/** The median time of each call. */
async function latencies(bench: Bench, { call }: Served, size: Size): Promise<Record<string, number>> {
  const [incident] = await call<[IncidentSummary]>('GET', '/api/incidents?limit=1')
  const get = (path: string) => () => call('GET', `/api/${path}`)
  const days = (count: number) => `from=${Date.now() - count * DAY_MS}`
  const startsAt = Date.now() + DAY_MS
  const sale = { peakPerSec: 1000, maxStale: '1s', startsAt, endsAt: startsAt + DAY_MS }
  const calls: Record<string, (turn: number) => Promise<unknown>> = {
    Overview: get('overview'),
    'A key, over 15 minutes': get('key?key=product:7'),
    'A key, over 7 days': get(`key?key=product:7&${days(7)}`),
    'History of 30 days': get(`history?${days(30)}`),
    '50 incidents': get('incidents?limit=50'),
    'Open incidents': get('incidents?state=open'),
    'Search for the oldest incident': get('incidents?q=product:0:1'),
    'Search for two common words': get('incidents?q=hot+absorbed&limit=50'),
    'One incident': get(`incidents/${incident.id}`),
    '50 alerts': get('alerts?limit=50'),
    'Firing alerts': get(`alerts?state=firing&deployment=${DEPLOYMENT}`),
    "A key's alerts": get('alerts?key=product:0:1'),
    '50 policy versions': get('policy/versions?limit=50'),
    '50 audit entries': get('audit?limit=50'),
    '50 campaigns': get('campaigns?limit=50'),
    'Apply a policy': (turn) =>
      call('PUT', '/api/policy', {
        text: policyText(size.versions + turn + 1),
        baseVersion: size.versions + turn,
      }),
    'Register a campaign': (turn) =>
      call('POST', '/api/campaigns', { ...sale, name: `sale-${turn}`, keys: [`coupon:${turn}`] }),
    'Add a note': (turn) => call('POST', `/api/incidents/${incident.id}/notes`, { text: `Note ${turn}` }),
  }
  const medians: Record<string, number> = {}
  for (const [name, send] of Object.entries(calls)) {
    const times: number[] = []
    for (let turn = 0; turn < 2 + bench.repeats(35); turn++) times.push(await timed(() => send(turn)))
    medians[name] = quantile(times.slice(2), 0.5)
  }
  return medians
}

const STARTS = [
  { name: 'Node alone', args: ['-e', '0'] },
  {
    name: "`import 'redis-heatsink'`",
    args: ['--input-type=module', '-e', "import 'redis-heatsink'"],
    goalMs: 100,
  },
  { name: "`require('redis-heatsink')`", args: ['-e', "require('redis-heatsink')"], goalMs: 100 },
  { name: '`heatsink --help`', args: [fileURLToPath(BUILT.file), '--help'], goalMs: 150, isCommand: true },
]

export const cases: Case[] = [
  {
    name: 'server-kill',
    title: 'Server: killed while it writes',
    async run(bench) {
      const kills = bench.repeats(25)
      const results = []
      for (const database of DATABASES)
        results.push({
          database,
          ...(await withStorage(database, (it) => killWhileWriting(BUILT, it, kills))),
        })
      return {
        method:
          'Callers write policies, campaigns, cancellations and notes at once, while the built server opens an incident. It is killed with ' +
          `SIGKILL ${kills} times, each in the instant that it acknowledges one kind, and all is read back after each restart. The machine and PostgreSQL stay up.`,
        rows: results.map(({ database, acknowledged, lost, restartsMs }) => ({
          Database: database,
          ...Object.fromEntries(KINDS.map((kind) => [`Acknowledged ${kind}`, String(acknowledged[kind])])),
          Lost: String(lost.length),
          'Median restart': millis(quantile(restartsMs, 0.5)),
        })),
        targets: results.map(({ database, acknowledged, lost }) => ({
          name: `\`kill -9\` under load, on ${database}`,
          goal: 'nothing acknowledged is lost',
          measured: `${lost.length} of ${KINDS.reduce((sum, kind) => sum + acknowledged[kind], 0)} lost in ${kills} kills`,
          met: lost.length === 0,
        })),
      }
    },
  },
  {
    name: 'server-takeover',
    title: 'Server: taking over from one that was killed',
    async run(bench) {
      const trial = (storage: Storage) =>
        withServer((one) => withServer((other) => takeOver([one, other]), storage), storage)
      const trials: Awaited<ReturnType<typeof trial>>[] = []
      for (let n = bench.repeats(15); n > 0; n--) trials.push(await withStorage('PostgreSQL', trial))
      const steps = {
        polledMs: 'The other has polled Redis',
        openedMs: 'It has opened an incident',
        deliveredMs: 'A webhook has the alert',
      }
      const slowest = (step: keyof typeof steps) => Math.max(...trials.map((each) => each[step]))
      return {
        method:
          'Two built servers share PostgreSQL. The owner of a deployment is killed with SIGKILL, and then its Redis is put over its memory limit. ' +
          'The condition has the shortest sustain time, one look; a longer one adds to the last two rows.',
        rows: (Object.keys(steps) as (keyof typeof steps)[]).map((step) => ({
          'From the kill until': steps[step],
          Median: millis(medianOf(trials, (each) => each[step])),
          Slowest: millis(slowest(step)),
        })),
        targets: [
          {
            name: 'Another server takes over, on PostgreSQL',
            goal: 'polls and alerts within 10 s',
            measured: `${millis(slowest('deliveredMs'))} in the slowest of ${trials.length} trials`,
            met: slowest('deliveredMs') <= 10_000,
          },
        ],
      }
    },
  },
  {
    name: 'server-api',
    title: 'Server: the API on a small and a large database',
    async run(bench) {
      const columns: [string, Record<string, number>][] = []
      for (const database of DATABASES) {
        for (const [name, size] of Object.entries(SIZES)) {
          const medians = await withStorage(database, async (storage) => {
            await fillDatabase(storage, size)
            return withServer((server) => latencies(bench, server, size), storage)
          })
          columns.push([`${database}, ${name}`, medians])
        }
      }
      const holds = ([name, { days, incidents, versions, audit, campaigns }]: [string, Size]) =>
        `The ${name} one has ${figure(incidents)} incidents, ${figure(versions)} policy versions, ${figure(audit)} audit entries, ` +
        `${figure(campaigns)} campaigns and ${figure(days * 24)} hours of history.`
      return {
        method:
          `Medians of one call at a time to the built server, on generated databases. ${Object.entries(SIZES).map(holds).join(' ')} ` +
          'Each incident has 10 alerts and 20 timeline entries. SQLite syncs each commit to disk; this PostgreSQL runs with fsync off.',
        rows: Object.keys(columns[0]?.[1] ?? {}).map((Call) => ({
          Call,
          ...Object.fromEntries(columns.map(([name, medians]) => [name, millis(medians[Call] as number)])),
        })),
      }
    },
  },
  {
    name: 'start-up',
    title: 'Start-up',
    async run(bench) {
      const starts = STARTS.map((start) => ({ ...start, times: [] as number[] }))
      for (let round = 0; round < bench.repeats(40); round++) {
        for (const { args, times } of starts)
          times.push(await timed(async () => execFileSync(process.execPath, args, { cwd: ROOT })))
      }
      const results = starts.map((start) => ({ ...start, ms: quantile(start.times, 0.5) }))
      const bareMs = results[0]?.ms ?? 0
      return {
        method: 'The built package in a new process, from its spawn to its exit. The figures are medians.',
        rows: results.map(({ name, ms }) => ({
          Process: name,
          'In all': millis(ms),
          'Beyond Node alone': millis(ms - bareMs),
        })),
        targets: results.flatMap(({ name, ms, goalMs, isCommand }) => {
          // An application has started Node anyway, but a person waits for all of a command.
          const [counted, how] = isCommand
            ? [ms, "with Node's own start"]
            : [ms - bareMs, 'beyond Node alone']
          return goalMs
            ? {
                name,
                goal: `under ${goalMs} ms`,
                measured: `${millis(counted)} ${how}`,
                met: counted < goalMs,
              }
            : []
        }),
      }
    },
  },
]
