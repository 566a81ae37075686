import { LRUCache } from 'lru-cache'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { shown, type Target } from '../deployments/target.ts'
import { ApiError } from '../http/errors.ts'
import { newId } from '../storage/ids.ts'
import type { Tables } from '../storage/tables.ts'
import { identityOf } from './poller.ts'

export type Run = Omit<Tables['inspections'], 'report'>

export interface Work {
  target: Target
  signal: AbortSignal
  stop(): void
  /** Stored each second, and at the end. */
  progress?: object
}

export interface Started {
  run: Run
  /** Never rejects. */
  ended: Promise<void>
}

export type Task<Report> = (work: Work) => Promise<{ report: Report; whole: boolean }>

const COLUMNS = [
  'id',
  'deployment',
  'kind',
  'running',
  'requestedBy',
  'startedAt',
  'seenAt',
  'endedAt',
  'error',
  'progress',
  'stopAsked',
  'whole',
] as const
const ABANDONED_MS = 15_000
const SERVER_STOPPED = 'The server that ran it stopped.'
const MAX_AT_ONCE = 8
const CACHED_CHARACTERS = 16_000_000

/** The runs of doctor, or of scans: one at a time for a deployment across all servers, and the latest kept. */
export class Runs<Report extends object> {
  private readonly core: Core
  private readonly deployments: Deployments
  private readonly kind: Run['kind']
  private readonly keep: number
  private readonly active = new Map<string, Work & { deployment: string }>()
  private readonly reports = new LRUCache<string, Report>({ maxSize: CACHED_CHARACTERS })

  constructor(core: Core, deployments: Deployments, kind: Run['kind'], keep: number) {
    this.core = core
    this.deployments = deployments
    this.kind = kind
    this.keep = keep
    core.jobs.every(`recording the progress of a ${kind}`, 1000, () => this.beat())
    core.jobs.signal.addEventListener('abort', () => this.stopOutdated())
    deployments.on('change', () => this.stopOutdated())
    deployments.onRemove((db, name) => db.deleteFrom('inspections').where('deployment', '=', name).execute())
    core.retention.add((before) => core.db.deleteFrom('inspections').where('seenAt', '<', before).execute())
  }

  /** Schedules leave half of the room to people. */
  get hasRoom(): boolean {
    return this.active.size < MAX_AT_ONCE / 2
  }

  /** Undefined if one is running already. */
  async start(
    deployment: string,
    requestedBy: string | null,
    task: Task<Report>,
  ): Promise<Started | undefined> {
    const { kind, core } = this
    const target = this.deployments.targetOf(deployment)
    if (!target)
      throw new ApiError(
        'CONFLICT',
        `No Redis URL is registered for ${JSON.stringify(deployment)}. Register one first.`,
      )
    if (this.active.size >= MAX_AT_ONCE)
      throw new ApiError('UNAVAILABLE', `This server is busy with ${MAX_AT_ONCE} others. Try again shortly.`)
    const now = core.clock.now()
    await core.db
      .updateTable('inspections')
      .set((eb) => ({ running: null, endedAt: eb.ref('seenAt'), error: SERVER_STOPPED }))
      .where('running', '=', `${kind} ${deployment}`)
      .where('seenAt', '<', now - ABANDONED_MS)
      .execute()
    const times = { id: newId(now), startedAt: now, seenAt: now }
    const run = await core.db
      .insertInto('inspections')
      .values({
        ...times,
        deployment,
        kind,
        running: `${kind} ${deployment}`,
        requestedBy,
        stopAsked: 0,
        whole: 0,
      })
      .onConflict((row) => row.doNothing())
      .returning(COLUMNS)
      .executeTakeFirst()
    return run && { run, ended: core.jobs.run(`running a ${kind}`, () => this.perform(run, target, task)) }
  }

  /** Newest first. */
  async list(deployment: string): Promise<Run[]> {
    const rows = await this.select().where('deployment', '=', deployment).orderBy('id', 'desc').execute()
    return rows.map((run) => this.settled(run))
  }

  async get(id: string): Promise<Run> {
    const run = await this.select().where('id', '=', id).executeTakeFirst()
    if (!run)
      throw new ApiError('NOT_FOUND', `No ${this.kind} has this id. Only the latest ${this.keep} are kept.`)
    return this.settled(run)
  }

  /** Shared between callers: never change it. */
  async report(run: Run | undefined): Promise<Report | undefined> {
    if (!run || !hasReport(run)) return undefined
    const cached = this.reports.get(run.id)
    if (cached) return cached
    const row = await this.core.db
      .selectFrom('inspections')
      .select('report')
      .where('id', '=', run.id)
      .executeTakeFirst()
    if (!row?.report) return undefined
    const report: Report = JSON.parse(row.report)
    this.reports.set(run.id, report, { size: row.report.length })
    return report
  }

  /** It ends within a second, on whichever server, with a report of what it has seen. */
  async stop(id: string): Promise<void> {
    await this.core.db.updateTable('inspections').set({ stopAsked: 1 }).where('id', '=', id).execute()
    this.active.get(id)?.stop()
  }

  private select() {
    return this.core.db.selectFrom('inspections').select(COLUMNS).where('kind', '=', this.kind)
  }

  private settled(run: Run): Run {
    const abandoned = run.running && run.seenAt < this.core.clock.now() - ABANDONED_MS
    return abandoned ? { ...run, running: null, endedAt: run.seenAt, error: SERVER_STOPPED } : run
  }

  private async perform({ id, deployment }: Run, target: Target, task: Task<Report>): Promise<void> {
    const { db, clock, jobs } = this.core
    const stopping = new AbortController()
    const work: Work & { deployment: string } = {
      deployment,
      target,
      signal: stopping.signal,
      stop: () => stopping.abort(),
    }
    this.active.set(id, work)
    this.stopOutdated()
    const outcome = await task(work).then(
      ({ report, whole }) => ({ report: JSON.stringify(report), whole: Number(whole), error: null }),
      (error) => ({ error: shown(error, target).message }),
    )
    this.active.delete(id)
    const now = clock.now()
    await db
      .updateTable('inspections')
      .set(jobs.signal.aborted ? { error: SERVER_STOPPED } : outcome)
      .set({ running: null, endedAt: now, seenAt: now, progress: JSON.stringify(work.progress ?? {}) })
      .where('id', '=', id)
      .execute()

    const runs = await this.list(deployment)
    const lastWhole = runs.find(({ whole }) => whole)
    const old = runs.slice(this.keep).flatMap((run) => (run === lastWhole ? [] : run.id))
    if (old.length > 0) await db.deleteFrom('inspections').where('id', 'in', old).execute()
  }

  private stopOutdated(): void {
    for (const { deployment, target, stop } of this.active.values()) {
      const current = this.deployments.targetOf(deployment)
      if (this.core.jobs.signal.aborted || !current || identityOf(current) !== identityOf(target)) stop()
    }
  }

  private async beat(): Promise<void> {
    for (const [id, work] of this.active) {
      const row = await this.core.db
        .updateTable('inspections')
        .set({ seenAt: this.core.clock.now(), progress: JSON.stringify(work.progress ?? {}) })
        .where('id', '=', id)
        .where('running', 'is not', null)
        .returning('stopAsked')
        .executeTakeFirst()
      if (!row || row.stopAsked) work.stop()
    }
  }
}

export const hasReport = ({ endedAt, error }: Run): boolean => endedAt !== null && error === null
