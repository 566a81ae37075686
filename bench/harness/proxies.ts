import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { freePort } from '../../src/demo/servers/ports.ts'
import { until } from '../../src/demo/servers/until.ts'
import { findRedisTool } from './tools.ts'

const MAIN = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))

export interface Running {
  port: number
  /** The most memory that it has held, on Linux. */
  peakBytes(): number
}

/** Proxies in front of one server, for as long as a case lasts. */
export class Proxies {
  readonly #folder = mkdtempSync(join(tmpdir(), 'heatsink-bench-'))
  readonly #children: ChildProcess[] = []
  readonly #upstream: string

  constructor({ host, port }: { host: string; port: number }) {
    this.#upstream = `${host}:${port}`
  }

  heatsink(policy: object = {}): Promise<Running> {
    return this.#start(process.execPath, (port, file) => {
      writeFileSync(file, JSON.stringify(policy))
      return [MAIN, 'proxy', `redis://${this.#upstream}`, '--listen', String(port), '--policy', file]
    })
  }

  /** Debian's `nutcracker`, which must be on PATH. */
  twemproxy(): Promise<Running> {
    return this.#start('nutcracker', (port, file, statsPort) => {
      writeFileSync(
        file,
        `pool:\n  listen: 127.0.0.1:${port}\n  redis: true\n  servers:\n    - ${this.#upstream}:1\n`,
      )
      return ['-c', file, '-a', '127.0.0.1', '-s', String(statsPort)]
    })
  }

  stop(): void {
    for (const child of this.#children) child.kill('SIGKILL')
    rmSync(this.#folder, { recursive: true })
  }

  async #start(
    program: string,
    argsFor: (port: number, file: string, spare: number) => string[],
  ): Promise<Running> {
    const [port, spare] = [await freePort(), await freePort()]
    const child = spawn(program, argsFor(port, join(this.#folder, `${port}.yaml`), spare), {
      stdio: 'ignore',
    })
    this.#children.push(child)
    await once(child, 'spawn').catch(() => Promise.reject(new Error(`Install ${program} to run this case`)))
    const listens = () => {
      const socket = connect(port, '127.0.0.1')
      return once(socket, 'connect').then(
        () => socket.destroy(),
        () => false,
      )
    }
    await until(listens, { what: `${program} to listen` })
    const peakBytes = () =>
      1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1])
    return { port, peakBytes }
  }
}

/** Requests a second. redis-benchmark stops at the first error reply. */
export async function redisBenchmark(port: number, args: string[]): Promise<number> {
  const { program, env } = await findRedisTool('benchmark')
  const { stdout } = await promisify(execFile)(program, ['-p', String(port), '--csv', ...args], {
    env,
    timeout: 60_000,
  })
  return Number(stdout.trim().split('\n').at(-1)?.split('","')[1])
}
