import { once } from 'node:events'
import { createWriteStream } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { finished } from 'node:stream/promises'
import { size } from '../src/cli/format.ts'
import { Checker, type Figures } from './check/checker.ts'
import { Findings, type Violation } from './check/findings.ts'
import { judgeMemory, type MemoryReport } from './check/memory.ts'
import { Merge } from './check/merge.ts'
import { Dice } from './dice.ts'
import { Director, type Script } from './director.ts'
import { now } from './history.ts'
import type { Plant } from './plants.ts'
import { readSamples, startSampling } from './world/sampling.ts'
import { World } from './world/world.ts'

export interface Options extends Script {
  seed: number
  rate: number
  plants: Plant[]
  /** A file for the whole history. */
  history?: string
}

/** Times are seconds since the load began. */
export interface Report extends Figures {
  passed: boolean
  seed: number
  seconds: number
  faults: Record<string, number>
  violations: Violation[]
  memory: MemoryReport[]
}

const SAMPLES = 60
const MIN_SAMPLE_GAP_MS = 1000
const CHECK_EVERY_MS = 250

export async function runChaos(options: Options): Promise<Report> {
  const { seed, rate, plants, durationMs } = options
  const history = options.history === undefined ? undefined : createWriteStream(options.history)
  if (history) await once(history, 'open')
  const findings = new Findings()
  const checker = new Checker(findings)
  const merge = new Merge((entry) => {
    checker.see(entry)
    if (entry.type !== 'beat' || entry.served) history?.write(`${JSON.stringify(entry)}\n`)
  })
  const folder = await mkdtemp(join(tmpdir(), 'heatsink-chaos-'))
  const sampling = {
    file: join(folder, 'memory'),
    everyMs: Math.max(MIN_SAMPLE_GAP_MS, durationMs / SAMPLES),
  }
  const dice = new Dice(seed)
  const world = new World({ folder, merge, findings, sampling, dice: dice.fork(), rate, plants })
  const director = new Director(world, dice, options)
  const stopSampling = startSampling('checker', sampling)
  const checking = setInterval(() => merge.flush(), CHECK_EVERY_MS)
  try {
    await director.direct()
    merge.flush()
    const memory = judgeMemory(readSamples(sampling).filter(({ at }) => at > director.begunAt))
    judgeWhole(findings, checker.figures, memory)
    const since = (at: number): number => Math.round(at - director.begunAt) / 1000
    const timed = <T extends { at: number }>(item: T): T => ({ ...item, at: since(item.at) })
    const violations = findings.list().map((it) => ({ ...it, examples: it.examples.map(timed) }))
    return {
      passed: violations.length === 0,
      seed,
      seconds: since(now()),
      faults: director.faults,
      ...checker.figures,
      violations,
      memory: memory.map((it) => ({ ...it, samples: it.samples.map(timed) })),
    }
  } finally {
    clearInterval(checking)
    stopSampling()
    await world.stop()
    await rm(folder, { recursive: true, force: true })
    if (history) await finished(history.end())
  }
}

function judgeWhole(findings: Findings, { served }: Figures, memory: MemoryReport[]): void {
  for (const { name, flat, growth } of memory)
    if (flat === false) findings.add('memory-grows', now(), `${name} grew by ${size(growth)}`)
  // A run in which every read went straight to Redis would pass, and prove nothing.
  const unused = (what: string): void => findings.add('not-exercised', now(), what)
  for (const [library, { sharedReads, cachedReads }] of Object.entries(served))
    if (sharedReads === 0 || cachedReads === 0) unused(`${library} had no shared reads, or no cached ones`)
  if (!Object.values(served).some(({ copyReads }) => copyReads > 0)) unused('no copy answered a read')
}
