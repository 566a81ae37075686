import { startLoops } from '../harness/loops.ts'
import { type Case, figure, millis } from '../harness/report.ts'
import { commandRateOf, interleave, medianOf, rateOf, rateRow, startEach } from '../harness/rounds.ts'
import type { start as outsideWriteJob } from '../jobs/outside-write.ts'
import { type Contender, contenders } from '../load/contenders.ts'
import { quantile } from '../load/numbers.ts'

const OFFERED_PER_SEC = 800_000

const offered: Case = {
  name: 'offered',
  title: '800,000 reads/s offered on one key',
  async run(bench) {
    const deployment = await bench.redis()
    const names: Contender[] = ['nodeRedisCache', 'layeredLoader', 'noRule', 'maxStale']
    const runners = await startLoops(bench, deployment, names, { workload: 'get' }, 200)
    // Each round outlasts the 1 s bound, so that it pays for at least one refresh.
    const timing = { rounds: bench.repeats(3), roundMs: 1100, leadInMs: 150 }
    const results = await interleave(deployment, runners, timing, (runner, ms) =>
      runner.pace(ms, OFFERED_PER_SEC),
    )
    const cached = results.get('maxStale')
    const [served, commands] = [rateOf(cached), commandRateOf(cached)]
    const p99 = medianOf(cached, (round) => round.p99)
    const keptUp = served >= OFFERED_PER_SEC * 0.99
    const name = '800,000 reads/s offered, `maxStale: 1s`'
    return {
      method:
        'Open loop: latency counts from when each read was due. Clients with no cache or sharing are left out, ' +
        'as the Hot GET table shows that they cannot reach this rate.',
      rows: [...results].map(([contender, rounds]) => ({
        ...rateRow(contender, rounds, 'Reads'),
        p50: millis(medianOf(rounds, (round) => round.p50)),
        p99: millis(medianOf(rounds, (round) => round.p99)),
      })),
      targets: [
        {
          name,
          goal: 'under 100 commands/s at Redis',
          measured: `${figure(commands)}/s while serving ${figure(served)} reads/s`,
          met: keptUp && commands < 100,
        },
        { name, goal: 'p99 under 2 ms', measured: millis(p99), met: keptUp && p99 < 2 },
      ],
    }
  },
}

const WRITES_PER_ROUND = 50

const outsideWrite: Case = {
  name: 'outside-write',
  title: 'An outside write',
  async run(bench) {
    const { endpoint } = await bench.redis()
    const runners = await startEach(['nodeRedisCache', 'maxStale'], (contender) =>
      bench.spawn<typeof outsideWriteJob>('outside-write', { contender, endpoint }),
    )
    const delays = new Map([...runners.keys()].map((name) => [name, [] as number[]]))
    for (const runner of runners.values()) await runner.timeWrites(WRITES_PER_ROUND * 2)
    for (let round = 0; round < bench.repeats(20); round++) {
      for (const [name, runner] of runners)
        delays.get(name)?.push(...(await runner.timeWrites(WRITES_PER_ROUND)))
    }
    const p99 = quantile(delays.get('maxStale') ?? [], 0.99)
    return {
      method:
        "From sending a SET on another connection until a read returns the new value, with the reader's short sleeps between reads counted. Just before each write, a " +
        'read of that key was answered with no I/O, which proves that it came from memory. layered-loader is left ' +
        'out: it learns of such a write only when its entry expires.',
      rows: [...delays].map(([name, ms]) => ({
        Contender: contenders[name].label,
        Writes: figure(ms.length),
        p50: millis(quantile(ms, 0.5)),
        p99: millis(quantile(ms, 0.99)),
        Slowest: millis(Math.max(...ms)),
      })),
      targets: [
        {
          name: 'An outside write',
          goal: 'visible within 2 ms at p99',
          measured: millis(p99),
          met: p99 <= 2,
        },
      ],
    }
  },
}

export const cases: Case[] = [offered, outsideWrite]
