import { compareScans } from '../../inspect/scan/compare.ts'
import { planOf } from '../../inspect/scan/options.ts'
import { scan } from '../../inspect/scan/scan.ts'
import type { ScanReport } from '../../inspect/scan/types.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { answering, faultText } from '../deployments/target.ts'
import { ApiError } from '../http/errors.ts'
import type { HiddenBy, Hiding } from './hiding.ts'
import { maskBigKey, maskScan, type StoredScan } from './masks.ts'
import { hasReport, type Run, Runs, type Task } from './runs.ts'
import type { BigKey, ScanDetail, ScanRun } from './schemas.ts'
import { windowAt } from './window.ts'

type Progress = Partial<Pick<ScanRun, 'keys' | 'bytes' | 'fraction' | 'bigKeys'>> & { complete?: boolean }

const KEPT = 14
const LISTED = 100
const SCHEDULE_MS = 10_000
const RETRY_MS = 600_000

/** Scans for big keys: once a day in each deployment's window, and on demand. */
export class Scans {
  private readonly core: Core
  private readonly deployments: Deployments
  private readonly hiding: Hiding
  private readonly runs: Runs<StoredScan>

  constructor(core: Core, deployments: Deployments, hiding: Hiding) {
    this.core = core
    this.deployments = deployments
    this.hiding = hiding
    this.runs = new Runs(core, deployments, 'scan', KEPT)
    core.jobs.every('scheduling scans', SCHEDULE_MS, () => this.schedule())
  }

  async start(deployment: string, requestedBy: string, match: string | undefined): Promise<ScanRun> {
    planOf({ match })
    const started = await this.runs.start(deployment, requestedBy, this.task(deployment, match))
    if (!started)
      throw new ApiError('CONFLICT', 'A scan of this deployment is running. Wait for it, or stop it.')
    return describe(started.run)
  }

  async stop(id: string): Promise<ScanRun> {
    const run = await this.runs.get(id)
    if (!run.running) throw new ApiError('CONFLICT', 'This scan has ended already.')
    await this.runs.stop(id)
    return describe(run)
  }

  /** Newest first. */
  async list(deployment: string): Promise<ScanRun[]> {
    return (await this.runs.list(deployment)).map(describe)
  }

  async detail(id: string): Promise<ScanDetail> {
    const run = await this.runs.get(id)
    const stored = await this.runs.report(run)
    if (!stored) return { ...describe(run), report: null }
    const hiddenBy = await this.hiding.of(run.deployment)
    const report = maskScan(stored, hiddenBy)
    const earlier = (await this.runs.list(run.deployment)).find((other) => other.whole && other.id < id)
    const before = run.whole ? await this.runs.report(earlier) : undefined
    if (!before) return { ...describe(run), report }
    const comparison = compareScans(maskScan(before, hiddenBy), report)
    // Keys that share a glob cannot be told apart.
    const globs = new Set(listed(report).flatMap(({ key, hidden }) => (hidden ? key : [])))
    comparison.keys = comparison.keys.filter(({ key }) => !globs.has(key))
    return { ...describe(run), report: { ...report, comparison } }
  }

  /** The latest scan of every key, or else the latest that got some of the way. Its names are not masked anew. */
  async latest(deployment: string): Promise<ScanReport | undefined> {
    const runs = await this.runs.list(deployment)
    return this.runs.report(runs.find(({ whole }) => whole) ?? runs.find(hasReport))
  }

  private task(deployment: string, match: string | undefined, mayGoOn = () => true): Task<StoredScan> {
    return async (work) => {
      const { url, options } = await answering(work.target)
      const groupAs = await this.hiding.of(deployment)
      const found = await scan(url, {
        ...options,
        match,
        top: LISTED,
        signal: work.signal,
        groupAs,
        onProgress(progress) {
          work.progress = progress
          if (!mayGoOn()) work.stop()
        },
      })
      const { keys, bytes, bigKeys, complete } = found
      work.progress = { ...work.progress, keys, bytes, bigKeys, complete, ...(complete && { fraction: 1 }) }
      const [gaps = [], notes = []] = [found.gaps, found.notes].map((lines) =>
        lines.map((line) => faultText(line, work.target)),
      )
      const hiddenBy = await this.hiding.of(deployment)
      const report = maskScan({ ...found, gaps, notes, hid: groupAs.globs }, hiddenBy)
      return { report: { ...report, hid: hiddenBy.globs }, whole: complete && match === undefined }
    }
  }

  private async schedule(): Promise<void> {
    const { clock, peers } = this.core
    for (const { name, url } of this.deployments.list()) {
      const dayAt = (at: number): number | undefined => {
        const window = this.deployments.get(name)?.schedule.scanWindow
        return window ? windowAt(window, at) : undefined
      }
      const now = clock.now()
      const day = url && peers.owns(name) && this.runs.hasRoom ? dayAt(now) : undefined
      if (day === undefined) continue
      const last = (await this.runs.list(name)).find(({ requestedBy }) => requestedBy === null)
      const retry = last?.error && now - (last.endedAt ?? now) >= RETRY_MS
      if (last && dayAt(last.startedAt) === day && !retry) continue
      await this.runs.start(
        name,
        null,
        this.task(name, undefined, () => dayAt(clock.now()) === day),
      )
    }
  }
}

const listed = ({ biggest, longest }: ScanReport): BigKey[] => [...biggest, ...longest]

/** Biggest first. */
export function bigKeysIn(report: ScanReport, hiddenBy: HiddenBy): BigKey[] {
  // The size is part of the identity, because hidden keys share a name.
  const unique = new Map(
    listed(report).map((each) => [JSON.stringify([each.node, each.db, each.key, each.bytes]), each]),
  )
  return [...unique.values()]
    .filter(({ grade }) => grade !== 'fine')
    .sort((a, b) => b.bytes - a.bytes)
    .map((each) => maskBigKey(each, hiddenBy))
}

function describe({ id, deployment, requestedBy, startedAt, endedAt, error, progress }: Run): ScanRun {
  const {
    keys = 0,
    bytes = 0,
    fraction = null,
    bigKeys = null,
    complete,
  }: Progress = JSON.parse(progress ?? '{}')
  const state = endedAt === null ? 'running' : error !== null ? 'failed' : complete ? 'done' : 'partial'
  return { id, deployment, state, requestedBy, startedAt, endedAt, keys, bytes, fraction, bigKeys, error }
}
