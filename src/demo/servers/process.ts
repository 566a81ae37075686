import { type ChildProcess, type ChildProcessByStdio, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Writable } from 'node:stream'
import { DemoError } from '../error.ts'

// No handler in this process runs after SIGKILL or a crash, but the kernel still closes its pipes.
// So a shell reads the server's current pid from a pipe, and cleans up when the pipe closes.
const JANITOR = 'pid=; while read -r line; do pid=$line; done; [ -z "$pid" ] || kill -9 "$pid"; rm -rf "$1"'

// Read from the log, since an answer on the port could come from somebody else's server.
const READY = /Ready to accept connections|Sentinel ID is/
const START_TIMEOUT_MS = 30_000
const LOG_TAIL_CHARS = 4096

/** A server's process and temporary folder. Neither outlives this process. */
export class ServerProcess {
  readonly dir = mkdtempSync(join(tmpdir(), 'heatsink-'))
  pid = 0
  readonly #janitor: ChildProcessByStdio<Writable, null, null>
  #child: ChildProcess | undefined

  constructor() {
    this.#janitor = spawn('/bin/sh', ['-c', JANITOR, 'heatsink-janitor', this.dir], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    })
    this.#janitor.stdin.on('error', () => {})
  }

  get running(): boolean {
    return this.#child !== undefined
  }

  start(binary: string, args: string[]): Promise<void> {
    // In its own process group, so Ctrl-C reaches only us and clients can close before servers do.
    const child = spawn(binary, args, { cwd: this.dir, stdio: ['ignore', 'pipe', 'pipe'], detached: true })
    this.#track(child)

    return new Promise((resolve, reject) => {
      let log = ''
      const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS)
      const read = (text: string) => {
        log += text
        if (READY.test(log)) {
          clearTimeout(timer)
          resolve()
        }
        log = log.slice(-LOG_TAIL_CHARS)
      }
      child.stdout.setEncoding('utf8').on('data', read)
      child.stderr.setEncoding('utf8').on('data', read)
      child.on('error', (error) => read(error.message))
      child.once('close', () => {
        clearTimeout(timer)
        const lastLines = log.trim().split('\n').slice(-4).join(' ') || 'it logged nothing'
        reject(new DemoError(`${binary} did not start: ${lastLines}`))
      })
    })
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal)
  }

  async kill(): Promise<void> {
    if (!this.#child) return
    const exited = once(this.#child, 'exit')
    this.signal('SIGKILL')
    await exited
  }

  /** Kills the server and removes its folder. */
  async dispose(): Promise<void> {
    await this.kill()
    if (this.#janitor.exitCode !== null || this.#janitor.signalCode !== null) return
    this.#janitor.stdin.end()
    await once(this.#janitor, 'exit')
  }

  #track(child: ChildProcess): void {
    if (child.pid === undefined) return
    this.#child = child
    this.pid = child.pid
    this.#janitor.stdin.write(`${child.pid}\n`)
    child.once('exit', () => {
      this.#child = undefined
      // The pid may be reused from here on.
      this.#janitor.stdin.write('\n')
    })
  }
}
