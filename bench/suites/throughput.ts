import type { Bench, Deployment } from '../harness/context.ts'
import { type Loop, startLoops } from '../harness/loops.ts'
import { type Case, figure, type Row, type Target, times } from '../harness/report.ts'
import {
  commandsPerCallOf,
  interleave,
  type Rounds,
  rateOf,
  rateRow,
  type Timing,
} from '../harness/rounds.ts'
import { type Contender, contenders, USUAL_CONTENDERS } from '../load/contenders.ts'
import { quantile } from '../load/numbers.ts'

const WITHOUT_LOADER = USUAL_CONTENDERS.filter((name) => name !== 'layeredLoader')
const BRIEF: Timing = { rounds: 3, roundMs: 200, leadInMs: 70 }

async function race(
  bench: Bench,
  deployment: Deployment,
  names: Contender[],
  loop: Loop,
  timing: Timing & { warmUpMs?: number },
) {
  const runners = await startLoops(bench, deployment, names, loop, timing.warmUpMs ?? 400)
  const rounds = bench.repeats(timing.rounds)
  return interleave(deployment, runners, { ...timing, rounds }, (runner, ms) => runner.saturate(ms))
}

function rowsOf(results: Rounds): Row[] {
  return [...results].map(([name, rounds]) => ({
    ...rateRow(name, rounds, 'Calls'),
    'Commands per 1,000 calls': figure(commandsPerCallOf(rounds) * 1000),
    'Against ioredis': times(rateOf(rounds) / rateOf(results.get('ioredis'))),
  }))
}

function atLeast(name: string, least: number, ratio: number, of: string): Target {
  return { name, goal: `at least ${least}x ${of}`, measured: times(ratio), met: ratio >= least }
}

const hotGet: Case = {
  name: 'hot-get',
  title: 'Hot GET',
  async run(bench) {
    const names: Contender[] = [
      ...USUAL_CONTENDERS,
      'noRuleAutopipelined',
      'maxStaleAutopipelined',
      'noRuleNodeRedis',
      'maxStaleNodeRedis',
    ]
    const timing = { rounds: 5, roundMs: 300, leadInMs: 70 }
    const results = await race(bench, await bench.redis(), names, { workload: 'get' }, timing)
    const ratio = (name: Contender, peer: Contender) => rateOf(results.get(name)) / rateOf(results.get(peer))
    const saving = commandsPerCallOf(results.get('nodeRedis')) / commandsPerCallOf(results.get('noRule'))
    const lead = ratio('maxStale', 'layeredLoader')
    const cached = 'Hot GET, `maxStale`'
    return {
      method: 'Every caller reads the same key in a tight loop.',
      rows: rowsOf(results),
      targets: [
        atLeast('Hot GET, no rule', 4, ratio('noRule', 'nodeRedis'), 'node-redis'),
        atLeast('Hot GET, no rule', 30, saving, 'fewer commands at Redis per read'),
        atLeast(cached, 10, ratio('maxStale', 'nodeRedisCache'), "node-redis's client-side cache"),
        atLeast(
          `${cached}, node-redis`,
          10,
          ratio('maxStaleNodeRedis', 'nodeRedisCache'),
          'its own client-side cache',
        ),
        { name: cached, goal: 'ahead of layered-loader', measured: times(lead), met: lead > 1 },
      ],
    }
  },
}

const BARE_CLIENT_OF = new Map<Contender, Contender>([
  ['noRule', 'ioredis'],
  ['maxStale', 'ioredis'],
  ['noRuleAutopipelined', 'autopipelined'],
  ['noRuleNodeRedis', 'nodeRedis'],
  ['maxStaleNodeRedis', 'nodeRedis'],
])

const noHotKey: Case = {
  name: 'no-hot-key',
  title: 'No hot key',
  async run(bench) {
    const deployment = await bench.catalogue()
    const names: Contender[] = [
      'noRule',
      'ioredis',
      'maxStale',
      'autopipelined',
      'noRuleAutopipelined',
      'noRuleNodeRedis',
      'nodeRedis',
      'maxStaleNodeRedis',
    ]
    const results: Rounds = new Map(names.map((name) => [name, []]))
    // Two processes running the same code can differ by a few percent for life, so several are sampled.
    const generations = bench.repeats(3)
    const timing = { rounds: 10, roundMs: 170, leadInMs: 20, warmUpMs: 1000 }
    for (let generation = 0; generation < generations; generation++) {
      const more = await race(bench, deployment, names, { workload: 'uniform' }, timing)
      for (const [name, rounds] of more) results.get(name)?.push(...rounds)
      await bench.stopChildren()
    }
    const targets = [...BARE_CLIENT_OF].map(([name, bare]) => {
      const ratios = (results.get(name) ?? []).map(
        (round, turn) => round.perSec / (results.get(bare)?.[turn]?.perSec ?? Number.NaN),
      )
      const label = `No hot key (${contenders[name].label})`
      const target = atLeast(label, 0.95, quantile(ratios, 0.5), 'the bare client')
      const middle = [0.25, 0.75].map((share) => figure(quantile(ratios, share))).join(' to ')
      return { ...target, measured: `${target.measured} (middle half of rounds: ${middle})` }
    })
    return {
      method:
        'GETs spread evenly over 1M keys, all of which the rule matches. The target is judged on the median ratio ' +
        `between neighbouring turns, over ${results.get('ioredis')?.length} rounds.`,
      rows: rowsOf(results),
      targets,
    }
  },
}

interface Shape extends Loop {
  name: string
  title: string
  method: string
  /** layered-loader takes part only where the call is a GET of a string. */
  names?: Contender[]
  cluster?: boolean
  timing?: Timing
}

const shapes: Shape[] = [
  {
    name: 'hgetall',
    title: 'HGETALL',
    method: 'One hash with 20 fields of 50 bytes.',
    workload: 'hgetall',
    names: WITHOUT_LOADER,
  },
  {
    name: 'zrange',
    title: 'ZRANGE',
    method: 'One sorted set with 50 members of 20 bytes, read whole.',
    workload: 'zrange',
    names: WITHOUT_LOADER,
  },
  {
    name: 'mget',
    title: 'MGET',
    method: 'Each call reads the same 10 keys.',
    workload: 'mget',
    names: WITHOUT_LOADER,
  },
  {
    name: 'pipeline',
    title: 'Plain pipelines',
    method: 'Each call is a pipeline of GETs of the same 10 keys; for node-redis, 10 calls made in one tick.',
    workload: 'pipeline',
    names: WITHOUT_LOADER,
  },
  {
    name: 'buffers',
    title: 'Buffers',
    method: 'One key, read as a Buffer.',
    workload: 'buffer',
    buffers: true,
    names: WITHOUT_LOADER,
  },
  { name: 'big-value', title: 'A 2 MB value', method: 'One key, read as a string.', workload: 'bigValue' },
  {
    name: 'many-keys',
    title: '1,000 hot keys',
    method: 'Callers read 1,000 keys in turn, so each key has a thousandth of the rate.',
    workload: 'thousandKeys',
    timing: { ...BRIEF, leadInMs: 400 },
  },
  { name: 'one-caller', title: 'One caller', method: 'One GET at a time.', workload: 'get', callers: 1 },
  {
    name: 'writes',
    title: '5% writes',
    method:
      'One call in 20 rewrites the hot key. Reads must see every write made before them, awaited or not; ' +
      "node-redis's client-side cache and layered-loader are excused from that check.",
    workload: 'writes',
  },
  {
    name: 'cluster',
    title: 'Cluster',
    method: 'One hot key on a cluster of three primaries.',
    workload: 'get',
    cluster: true,
  },
]

function caseOf({
  name,
  title,
  method,
  names = USUAL_CONTENDERS,
  cluster,
  timing = BRIEF,
  ...loop
}: Shape): Case {
  return {
    name,
    title,
    async run(bench) {
      const deployment = await (cluster ? bench.cluster() : bench.redis())
      return { method, rows: rowsOf(await race(bench, deployment, names, loop, timing)) }
    },
  }
}

export const cases: Case[] = [hotGet, noHotKey, ...shapes.map(caseOf)]
