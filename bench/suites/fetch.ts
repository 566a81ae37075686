import type { Bench } from '../harness/context.ts'
import { type Case, figure, millis, type Row, times } from '../harness/report.ts'
import { medianOf } from '../harness/rounds.ts'
import type { FetchJobOptions, Library, start } from '../jobs/fetch.ts'

const LIBRARIES: Library[] = ['heatsink', 'bentocache']
const PROCESSES = 8
const CALLERS = 1000
const LOAD_MS = 300
const KB = 1024

type Shape = Omit<FetchJobOptions, 'library' | 'endpoint'>

async function spawn(bench: Bench, library: Library, shape: Shape) {
  return bench.spawn<typeof start>('fetch', { ...shape, library, endpoint: (await bench.redis()).endpoint })
}

async function stampedes(bench: Bench, library: Library) {
  const [server] = (await bench.redis()).nodes
  const fleet = await Promise.all(
    Array.from({ length: PROCESSES }, () => spawn(bench, library, { memory: true, bytes: KB })),
  )
  const trials = []
  for (let trial = 0; trial < bench.repeats(5); trial++) {
    const key = `fetch:expired:${trial}`
    await server?.call('SET', key, '{}', 'PX', 1)
    const at = Date.now() + 100
    const outcomes = await Promise.all(fleet.map((each) => each.stampede(key, CALLERS, at, LOAD_MS)))
    trials.push({
      loads: outcomes.reduce((sum, { loads }) => sum + loads, 0),
      ms: Math.max(...outcomes.map(({ ms }) => ms)),
    })
  }
  await bench.stopChildren()
  return {
    library,
    most: Math.max(...trials.map(({ loads }) => loads)),
    ms: medianOf(trials, ({ ms }) => ms),
  }
}

/** Calls a second for each library, from rounds that take turns. */
async function rates(bench: Bench, shape: Shape): Promise<[ours: number, theirs: number]> {
  const runners = await Promise.all(
    LIBRARIES.map(async (library) => ({ job: await spawn(bench, library, shape), rounds: [] as number[] })),
  )
  for (const { job } of runners) await job.warmUp(600)
  for (let round = 0; round < bench.repeats(5); round++) {
    for (const { job, rounds } of round % 2 ? runners.toReversed() : runners) {
      await job.saturate(50)
      const { calls, ms } = await job.saturate(250)
      rounds.push((calls / ms) * 1000)
    }
  }
  await bench.stopChildren()
  return runners.map(({ rounds }) => medianOf(rounds, (rate) => rate)) as [number, number]
}

const SHAPES: [name: string, shape: Shape][] = [
  ['`fetch`, 1 KB from memory', { memory: true, bytes: KB }],
  ['`fetch`, 256 KB from memory', { memory: true, bytes: 256 * KB }],
  ['`fetch`, 1 KB from Redis', { memory: false, bytes: KB }],
  ['`fetchMany`, 20 keys of 1 KB from Redis', { memory: false, bytes: KB, keys: 20 }],
  ['`fetchMany`, 1,000 keys of 100 B from Redis', { memory: false, bytes: 100, keys: 1000 }],
]

export const cases: Case[] = [
  {
    name: 'fetch-stampede',
    title: 'Read-through: a stampede on one expired key',
    async run(bench) {
      const [ours, theirs] = [await stampedes(bench, 'heatsink'), await stampedes(bench, 'bentocache')]
      return {
        method: `${PROCESSES} processes with ${figure(CALLERS)} callers each ask for one key at the same moment. A load takes ${LOAD_MS} ms.`,
        rows: [ours, theirs].map(({ library, most, ms }) => ({
          Contender: library,
          'Loads, in the worst trial': String(most),
          'Until the last answer': millis(ms),
        })),
        targets: [
          {
            name: `Stampede of ${PROCESSES} x ${figure(CALLERS)} callers`,
            goal: 'one load',
            measured: `${ours.most} (bentocache: ${theirs.most})`,
            met: ours.most === 1,
          },
        ],
      }
    },
  },
  {
    name: 'fetch-hits',
    title: 'Read-through: values that are cached',
    async run(bench) {
      const rows: Row[] = []
      const ratios: number[] = []
      for (const [name, shape] of SHAPES) {
        const [ours, theirs] = await rates(bench, shape)
        ratios.push(ours / theirs)
        rows.push({
          Call: name,
          'Heatsink, calls/s': figure(ours),
          'bentocache, calls/s': figure(theirs),
          Ratio: times(ours / theirs),
        })
      }
      const [ratio = 0] = ratios
      return {
        method:
          '64 callers on one key, or one caller on pages of keys. In memory, Heatsink has `maxStale: 1s` and ' +
          'bentocache its memory tier with `serialize: false`. For a page, bentocache makes a call for each key at once.',
        rows,
        targets: [
          {
            name: 'Cached `fetch` of 1 KB',
            goal: '10x bentocache',
            measured: times(ratio),
            met: ratio >= 10,
          },
        ],
      }
    },
  },
]
