import type { Remote } from '../harness/child.ts'
import type { Bench, Deployment } from '../harness/context.ts'
import { type Case, figure, percent, type Row, type Target, times } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'
import type { start, TalliesOptions, Task } from '../jobs/tallies.ts'

type Entrant = Pick<TalliesOptions, 'form' | 'autopipelined'>
type Runners = Map<string, Remote<typeof start>>

interface Result {
  perSec: number
  /** The busiest node's share of the commands, those in scripts included. */
  busiest: number
}

const PLAIN = 'One key'
const PIPELINED = 'One key, automatic pipelines'
const SINK = 'Heatsink'
const SINK_PIPELINED = 'Heatsink, automatic pipelines'
const ENTRANTS: Record<string, Entrant> = {
  [PLAIN]: { form: 'plain' },
  [PIPELINED]: { form: 'plain', autopipelined: true },
  [SINK]: { form: 'heatsink' },
  [SINK_PIPELINED]: { form: 'heatsink', autopipelined: true },
}

async function enter(
  bench: Bench,
  entrants: Record<string, Entrant>,
  options: Omit<TalliesOptions, keyof Entrant>,
): Promise<Runners> {
  const started = Object.entries(entrants).map(
    async ([name, entrant]) =>
      [name, await bench.spawn<typeof start>('tallies', { ...options, ...entrant })] as const,
  )
  return new Map(await Promise.all(started))
}

function commandsByNode({ nodes }: Deployment): Promise<number[]> {
  return Promise.all(nodes.map(async (node) => Number((await node.info('stats')).total_commands_processed)))
}

/** After a round to warm up, each runner has one turn per round, in an order that reverses each time. */
async function race(
  deployment: Deployment,
  runners: Runners,
  task: Task,
  callers: number,
  rounds: number,
  ms: number,
): Promise<Map<string, Result>> {
  const turns = new Map([...runners.keys()].map((name) => [name, [] as Result[]]))
  const order = [...runners]
  for (let round = 0; round <= rounds; round++, order.reverse()) {
    for (const [name, runner] of order) {
      const before = await commandsByNode(deployment)
      const outcome = await runner.saturate(task, ms, callers)
      const load = (await commandsByNode(deployment)).map((after, node) => after - (before[node] ?? 0))
      const busiest = Math.max(...load) / load.reduce((sum, commands) => sum + commands)
      if (round > 0) turns.get(name)?.push({ perSec: (outcome.calls / outcome.ms) * 1000, busiest })
    }
  }
  const median = (all: Result[]) => ({
    perSec: medianOf(all, (it) => it.perSec),
    busiest: medianOf(all, (it) => it.busiest),
  })
  return new Map([...turns].map(([name, all]) => [name, median(all)]))
}

function rowOf(work: string, results: Map<string, Result>): Row {
  return {
    'Calls/s': work,
    ...Object.fromEntries([...results].map(([name, { perSec }]) => [name, figure(perSec)])),
  }
}

/** Each client setting is compared with itself. */
function leads(name: string, results: Map<string, Result>, least: number, of: string): Target[] {
  const lead = (label: string, ours: string, theirs: string): Target => {
    const ratio = (results.get(ours)?.perSec ?? 0) / (results.get(theirs)?.perSec ?? Number.NaN)
    return { name: label, goal: `at least ${least}x ${of}`, measured: times(ratio), met: ratio >= least }
  }
  return [lead(name, SINK, PLAIN), lead(`${name}, automatic pipelines`, SINK_PIPELINED, PIPELINED)]
}

async function onCluster(
  bench: Bench,
  run: (deployment: Deployment) => ReturnType<Case['run']>,
): ReturnType<Case['run']> {
  const deployment = await bench.cluster()
  try {
    return await run(deployment)
  } finally {
    await Promise.all(deployment.nodes.map((node) => node.call('flushall')))
  }
}

const counter: Case = {
  name: 'tallies-counter',
  title: 'Counter',
  run: (bench) =>
    onCluster(bench, async (cluster) => {
      const runners = await enter(bench, ENTRANTS, { endpoint: cluster.endpoint, structure: 'counter' })
      const crowd = await race(cluster, runners, 'increment', 256, bench.repeats(5), 300)
      const alone = await race(cluster, runners, 'increment', 1, bench.repeats(3), 150)
      return {
        method:
          'ioredis on three primaries, against INCR. After each turn the total must equal the calls made.',
        rows: [rowOf('256 callers', crowd), rowOf('1 caller', alone)],
        targets: leads('Counter, 256 callers', crowd, 5, 'INCR, with an exact total'),
      }
    }),
}

const stock: Case = {
  name: 'tallies-stock',
  title: 'Stock',
  run: (bench) =>
    onCluster(bench, async (cluster) => {
      const runners = await enter(bench, ENTRANTS, { endpoint: cluster.endpoint, structure: 'stock' })
      const crowd = await race(cluster, runners, 'take', 256, bench.repeats(5), 400)
      const soldOut = await race(cluster, runners, 'soldOut', 256, bench.repeats(3), 200)
      const alone = await race(cluster, runners, 'take', 1, bench.repeats(3), 150)
      const busiest = crowd.get(SINK)?.busiest ?? 1
      return {
        method:
          'ioredis on three primaries: 16 buckets against a Lua script on one key that also records each order. ' +
          'After each turn the units sold must equal the calls made.',
        rows: [
          rowOf('256 callers', crowd),
          rowOf('256 callers, sold out', soldOut),
          rowOf('1 caller', alone),
        ],
        targets: [
          ...leads('Stock, 256 callers', crowd, 2, 'a single-key script'),
          {
            name: 'Stock, three primaries',
            goal: 'no node above 40% of the commands',
            measured: percent(busiest),
            met: busiest <= 0.4,
          },
        ],
      }
    }),
}

const leaderboard: Case = {
  name: 'tallies-leaderboard',
  title: 'Leaderboard',
  run: (bench) =>
    onCluster(bench, async (cluster) => {
      const forms: Record<string, Entrant> = {
        [PLAIN]: { form: 'plain' },
        'By member, 8 buckets': { form: 'heatsink' },
        'By score, 4 ranges': { form: 'ranges' },
      }
      const work = { top: 'top 10', page: 'middle page', rank: 'rank', increment: 'increment' } as const
      const rows: Row[] = []
      for (const members of bench.quick ? [10_000] : [1000, 200_000]) {
        const runners = await enter(bench, forms, {
          endpoint: cluster.endpoint,
          structure: 'leaderboard',
          members,
        })
        for (const [task, label] of Object.entries(work)) {
          const results = await race(cluster, runners, task as Task, 64, bench.repeats(3), 150)
          rows.push(rowOf(`${figure(members)} members, ${label}`, results))
        }
        await bench.stopChildren()
      }
      return { method: 'ioredis on three primaries with 64 callers, against one sorted set.', rows }
    }),
}

export const cases: Case[] = [counter, stock, leaderboard]
