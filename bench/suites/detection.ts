import { type Case, figure, megabytes, millis, percent, type Report } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'
import type { start as jumpJob } from '../jobs/jump.ts'
import type { start as memoryJob } from '../jobs/memory.ts'
import type { start as zipfJob } from '../jobs/zipf.ts'
import { type Contender, contenders } from '../load/contenders.ts'
import { quantile } from '../load/numbers.ts'

const ATTACHED: Contender[] = ['noRule', 'maxStale']

const memory: Case = {
  name: 'memory',
  title: 'Detector memory',
  async run(bench) {
    const { endpoint } = await bench.redis()
    const keys = bench.repeats(10) * 1e6
    const measure = async (contender: Contender) =>
      (await bench.spawn<typeof memoryJob>('memory', { contender, endpoint })).readDistinct(keys)
    // Nothing is timed here, so the two may run at once.
    const [bare, attached] = await Promise.all([measure('ioredis'), measure('noRule')])
    const added = attached.bytes - bare.bytes
    return {
      method: `Heap plus external memory after garbage collection, once MGETs have read ${figure(keys)} distinct missing keys.`,
      rows: [
        {
          'Bare process': megabytes(bare.bytes),
          'Attached process': megabytes(attached.bytes),
          Added: megabytes(added),
          'Of which importing the package': megabytes(attached.codeBytes),
          'Reads that Heatsink counted': figure(attached.readsSeen ?? 0),
        },
      ],
      targets: [
        {
          name: `Detector memory, ${figure(keys)} distinct keys`,
          goal: 'under 8 MB',
          measured: `${megabytes(added)}, code included`,
          met: added < 8e6,
        },
      ],
    }
  },
}

const WATCH_MS = 200

const jump: Case = {
  name: 'jump',
  title: 'A key jumps to 10% of traffic',
  async run(bench) {
    const { endpoint } = await bench.catalogue()
    const count = bench.repeats(25)
    const report: Required<Report> = {
      method:
        `Callers read 1M keys evenly, then a new key takes 10% of the reads for ${WATCH_MS} ms; ${count} trials. ` +
        "With a rule, it is absorbed once its reads no longer appear on the client's socket. With none, it is " +
        'absorbed once it is reported hot and more of its reads have been answered than sent.',
      rows: [],
      targets: [],
    }
    for (const contender of ATTACHED) {
      const runner = await bench.spawn<typeof jumpJob>('jump', { contender, endpoint })
      await runner.warmUp(1000)
      const trials = []
      while (trials.length < count) trials.push(await runner.trial(WATCH_MS))
      await bench.stopChildren()
      const delays = trials.map((trial) => (contender === 'noRule' ? trial.sharedMs : trial.absorbedMs))
      const [median, slowest] = [quantile(delays, 0.5), Math.max(...delays)]
      report.rows.push({
        Contender: contenders[contender].label,
        'Reads/s, all keys': figure(medianOf(trials, (trial) => trial.perSec)),
        'Reported hot, median': millis(medianOf(trials, (trial) => trial.hotMs)),
        'Absorbed, median': millis(median),
        'Absorbed, slowest': millis(slowest),
        "The key's reads that reached Redis": percent(medianOf(trials, (trial) => trial.sentShare)),
      })
      report.targets.push({
        name: `A key jumps to 10% (${contenders[contender].label})`,
        goal: 'absorbed within 50 ms',
        measured: `slowest of ${count}: ${millis(slowest)}; median: ${millis(median)}`,
        met: slowest <= 50,
      })
    }
    return report
  },
}

const TOP = 20

const zipf: Case = {
  name: 'zipf',
  title: 'Zipf 0.99 over 1M keys',
  async run(bench) {
    const { endpoint } = await bench.catalogue()
    const report: Required<Report> = {
      method:
        '`hotKeys()` after 2 s of saturated load, against the exact counts of what was sent in those 2 s. Rate ' +
        `errors cover all of the true top ${TOP}; a key that is not reported counts as 100% wrong.`,
      rows: [],
      targets: [],
    }
    for (const contender of ATTACHED) {
      const runner = await bench.spawn<typeof zipfJob>('zipf', { contender, endpoint })
      await runner.warmUp(1000)
      const rounds = []
      while (rounds.length < bench.repeats(3)) rounds.push(await runner.compare(2000, TOP))
      await bench.stopChildren()
      const found = medianOf(rounds, (round) => round.found)
      const worstError = medianOf(rounds, (round) => Math.max(...round.errors))
      report.rows.push({
        Contender: contenders[contender].label,
        'Reads/s': figure(medianOf(rounds, (round) => round.perSec)),
        [`True top ${TOP} found, each round`]: rounds.map((round) => round.found).join(', '),
        'Rate error, median key': percent(medianOf(rounds, (round) => quantile(round.errors, 0.5))),
        'Rate error, worst key': percent(worstError),
      })
      const name = `Zipf 0.99 (${contenders[contender].label})`
      report.targets.push(
        { name, goal: `at least 19 of the true top ${TOP}`, measured: String(found), met: found >= 19 },
        {
          name,
          goal: 'rates within 10%',
          measured: `worst key ${percent(worstError)}`,
          met: worstError <= 0.1,
        },
      )
    }
    return report
  },
}

export const cases: Case[] = [memory, jump, zipf]
