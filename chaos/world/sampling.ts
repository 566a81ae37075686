import { appendFileSync, readFileSync } from 'node:fs'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import type { Sample } from '../check/memory.ts'
import { now } from '../history.ts'

export interface Sampling {
  /** All processes append to it. */
  file: string
  everyMs: number
}

export interface ProbeSettings extends Sampling {
  name: string
  parent: number
}

/** Returns how to stop. */
export function startSampling(name: string, { file, everyMs }: Sampling): () => void {
  setFlagsFromString('--expose-gc')
  const collect: () => void = runInNewContext('gc')
  const sample = (): void => {
    collect()
    const { heapUsed, external, rss } = process.memoryUsage()
    const taken: Sample = { name, pid: process.pid, at: now(), retained: heapUsed + external, rss }
    appendFileSync(file, `${JSON.stringify(taken)}\n`)
  }
  sample()
  const timer = setInterval(sample, everyMs).unref()
  return () => clearInterval(timer)
}

export function readSamples({ file }: Sampling): Sample[] {
  const lines = readFileSync(file, 'utf8').split('\n').slice(0, -1)
  return lines.map((line) => JSON.parse(line))
}
