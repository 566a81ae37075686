import { setTimeout as sleep } from 'node:timers/promises'
import { HeatsinkError } from '../base/errors.ts'
import type { Stats } from '../engine/report-types.ts'
import type { Sink } from '../sdk/sink.ts'
import type { Stage } from '../server/drill/protocol.ts'
import type { Drill } from '../server/drill/schemas.ts'
import { CHECKS, type Check, type CheckName } from './report.ts'
import type { Storm } from './storm.ts'

const POLL_MS = 100
/** So that one remedy that never fires leaves time for the others. */
const STAGE_MS = 20_000
/** An alert's notices are queued as it fires. */
const QUEUED_MS = 2000

type Remedy = Exclude<Stage, 'storm'>

/** What counts up when a remedy fires, and the words for it. */
const REMEDIES: Record<Remedy, { count(stats: Stats): number; fired: string }> = {
  caching: { count: (stats) => stats.cachedReads, fired: 'Memory answered reads' },
  copies: { count: (stats) => stats.copies.reads, fired: 'A copy answered reads' },
  limits: { count: (stats) => stats.refused, fired: 'Reads over the limit were refused' },
  degrading: { count: (stats) => stats.degradedReads, fired: 'A fallback answered reads' },
}

export interface Scene {
  sinks: Sink[]
  storm: Storm
  primaries: number
  /** Both by `performance.now()`. */
  began: number
  deadline: number
  signal: AbortSignal
  status(): Promise<Drill>
  enter(stage: Stage): Promise<Drill>
  onCheck(check: Check): void
}

/** Takes a running storm through each remedy, and notes the alert whenever it comes. */
export class Stages {
  private readonly scene: Scene
  private readonly checks = new Map<CheckName, Check>()
  private latest: Drill

  constructor(scene: Scene, started: Drill) {
    this.scene = scene
    this.latest = started
  }

  async run(): Promise<Check[]> {
    if (await this.until(() => this.latest.detected, STAGE_MS))
      this.note('detection', 'fired', 'The server lists it as hot.')
    else
      this.note(
        'detection',
        'failed',
        this.latest.obstacle ?? 'The server did not list it as hot. Is --rate under hot.perSecond?',
      )
    for (const remedy of Object.keys(REMEDIES) as Remedy[]) await this.try(remedy)
    await this.scene.enter('storm')
    await this.awaitDelivery()
    return CHECKS.map((name) => this.checks.get(name) as Check)
  }

  private async try(remedy: Remedy): Promise<void> {
    const { sinks, primaries, deadline } = this.scene
    if (remedy === 'copies' && primaries === 1)
      return this.note(remedy, 'skipped', 'This Redis has one primary, so there is nowhere for a copy.')
    if (performance.now() >= deadline)
      return this.note(remedy, 'failed', 'The budget ran out before its turn.')

    const sentAt = performance.now()
    this.latest = await this.scene.enter(remedy)
    if (!(await this.until(() => this.latest.applied >= sinks.length, STAGE_MS)))
      return this.note(
        remedy,
        'failed',
        this.latest.obstacle ?? 'Its rule did not reach every agent in time.',
      )
    if (this.latest.skip) return this.note(remedy, 'skipped', this.latest.skip)

    // From here on, so that nothing that an earlier stage did is counted.
    const { count, fired } = REMEDIES[remedy]
    const before = sinks.map((sink) => count(sink.stats()))
    const inEach = (): boolean =>
      sinks.every((sink, index) => count(sink.stats()) > (before[index] as number))
    if (await this.until(inEach, this.latest.obstacle ? QUEUED_MS : STAGE_MS))
      return this.note(remedy, 'fired', `${fired} in each agent.`, sentAt)
    const [warning] = sinks.flatMap((sink) => sink.stats().warnings)
    const cause = this.latest.obstacle ?? (warning && `${warning.message} ${warning.remedy}`)
    this.note(remedy, 'failed', cause ?? 'The agents had its rule, but it did not fire in time.')
  }

  private async awaitDelivery(): Promise<void> {
    if (!(await this.until(() => this.checks.has('alert')))) {
      this.note(
        'alert',
        'failed',
        'No alert fired within the budget. It must be longer than the time that alerts sustain.',
      )
      return this.note('delivery', 'failed', 'There was no alert to deliver.')
    }
    if (!(await this.until(() => this.deliveries().length > 0, QUEUED_MS)))
      return this.note(
        'delivery',
        'failed',
        'No channel takes the alerts of this deployment, or a silence covers the key.',
      )
    if (await this.until(() => this.checks.has('delivery'))) return
    const failures = this.deliveries().flatMap(({ channel, deliveredAt, error }) =>
      deliveredAt === null ? `${channel}: ${error ?? 'no answer yet'}` : [],
    )
    this.note('delivery', 'failed', `Not delivered to ${[...new Set(failures)].join('; ')}`)
  }

  private deliveries(): Drill['alerts'][number]['deliveries'] {
    return this.latest.alerts.flatMap(({ deliveries }) => deliveries)
  }

  /** False if `ms` or the budget runs out first. */
  private async until(holds: () => boolean, ms = Number.POSITIVE_INFINITY): Promise<boolean> {
    const { storm, signal, deadline } = this.scene
    const end = Math.min(deadline, performance.now() + ms)
    while (!holds()) {
      if (performance.now() >= end) return false
      await sleep(POLL_MS, undefined, { signal })
      if (storm.fault)
        throw new HeatsinkError(
          'CONNECT_FAILED',
          `The drill stopped, because Redis keeps failing: ${storm.fault.message}`,
        )
      this.latest = await this.scene.status()
      if (this.latest.over) throw new HeatsinkError('CLOSED', 'The drill was ended on the server.')
      this.noteAlerts()
    }
    return true
  }

  private noteAlerts(): void {
    if (this.latest.alerts.length > 0) this.note('alert', 'fired', 'It is marked as a drill.')
    const deliveries = this.deliveries()
    if (deliveries.length === 0 || deliveries.some(({ deliveredAt }) => deliveredAt === null)) return
    this.note(
      'delivery',
      'fired',
      `Delivered to ${[...new Set(deliveries.map(({ channel }) => channel))].join(', ')}.`,
    )
  }

  private note(name: CheckName, outcome: Check['outcome'], detail: string, since = this.scene.began): void {
    if (this.checks.has(name)) return
    const after = (start: number): number | null =>
      outcome === 'fired' ? Math.round(performance.now() - start) : null
    const check = { name, outcome, atMs: after(this.scene.began), tookMs: after(since), detail }
    this.checks.set(name, check)
    this.scene.onCheck(check)
  }
}
