import { once } from 'node:events'
import { Channel } from '../../src/proxy/channel.ts'
import { type AppCalls, type AppPlan, HISTORY_FD } from '../app/plan.ts'
import type { Merge } from '../check/merge.ts'
import { now } from '../history.ts'
import { Child, linesOf, type Watch } from './child.ts'

const ENTRY = new URL('../app/main.ts', import.meta.url)

/** An application process, whose history goes to the checker. */
export class App extends Child {
  readonly plan: AppPlan
  readonly channel: Channel<AppCalls>
  /** Resolves once it takes calls, or has ended. */
  readonly started: Promise<unknown>
  /** Resolves once all its history has been read. */
  readonly heard: Promise<unknown>

  constructor(name: string, plan: AppPlan, merge: Merge, watch: Watch, env: NodeJS.ProcessEnv) {
    const source = merge.open(now())
    super(name, ENTRY, [JSON.stringify(plan)], watch, env)
    this.plan = plan
    this.channel = new Channel(this.process, {})
    const lines = linesOf(this.process.stdio[HISTORY_FD])
    // A kill can cut the last line short.
    lines.on('line', (line) => {
      try {
        source.add(JSON.parse(line))
      } catch (error) {
        if (!this.ending) throw error
      }
    })
    this.heard = once(lines, 'close').then(source.close)
    this.started = Promise.race([once(lines, 'line'), this.heard])
  }
}
