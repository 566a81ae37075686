import type { Jobs } from '../jobs.ts'
import type { Peers } from '../peers.ts'

const SWEEP_MS = 600_000

/** Deletes what is older than the server keeps. */
export class Retention {
  /** How long history, ended alerts and the audit log are kept. */
  readonly ms: number
  private readonly sweeps: ((before: number) => Promise<unknown>)[] = []

  constructor(ms: number, jobs: Jobs, peers: Peers) {
    this.ms = ms
    jobs.every('deleting old records', SWEEP_MS, async () => {
      if (!peers.owns('retention')) return
      for (const sweep of this.sweeps) await sweep(jobs.clock.now() - ms)
    })
  }

  /** `sweep` is called every ten minutes, on one server. */
  add(sweep: (before: number) => Promise<unknown>): void {
    this.sweeps.push(sweep)
  }
}
