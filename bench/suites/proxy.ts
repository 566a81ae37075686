import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Bench, Deployment } from '../harness/context.ts'
import { Proxies, type Running, redisBenchmark } from '../harness/proxies.ts'
import { type Case, figure, megabytes, type Row, type Target, times } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'

const RULE = { rules: [{ match: 'hot:*', maxStale: '1s' }] }
const KB = 'v'.repeat(1024)
const SPREAD = ['-r', '100000']
const COLD = 'cold:__rand_int__'

interface Load {
  title: string
  rule?: boolean
  requests: number
  args: string[]
  /** The least ratio to twemproxy. */
  goal?: number
  /** The least ratio of requests to commands at Redis. */
  fewer?: number
}

const LOADS: Load[] = [
  {
    title: 'Hot 1 KB GET under `maxStale`, pipeline 16',
    rule: true,
    requests: 300_000,
    args: ['-P', '16', 'get', 'hot:1'],
    goal: 2,
  },
  { title: 'The same, no pipeline', rule: true, requests: 60_000, args: ['get', 'hot:1'], goal: 1.2 },
  {
    title: 'No hot key, pipeline 16',
    requests: 300_000,
    args: ['-P', '16', ...SPREAD, 'get', COLD],
    goal: 1.5,
  },
  { title: 'Hot key, no rule, no pipeline', requests: 50_000, args: ['get', 'hot:1'], fewer: 10 },
  { title: 'SET, pipeline 16', requests: 200_000, args: ['-P', '16', ...SPREAD, 'set', COLD, 'value'] },
  { title: 'MGET of 10 cold keys', requests: 20_000, args: [...SPREAD, 'mget', ...Array(10).fill(COLD)] },
  { title: 'GET of 2 MB, no rule', requests: 200, args: ['get', 'big'] },
]

async function withProxies<T>(deployment: Deployment, task: (proxies: Proxies) => Promise<T>): Promise<T> {
  const proxies = new Proxies(deployment.endpoint.seeds[0] as { host: string; port: number })
  return task(proxies).finally(() => proxies.stop())
}

/** Fills through a proxy, so that it works on a cluster too. */
async function fill({ port }: Running): Promise<void> {
  await redisBenchmark(port, ['-n', '1', '-c', '1', 'set', 'hot:1', KB])
  await redisBenchmark(port, ['-n', '1', '-c', '1', 'setrange', 'big', String(2 * 1024 * 1024 - 1), 'v'])
  await redisBenchmark(port, ['-n', '300000', '-P', '64', ...SPREAD, 'set', COLD, 'value'])
}

/** The median round of each contender, in turns, after one that is not counted. */
async function race(bench: Bench, deployment: Deployment, { requests, args }: Load, contenders: Running[]) {
  const rounds = contenders.map((): { perSec: number; commands: number }[] => [])
  for (let round = 0; round <= bench.repeats(3); round++) {
    for (const [at, { port }] of contenders.entries()) {
      const count = round === 0 ? requests * 2 : requests
      const before = await deployment.commands()
      const perSec = await redisBenchmark(port, ['-c', '50', '-n', String(count), ...args])
      if (round > 0) rounds[at]?.push({ perSec, commands: ((await deployment.commands()) - before) / count })
    }
  }
  return rounds.map((each) => ({
    perSec: medianOf(each, (it) => it.perSec),
    commands: medianOf(each, (it) => it.commands),
  }))
}

async function ping(socket: Socket): Promise<void> {
  socket.write('PING\r\n')
  assert.equal(String((await once(socket, 'data'))[0]), '+PONG\r\n')
}

const STRAINS: Record<string, (open: () => Socket) => Promise<unknown>> = {
  async '5,000 connections'(open) {
    for (let batch = 0; batch < 50; batch++)
      await Promise.all(Array.from({ length: 100 }, () => ping(open())))
  },
  'One client asks for 3 GB and never reads'(open) {
    // The small replies come first, so that the proxy has no warning of the large ones.
    open().write('PING\r\n'.repeat(1000) + 'GET big\r\n'.repeat(1536))
    return sleep(2000)
  },
}

export const cases: Case[] = [
  {
    name: 'proxy-rates',
    title: 'Through the proxy',
    async run(bench) {
      const deployment = await bench.redis()
      return withProxies(deployment, async (proxies) => {
        const [plain, ruled, peer] = [
          await proxies.heatsink(),
          await proxies.heatsink(RULE),
          await proxies.twemproxy(),
        ]
        await fill(plain)
        const [rows, targets]: [Row[], Target[]] = [[], []]
        for (const load of LOADS) {
          const [ours, theirs] = await race(bench, deployment, load, [load.rule ? ruled : plain, peer])
          assert.ok(ours && theirs)
          const [ratio, fewer, name] = [
            ours.perSec / theirs.perSec,
            1 / ours.commands,
            `Proxy: ${load.title}`,
          ]
          rows.push({
            Load: load.title,
            'Heatsink, requests/s': figure(ours.perSec),
            'twemproxy, requests/s': figure(theirs.perSec),
            Ratio: times(ratio),
            'Commands per 1,000 requests': figure(ours.commands * 1000),
          })
          if (load.goal)
            targets.push({
              name,
              goal: `at least ${load.goal}x twemproxy`,
              measured: times(ratio),
              met: ratio >= load.goal,
            })
          if (load.fewer)
            targets.push({
              name,
              goal: `at least ${load.fewer}x fewer commands`,
              measured: times(fewer),
              met: fewer >= load.fewer,
            })
        }
        const method =
          '`redis-benchmark` with 50 connections, against one worker of each proxy. The 100,000 cold keys hold 5 bytes each.'
        return { method, rows, targets }
      })
    },
  },
  {
    name: 'proxy-cluster',
    title: 'Through the proxy to a cluster',
    async run(bench) {
      const deployment = await bench.cluster()
      return withProxies(deployment, async (proxies) => {
        const proxy = await proxies.heatsink(RULE)
        await fill(proxy)
        const rows: Row[] = []
        for (const load of LOADS.filter(({ title }) => /pipeline 16|MGET/.test(title))) {
          const [ours] = await race(bench, deployment, load, [proxy])
          rows.push({ Load: load.title, 'Requests/s': figure(ours?.perSec ?? 0) })
        }
        return { method: 'The same loads on three primaries. twemproxy does not speak to a cluster.', rows }
      })
    },
  },
  {
    name: 'proxy-memory',
    title: "The proxy's memory",
    async run(bench) {
      return withProxies(await bench.redis(), async (proxies) => {
        const [rows, targets]: [Row[], Target[]] = [[], []]
        for (const [title, strain] of Object.entries(STRAINS)) {
          const proxy = await proxies.heatsink()
          await redisBenchmark(proxy.port, [
            '-n',
            '1',
            '-c',
            '1',
            'setrange',
            'big',
            String(2 * 1024 * 1024 - 1),
            'v',
          ])
          const sockets: Socket[] = []
          await strain(
            () => sockets[sockets.push(connect(proxy.port, '127.0.0.1').on('error', () => {})) - 1] as Socket,
          )
          const perSec = await redisBenchmark(proxy.port, ['-c', '10', '-n', '10000', 'get', 'other'])
          const peak = proxy.peakBytes()
          for (const socket of sockets) socket.destroy()
          rows.push({
            Strain: title,
            'Peak memory': megabytes(peak),
            "Others' requests/s meanwhile": figure(perSec),
          })
          targets.push({
            name: `Proxy: ${title}`,
            goal: 'under 512 MB, and others are served',
            measured: megabytes(peak),
            met: peak < 512e6 && perSec > 0,
          })
        }
        return { method: 'The peak resident size of a new proxy.', rows, targets }
      })
    },
  },
]
