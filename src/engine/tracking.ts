import type { Key } from '../redis/key.ts'
import type { Link } from './link.ts'
import { NodeTracker, TICK_MS, type TrackerState } from './node-tracker.ts'
import type { Warnings } from './warnings.ts'

/** `idle` until something is cached. Otherwise the worst state among the nodes that hold cached keys. */
export type TrackingState = 'idle' | TrackerState

export interface TrackingStatus {
  state: TrackingState
  nodes: { node: string; state: TrackerState }[]
}

export interface TrackingHost {
  invalidated(key: Key | null): void
  trackingChanged(node: string, state: TrackerState): void
}

const WORST_FIRST: TrackerState[] = ['denied', 'lost', 'connecting', 'active']
const IDLE_TICKS = 60_000 / TICK_MS

/** Server-side tracking on every node that holds a cached key. Its connections open on demand. */
export class Tracking {
  invalidations = 0
  private readonly trackers = new Map<string, NodeTracker>()
  private readonly link: Link
  private readonly host: TrackingHost
  private readonly warnings: Warnings
  private idleTicks = 0

  constructor(link: Link, host: TrackingHost, warnings: Warnings) {
    this.link = link
    this.host = host
    this.warnings = warnings
  }

  trackerFor(key: Key): NodeTracker {
    const node = this.link.nodeOf(key)
    this.idleTicks = 0
    let tracker = this.trackers.get(node)
    if (!tracker) {
      tracker = new NodeTracker(this.link, node, {
        invalidated: (changed) => {
          this.invalidations++
          this.host.invalidated(changed)
        },
        changed: (from, to) => this.changed(node, from, to),
      })
      this.trackers.set(node, tracker)
    }
    return tracker
  }

  tick(inUse: boolean): void {
    this.idleTicks = inUse ? 0 : this.idleTicks + 1
    if (this.idleTicks > IDLE_TICKS) this.close()
    for (const tracker of this.trackers.values()) tracker.tick()
  }

  status(): TrackingStatus {
    const nodes = [...this.trackers].map(([node, { state }]) => ({ node, state }))
    return { state: WORST_FIRST.find((state) => nodes.some((node) => node.state === state)) ?? 'idle', nodes }
  }

  /** Closes one node's connections, or all. The next fill opens new ones. */
  close(node?: string): void {
    for (const [address, tracker] of this.trackers) {
      if (node !== undefined && node !== address) continue
      tracker.close()
      this.trackers.delete(address)
    }
    this.withdrawWarnings()
  }

  private changed(node: string, from: TrackerState, to: TrackerState): void {
    // What was cached before may have missed an invalidation, or was never watched.
    if (from === 'active' || (to === 'active' && from !== 'connecting')) this.host.invalidated(null)
    if (to === 'denied') this.warnings.once('tracking-denied')
    if (to === 'lost') this.warnings.once('tracking-lost')
    this.withdrawWarnings()
    this.host.trackingChanged(node, to)
  }

  private withdrawWarnings(): void {
    const states = [...this.trackers.values()].map(({ state }) => state)
    if (!states.includes('denied')) this.warnings.withdraw('tracking-denied')
    if (!states.includes('lost')) this.warnings.withdraw('tracking-lost')
  }
}
