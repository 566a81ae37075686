import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import type { Findings } from '../check/findings.ts'
import { now } from '../history.ts'
import { PRIVATE_TEXT } from '../keys.ts'
import type { ProbeSettings, Sampling } from './sampling.ts'

export interface Watch {
  findings: Findings
  sampling: Sampling
}

const PRELOADS = [import.meta.resolve('tsx'), new URL('probe.ts', import.meta.url).href]
const TAIL_CHARS = 1500
/** A developer's own settings could point a process at a real server or database. */
const INHERITED = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith('HEATSINK_')),
)

export const linesOf = (stream: unknown) => createInterface({ input: stream as Readable })

/** A Node process of the run. It may neither end unasked nor print a value. */
export class Child {
  readonly name: string
  readonly process: ChildProcess
  readonly closed: Promise<unknown>
  /** The end of what it has printed. */
  output = ''
  listening = false
  /** Whether its end would be no crash. */
  ending = false

  constructor(
    name: string,
    entry: URL,
    args: string[],
    { findings, sampling }: Watch,
    env: NodeJS.ProcessEnv,
  ) {
    const probe: ProbeSettings = { ...sampling, name, parent: process.pid }
    const preloads = PRELOADS.flatMap((preload) => ['--import', preload])
    this.name = name
    // In a process group of its own, which its workers share and Ctrl-C does not reach.
    this.process = spawn(process.execPath, [...preloads, fileURLToPath(entry), ...args], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc', 'pipe'],
      detached: true,
      env: { ...INHERITED, ...env, HEATSINK_CHAOS_PROBE: JSON.stringify(probe) },
    })
    for (const stream of [this.process.stdout, this.process.stderr]) {
      linesOf(stream).on('line', (line) => {
        this.output = `${this.output}${line}\n`.slice(-TAIL_CHARS)
        this.listening ||= line.startsWith('Listening on')
        if (line.includes(PRIVATE_TEXT)) findings.add('value-in-log', now(), `${name} printed: ${line}`)
      })
    }
    this.closed = once(this.process, 'exit').then(([code, signal]) => {
      if (!this.ending) findings.add('crash', now(), `${name} ended with ${signal ?? code}: ${this.output}`)
    })
  }

  get pid(): number {
    return this.process.pid as number
  }

  get running(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null
  }

  /** Its workers get the signal too. */
  signal(signal: NodeJS.Signals): void {
    if (this.running) process.kill(-this.pid, signal)
  }

  async kill(): Promise<void> {
    this.ending = true
    this.signal('SIGKILL')
    await this.closed
  }
}
