import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { build } from 'tsdown'

const CALL_TIMEOUT_MS = 120_000
const benchDir = fileURLToPath(new URL('..', import.meta.url))
// Inside the package, so that `redis-heatsink` resolves to dist/ through its own exports.
const outDir = fileURLToPath(new URL(`../../.cache/bench-${process.pid}`, import.meta.url))

/** Measured code runs on plain Node: tsx would add a call to every closure that it creates. */
export async function compileJobs(): Promise<void> {
  process.once('exit', () => rmSync(outDir, { recursive: true, force: true }))
  await build({
    config: false,
    cwd: benchDir,
    entry: ['harness/worker.ts', 'jobs/*.ts'],
    outDir,
    inputOptions: { external: /^[^./]/ },
    fixedExtension: true,
    dts: false,
    logLevel: 'error',
  })
}

/** A file in jobs/ exports `start`, which sets up in a child process and returns what the suite may call. */
export type Job = (options: never) => Promise<object>
export type Remote<J extends Job> = Awaited<ReturnType<J>>

/** One process that runs one job, one call at a time. */
export class Child {
  readonly #job: string
  readonly #process: ChildProcess
  readonly #exited: Promise<unknown>

  constructor(job: string) {
    this.#job = job
    this.#process = fork(`${outDir}/harness/worker.mjs`, [job], {
      execArgv: ['--expose-gc'],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    })
    this.#exited = new Promise((resolve) => this.#process.once('exit', resolve))
  }

  async start<J extends Job>(options: Parameters<J>[0]): Promise<Remote<J>> {
    const methods = (await this.#call('start', [options])) as string[]
    const entries = methods.map((method) => [method, (...args: unknown[]) => this.#call(method, args)])
    return Object.fromEntries(entries)
  }

  async stop(): Promise<void> {
    this.#process.kill('SIGKILL')
    await this.#exited
  }

  async #call(method: string, args: unknown[]): Promise<unknown> {
    const answered = once(this.#process, 'message', { signal: AbortSignal.timeout(CALL_TIMEOUT_MS) })
    this.#process.send({ method, args })
    const [message] = await Promise.race([answered, this.#exited.then(() => [])])
    if (!message) throw new Error(`The ${this.#job} job exited during ${method}()`)
    return message.result
  }
}
