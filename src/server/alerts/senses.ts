import type { Fleet } from '../fleet/fleet.ts'
import type { DeploymentView } from '../fleet/schemas.ts'
import type { History } from '../history/history.ts'
import type { BigKey, NodeLoad } from '../watch/schemas.ts'
import type { Watch } from '../watch/watch.ts'
import type { Reference } from './judge.ts'
import { absent, idOf, ofFinding, ofKey, ofNode, type Reading, type Subject, withSize } from './readings.ts'
import { RateWindow } from './window.ts'

export interface Sources {
  fleet: Pick<Fleet, 'view'>
  watch: Pick<Watch, 'nodes' | 'findings' | 'bigKeys'>
  history: Pick<History, 'baseline'>
}

/** One second of a deployment. */
export interface Scene {
  view: DeploymentView | undefined
  nodes: NodeLoad[]
  /** By `idOf`. */
  readings: Map<string, Reading>
  /** For a subject that has none. */
  missing(subject: Subject): Reading
  reference(key: string | null): Reference
}

const STALE_MS = 15_000
/** How long agents are given to connect after the first, and to come back after a fifth of them have gone. */
const ARRIVING_MS = 30_000
const RETURNING_MS = 60_000
const QUORUM = 0.8
const SIZES_MS = 30_000

/** Gathers what is known of one deployment, and judges how far it can be trusted. */
export class Senses {
  private readonly deployment: string
  private readonly sources: Sources
  private readonly window = new RateWindow()
  private headcounts: { at: number; agents: number }[] = []
  private heardSince: number | undefined
  private sizes: { at: number; keys: BigKey[] } | undefined

  constructor(deployment: string, sources: Sources) {
    this.deployment = deployment
    this.sources = sources
  }

  async read(now: number): Promise<Scene> {
    const { deployment } = this
    const { fleet, watch, history } = this.sources
    const latest = fleet.view(deployment)
    const view = latest && latest.agents > 0 && now - latest.at < STALE_MS ? latest : undefined
    const keys = view?.keys ?? []
    const doubtful = this.agentsMissing(now, view?.agents ?? 0)
    if (!doubtful)
      this.window.record(
        now,
        keys.map((live) => [live.key, live.readsPerSec + live.writesPerSec]),
      )
    if (!this.sizes || now - this.sizes.at >= SIZES_MS)
      this.sizes = { at: now, keys: await watch.bigKeys(deployment) }
    const nodes = (await watch.nodes(deployment)).filter(({ at }) => now - at < STALE_MS)
    const findings = await watch.findings(deployment)
    const usual = await history.baseline(
      deployment,
      keys.map(({ key }) => key),
    )

    const readings = new Map<string, Reading>()
    const all = [
      ...nodes.map(ofNode),
      ...keys.map((live) => ofKey(live, doubtful)),
      ...findings.map(ofFinding),
    ]
    for (const reading of all) if (!readings.has(idOf(reading))) readings.set(idOf(reading), reading)
    for (const big of this.sizes.keys) {
      const id = idOf({ on: 'key', key: big.key, node: null, finding: null })
      // Without agents a scan is all there is to know.
      readings.set(id, withSize(readings.get(id), big, doubtful))
    }
    const unheard = ({ on, node }: Subject): boolean =>
      on === 'key' || node === 'agents'
        ? doubtful
        : on === 'node' || nodes.length === 0 || nodes.some((load) => load.node === node && !load.up)
    return {
      view,
      nodes,
      readings,
      missing: (subject) => absent(subject, unheard(subject)),
      reference: (key) =>
        key === null
          ? { previous: null, usual: null }
          : { previous: this.window.previous(key, now), usual: usual.get(key) ?? null },
    }
  }

  private agentsMissing(now: number, agents: number): boolean {
    this.heardSince = agents > 0 ? (this.heardSince ?? now) : undefined
    this.headcounts = [...this.headcounts.filter(({ at }) => now - at < RETURNING_MS), { at: now, agents }]
    if (this.heardSince === undefined || now - this.heardSince < ARRIVING_MS) return true
    return this.headcounts.some((earlier) => agents < earlier.agents * QUORUM)
  }
}
