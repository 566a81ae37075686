import { setTimeout as sleep } from 'node:timers/promises'
import type { Bench, Server } from '../harness/context.ts'
import { type Case, figure, megabytes, millis, percent, type Row } from '../harness/report.ts'
import type { Remedies, Shape, start } from '../jobs/overload.ts'
import { connectIoredis } from '../load/contenders.ts'
import { quantile } from '../load/numbers.ts'
import { BATCH, hashAt, KEYS, keyAt, VALUE } from '../load/overload-data.ts'

const OVERLOAD = 10
const READS_PER_SEC = 10_000
/** Less than one in a hundred of the reads would fit in this, if they were kept. */
const FLAT_BYTES = 1e6

async function prepare(bench: Bench) {
  const { nodes, endpoint } = await bench.redis()
  const redis = await connectIoredis(endpoint)
  const pipeline = redis.pipeline()
  for (let n = 0; n < KEYS; n++) pipeline.set(keyAt(n), VALUE).hset(hashAt(n), 'a', '1', 'b', '2')
  await pipeline.exec()
  redis.disconnect()
  const spawn = (rule?: Remedies) => bench.spawn<typeof start>('overload', { endpoint, rule })
  return { server: nodes[0] as Server, spawn }
}

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0)

async function measureFleet(bench: Bench, processes: number, perSecond: number, over: 'reject' | 'wait') {
  const { server, spawn } = await prepare(bench)
  const limit = { perSecond, over, scope: 'fleet' } as const
  const fleet = await Promise.all(Array.from({ length: processes }, () => spawn({ limit })))
  await Promise.all(fleet.map((job) => job.offerWrites((OVERLOAD * perSecond) / processes)))
  const sample = async () => {
    const { incr = 0, info: _, ...leasing } = await server.commandCalls()
    const at = performance.now()
    const counts = await Promise.all(fleet.map((job) => job.counts()))
    if (counts.some(({ wrong }) => wrong > 0))
      throw new Error('A call failed for a reason other than its limit')
    return {
      at,
      incr,
      leasing: sum(Object.values(leasing)),
      decisions: sum(counts.map(({ calls }) => calls)),
    }
  }
  await sleep(1500)
  const before = await sample()
  await sleep(bench.quick ? 3000 : 9000)
  const after = await sample()
  await bench.stopChildren()
  const rate = ((after.incr - before.incr) / (after.at - before.at)) * 1000
  const per100 = (100 * (after.leasing - before.leasing)) / (after.decisions - before.decisions)
  return { processes, perSecond, over, rate, error: Math.abs(rate / perSecond - 1), per100 }
}

const fleetLimit: Case = {
  name: 'overload-fleet-limit',
  title: 'A fleet limit at 10x overload',
  async run(bench) {
    const runs = [
      await measureFleet(bench, 8, 1000, 'reject'),
      await measureFleet(bench, 4, 5000, 'reject'),
      await measureFleet(bench, 4, 1000, 'wait'),
    ]
    const error = Math.max(...runs.map((run) => run.error))
    const per100 = Math.max(...runs.map((run) => run.per100))
    return {
      method:
        'Each process offers its part of ten times the limit as `INCR` on one key. Redis counts what arrives. A ' +
        'lease counts as four commands: the script and the three that it runs.',
      rows: runs.map((run) => ({
        Processes: `${run.processes}`,
        'Limit/s': figure(run.perSecond),
        'Over it': run.over,
        'Reached Redis/s': run.rate.toFixed(0),
        Error: percent(run.error),
        'Lease commands per 100 decisions': figure(run.per100),
      })),
      targets: [
        {
          name: 'Fleet limit at 10x overload',
          goal: 'within 5% of its rate',
          measured: percent(error),
          met: error <= 0.05,
        },
        {
          name: 'Cost of the fleet limit',
          goal: 'under 1 command per 100 decisions',
          measured: figure(per100),
          met: per100 < 1,
        },
      ],
    }
  },
}

const FROZEN: [string, Remedies | undefined][] = [
  ['ioredis', undefined],
  ['Heatsink, `staleIfError`', { staleIfError: '1m' }],
  ['Heatsink, `staleIfError` and `maxStale: 1s`', { staleIfError: '1m', maxStale: '1s' }],
]

const frozen: Case = {
  name: 'overload-frozen',
  title: 'Redis frozen under load',
  async run(bench) {
    const frozenMs = bench.quick ? 4000 : 10_000
    const { server, spawn } = await prepare(bench)
    const jobs = await Promise.all(FROZEN.map(([, rule]) => spawn(rule)))
    const each = <T>(ask: (job: (typeof jobs)[number]) => Promise<T>) => Promise.all(jobs.map(ask))
    const sample = () => each(async (job) => ({ ...(await job.counts()), heap: await job.heapBytes() }))
    await each((job) => job.offerReads(READS_PER_SEC))
    await sleep(2000)
    const before = await sample()
    server.pause()
    const during = async () => {
      await sleep(frozenMs / 5)
      const early = await sample()
      await sleep(frozenMs * 0.8)
      return [early, await sample()] as const
    }
    const [early, late] = await during().finally(() => server.resume())
    const recoveries = await each((job) => job.recoveryMs())

    const results = late.map((end, index) => ({
      ...end,
      unanswered: end.calls - end.answered,
      share: (end.answered - (before[index]?.answered ?? 0)) / (end.calls - (before[index]?.calls ?? 0)),
      growth: end.heap - (early[index]?.heap ?? 0),
      recoveryMs: recoveries[index] as number,
    }))
    const ours = results.slice(1)
    const worst = (pick: (result: (typeof results)[number]) => number): number => Math.max(...ours.map(pick))
    const lost = sum(await Promise.all(jobs.slice(1).map(async (job) => (await job.counts()).wrong)))
    const slowest = Math.max(
      ...(await each((job) => job.counts())).slice(1).map(({ slowestMs }) => slowestMs),
    )
    return {
      method:
        `Each process reads ${figure(KEYS)} warm keys of 1 KB, ${figure(READS_PER_SEC)} times a second, half of ` +
        `them on one key. Redis gets SIGSTOP for ${frozenMs / 1000} s. Heap growth is over the last four fifths of that.`,
      rows: results.map((result, index) => ({
        Contender: FROZEN[index]?.[0] as string,
        'Answered while frozen': percent(result.share),
        'Waiting at the end': figure(result.unanswered),
        'Heap growth': megabytes(result.growth),
        'Back to normal after': millis(result.recoveryMs),
      })),
      targets: [
        {
          name: 'Reads of warm keys while Redis is frozen',
          goal: 'every one answered',
          measured: `${lost} failed, the slowest in ${millis(slowest)}`,
          met: lost === 0 && slowest < 1000,
        },
        {
          name: 'Memory while Redis is frozen',
          goal: 'flat',
          measured: `${megabytes(worst(({ growth }) => growth))} of growth`,
          met: worst(({ growth }) => growth) < FLAT_BYTES,
        },
        {
          name: 'Recovery after the freeze',
          goal: 'no restart',
          measured: millis(worst(({ recoveryMs }) => recoveryMs)),
          met: Number.isFinite(worst(({ recoveryMs }) => recoveryMs)),
        },
      ],
    }
  },
}

const UNTRIPPED: Record<string, Remedies> = {
  'No remedy': {},
  '`limit`': { limit: { perSecond: 1e9 } },
  '`breaker`': { breaker: true },
  '`guard`': { guard: { maxElements: 5000, maxBytes: '1MB' } },
}
const SHAPES: [Shape, commands: number][] = [
  ['hot GET', 1],
  ['cold GET', 1],
  ['SET', 1],
  ['HGETALL', 1],
  ['pipeline', BATCH],
  ['MULTI', 2],
]

const cost: Case = {
  name: 'overload-cost',
  title: 'The cost of a limit, a breaker and a guard that do not trip',
  async run(bench) {
    const job = await (await prepare(bench)).spawn({})
    const rows: Row[] = []
    for (const [shape, commands] of SHAPES) {
      const rules = Object.entries(UNTRIPPED).map(([label, rule]) => ({ label, rule, rates: [] as number[] }))
      await job.rate({ breaker: true }, shape, 200)
      for (let round = 0; round < bench.repeats(5); round++) {
        for (const { rule, rates } of rules) rates.push(await job.rate(rule, shape, 140))
      }
      const micros = ({ rates }: (typeof rules)[number]): number => 1e6 / (quantile(rates, 0.5) * commands)
      rows.push({
        Call: shape,
        ...Object.fromEntries(rules.map((rule) => [rule.label, figure(micros(rule))])),
      })
    }
    return {
      method: `Microseconds per command in a saturated process, on ${figure(KEYS)} keys. A pipeline holds ${BATCH} GETs, and a MULTI two.`,
      rows,
    }
  },
}

export const cases: Case[] = [fleetLimit, frozen, cost]
