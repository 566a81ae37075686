import type { Key } from '../redis/key.ts'
import { Counts } from './counts.ts'
import type { Group } from './groups.ts'
import { TopMembers } from './members.ts'
import { Meter, MIN_SPAN_MS } from './meter.ts'

export type HotReason = 'rate' | 'share' | 'bandwidth' | 'pinned' | 'warm' | 'fleet'

/** A smaller reply replaces the largest one after this long, so that a key that shrank stops being big. */
const SIZE_MEMORY_MS = 10_000
const SMOOTHING = 0.2

/** One key that is followed by name. Its accesses are counted exactly; sizes and latency are sampled. */
export class KeyStats {
  readonly key: Key
  /** Counted since the detector last collected. This is all that an access touches. */
  readonly pending: Counts = new Counts()
  /** The accesses that have been collected, and the total that an agent last saw. */
  collected = 0
  scanned = 0
  /** Also gets what is collected, while an agent times the key. */
  tally: Counts | undefined = undefined
  readonly meter: Meter
  template: Group
  node: Group
  /** Why the key is hot, or `undefined` when it is not. */
  hot: HotReason | undefined = undefined
  /** When it last held at least half of a threshold. */
  warmAt: number
  usedAt: number
  big = false
  readBytes: number | undefined = undefined
  writeBytes: number | undefined = undefined
  latencyMs: number | undefined = undefined
  largestBytes = 0
  elements = 0
  members: TopMembers | undefined = undefined
  /** The HTTP routes that ask for it while it is hot. */
  routes: TopMembers | undefined = undefined
  /** Its place in the key table. */
  position = 0
  private bytesAt = 0
  private elementsAt = 0
  private burst = 0
  private burstAt = Number.NEGATIVE_INFINITY

  constructor(key: Key, template: Group, node: Group, now: number) {
    this.key = key
    this.template = template
    this.node = node
    this.meter = new Meter(now)
    this.warmAt = now
    this.usedAt = now
  }

  /**
   * Counts the pending accesses into a short span, and returns the rate over it. The meter's window can be
   * most of a quiet second, which would dilute a jump. Call before they are collected.
   */
  burstPerSecond(now: number): number {
    if (now - this.burstAt <= MIN_SPAN_MS) {
      this.burst += this.pending.accesses
    } else {
      this.burst = 0
      this.burstAt = now
    }
    return (this.burst * 1000) / MIN_SPAN_MS
  }

  countRoute(route: string): void {
    this.routes ??= new TopMembers()
    this.routes.add(route)
  }

  measured(write: boolean, bytes: number, elements: number, latencyMs: number, now: number): void {
    const { pending, meter } = this
    // Accesses counted before any size was known get theirs now.
    if (write) {
      if (this.writeBytes === undefined) pending.bytes += bytes * (pending.writes + meter.window.writes)
      this.writeBytes = smooth(this.writeBytes, bytes)
    } else {
      if (this.readBytes === undefined) pending.bytes += bytes * (pending.sent + meter.window.sent)
      this.readBytes = smooth(this.readBytes, bytes)
    }
    this.latencyMs = smooth(this.latencyMs, latencyMs)
    if (bytes >= this.largestBytes || now - this.bytesAt > SIZE_MEMORY_MS) {
      this.largestBytes = bytes
      this.bytesAt = now
    }
    if (elements >= this.elements || now - this.elementsAt > SIZE_MEMORY_MS) {
      this.elements = elements
      this.elementsAt = now
    }
  }
}

function smooth(average: number | undefined, value: number): number {
  return average === undefined ? value : average + (value - average) * SMOOTHING
}
