import { LRUCache } from 'lru-cache'
import { median } from '../../inspect/doctor/evidence.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { DEPLOYMENT_FIELDS, type Frame, KEY_FIELDS, NODE_FIELDS, seriesIn, unpack } from './frame.ts'
import type { DeploymentPoint, KeyPoint, NodePoint } from './schemas.ts'
import { downsample, floorTo, readFrames, readRange, type Stored, writeFrames } from './store.ts'

const SECOND = 1000
const DOWNSAMPLE_MS = 10_000
const RECENT_MS = 300_000
/** Five minutes of frames take megabytes, so they are kept only while they are asked for. */
const RECENT_KEPT_MS = 15_000
const BASELINE = {
  stepMs: 60_000,
  overMs: 6 * 3_600_000,
  leavingOutMs: 120_000,
  leastFrames: 10,
  keptMs: 300_000,
}

/** Figures over time, per key, node and deployment: by the second at first, and coarser with age. */
export class History {
  private readonly core: Core
  private readonly downsampledAt = new Map<string, number>()
  private readonly recents = new LRUCache<string, { askedAt: number; frames: Stored[] }>({ max: 16 })
  private readonly baselines = new Map<
    string,
    { at: number; usual: Promise<Map<string, number> | undefined> }
  >()

  constructor(core: Core, deployments: Deployments) {
    this.core = core
    core.retention.add((before) =>
      core.db
        .deleteFrom('history')
        .where((eb) => eb(eb('at', '+', eb.ref('stepMs')), '<', before))
        .execute(),
    )
    deployments.onRemove((db, name) => db.deleteFrom('history').where('deployment', '=', name).execute())
    deployments.on('change', () => {
      for (const map of [this.downsampledAt, this.recents, this.baselines])
        for (const name of [...map.keys()]) if (!deployments.get(name)) map.delete(name)
    })
  }

  /** Stores this second of each deployment that this server owns, all in one transaction. */
  async record(frames: [deployment: string, frame: Frame | undefined][]): Promise<void> {
    const now = this.core.clock.now()
    for (const [name, { askedAt }] of [...this.recents])
      if (now - askedAt > RECENT_KEPT_MS) this.recents.delete(name)
    const second = { at: floorTo(now, SECOND), stepMs: SECOND }
    const rows = frames.flatMap(([name, frame]): [string, Stored][] =>
      frame ? [[name, { ...frame, ...second }]] : [],
    )
    const due = frames
      .map(([name]) => ({ name, since: this.downsampledAt.get(name) ?? 0 }))
      .filter(({ since }) => floorTo(now, DOWNSAMPLE_MS) > since)
    if (rows.length + due.length === 0) return
    await this.core.db.transaction().execute(async (db) => {
      await writeFrames(db, rows)
      for (const { name, since } of due) await downsample(db, name, since, now)
    })
    for (const { name } of due) this.downsampledAt.set(name, now)
  }

  /** `key` is in the printed form. There is a point for each step in which agents reported. */
  async ofKey(deployment: string, key: string, from: number, to: number): Promise<KeyPoint[]> {
    return keyPoints(await this.range(deployment, from, to), key)
  }

  async ofNode(deployment: string, node: string, from: number, to: number): Promise<NodePoint[]> {
    return nodePoints(await this.range(deployment, from, to), node)
  }

  async ofDeployment(deployment: string, from: number, to: number): Promise<DeploymentPoint[]> {
    return deploymentPoints(await this.range(deployment, from, to))
  }

  /** The last five minutes. Only the seconds since the last call are read. */
  async recent(deployment: string): Promise<Stored[]> {
    const now = this.core.clock.now()
    const known = (this.recents.get(deployment)?.frames ?? []).filter(({ at }) => at > now - RECENT_MS)
    const from = (known.at(-1)?.at ?? now - RECENT_MS) + 1
    const frames = [...known, ...(await readFrames(this.core.db, deployment, SECOND, from, now + 1))]
    this.recents.set(deployment, { askedAt: now, frames })
    return frames
  }

  /**
   * Each key's usual accesses a second: its median minute in the last six hours, and so zero for a key that is
   * seldom listed. The map is empty until agents have reported for ten minutes. Cheap to call each second.
   */
  async baseline(deployment: string, keys: string[]): Promise<Map<string, number>> {
    const now = this.core.clock.now()
    let kept = this.baselines.get(deployment)
    if (!kept || now - kept.at >= BASELINE.keptMs) {
      kept = { at: now, usual: this.medians(deployment, now) }
      this.baselines.set(deployment, kept)
      kept.usual.catch(() => this.baselines.delete(deployment))
    }
    const usual = await kept.usual
    return new Map(usual && keys.map((key) => [key, usual.get(key) ?? 0]))
  }

  private async medians(deployment: string, now: number): Promise<Map<string, number> | undefined> {
    const { stepMs, overMs, leavingOutMs, leastFrames } = BASELINE
    const all = await readFrames(this.core.db, deployment, stepMs, now - overMs, now - leavingOutMs)
    const frames = all.filter(({ agentSeconds }) => agentSeconds > 0)
    if (frames.length < leastFrames) return undefined
    const rates = new Map<string, number[]>()
    for (const [index, { keys }] of frames.entries()) {
      for (const [key, [perSec]] of keys) {
        const series = rates.get(key) ?? new Array<number>(frames.length).fill(0)
        series[index] = perSec ?? 0
        rates.set(key, series)
      }
    }
    return new Map(Array.from(rates, ([key, series]) => [key, median(series)]))
  }

  private range(deployment: string, from: number, to: number): Promise<Stored[]> {
    return readRange(this.core.db, deployment, from, to, this.core.clock.now())
  }
}

export function keyPoints(frames: Stored[], key: string): KeyPoint[] {
  return frames
    .filter(({ agentSeconds }) => agentSeconds > 0)
    .map(({ at, stepMs, keys }) => ({ at, stepMs, ...unpack(KEY_FIELDS, seriesIn(keys, key), 0) }))
}

export function nodePoints(frames: Stored[], node: string): NodePoint[] {
  return frames.flatMap(({ at, stepMs, nodes }) => {
    const figures = seriesIn(nodes, node)
    return figures ? { at, stepMs, ...unpack(NODE_FIELDS, figures, null) } : []
  })
}

export function deploymentPoints(frames: Stored[]): DeploymentPoint[] {
  return frames.map(({ at, stepMs, all }) => ({ at, stepMs, ...unpack(DEPLOYMENT_FIELDS, all, null) }))
}
