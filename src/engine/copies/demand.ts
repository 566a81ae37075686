import type { Settings } from '../../policy/schema.ts'
import type { Key } from '../../redis/key.ts'
import { DEMAND } from './scripts.ts'
import type { Site } from './site.ts'

/** Twice a second, so that every process is in every second's sum. */
const REPORT_MS = 450

/** `load` is in units of what one copy can safely serve. One place is spare. */
export function placesFor(load: number): number {
  return Math.max(Math.ceil(load), 1) + 1
}

/** The number of places for `copies: auto`, which processes agree on through a key in Redis. */
export class Demand {
  /** Undefined until Redis has answered, and while it fails to. */
  private agreed: number | undefined
  private latest = placesFor(0)
  private reads = 0
  private bytes = 0
  private since: number
  private reporting = false
  /** What this process has added to the sum of the server's latest second. */
  private added = { second: 0, reads: 0, bytes: 0 }

  constructor(now: number) {
    this.since = now
  }

  /** `advised` is the server's count, which stands in for the agreed one. */
  places(advised: number | undefined): number {
    return this.agreed ?? advised ?? this.latest
  }

  /** Reads that memory did not absorb. */
  count(reads: number, bytesEach: number): void {
    this.reads += reads
    this.bytes += reads * bytesEach
  }

  isDue(now: number): boolean {
    return !this.reporting && now - this.since >= REPORT_MS
  }

  async report(site: Site, name: Key, safe: Settings['perCopy'], now: number): Promise<void> {
    const seconds = (now - this.since) / 1000
    const reads = this.reads / seconds / safe.readsPerSecond
    const bytes = this.bytes / seconds / safe.bytesPerSecond
    this.reads = this.bytes = 0
    this.since = now
    this.reporting = true
    try {
      const args = [this.added.second, reads, bytes, this.added.reads, this.added.bytes]
      const [second, places] = (await site.run(DEMAND, name, args.map(String))) as unknown[]
      this.added = { second: Number(second), reads, bytes }
      this.agreed = this.latest = Number(places)
    } catch (error) {
      this.agreed = undefined
      throw error
    } finally {
      this.reporting = false
    }
  }
}
