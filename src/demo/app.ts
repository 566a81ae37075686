import { type ChildProcess, fork } from 'node:child_process'
import { on, once } from 'node:events'
import { extname } from 'node:path'
import { DemoError } from './error.ts'
import type { AppMessage, AppPlan, FleetPlan } from './plan.ts'

const ENTRY = new URL(`./app-process${extname(import.meta.url)}`, import.meta.url)
const GRACE_MS = 60_000

/** The handle on one application process. */
export class App {
  readonly #child: ChildProcess
  readonly #messages: AsyncIterator<AppMessage[]>

  /** Other users can read a process's arguments, so an agent's `token` goes in its environment. */
  constructor(plan: AppPlan | FleetPlan, signal: AbortSignal, token?: string) {
    this.#child = fork(ENTRY, [JSON.stringify(plan)], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      detached: true,
      env: { ...process.env, HEATSINK_TOKEN: token, HEATSINK_TOKEN_FILE: undefined },
      timeout: 'durationMs' in plan ? plan.durationMs + GRACE_MS : undefined,
    })
    this.#messages = on(this.#child, 'message', { signal, close: ['close'] })
  }

  async next(): Promise<Exclude<AppMessage, { type: 'failed' }>> {
    const message: AppMessage | undefined = (await this.#messages.next()).value?.[0]
    if (message && message.type !== 'failed') return message
    throw new DemoError(`The shop's application failed: ${message?.reason ?? 'its process ended early'}`)
  }

  startStorm(): void {
    this.#child.send('storm')
  }

  async stop(): Promise<void> {
    if (this.#child.kill('SIGKILL')) await once(this.#child, 'exit')
  }
}
