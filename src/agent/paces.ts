import { Counts } from '../detect/counts.ts'
import type { KeyStats } from '../detect/key-stats.ts'

/** A jump is at least this many accesses between two scans, at this rate, and this many times the key's peak. */
const JUMP_ACCESSES = 8
const JUMP_PER_SECOND = 150
const JUMP_FACTOR = 2
/** A jump is reported at each of this many scans, with more precision each time, and then at every other. */
const LAST_REPORT_SCANS = 8
/** A process is often behind as a storm begins, and then catches up. So later figures leave out its first scans. */
const SETTLED_SCANS = 3
/** With fewer accesses than this since the last report, the detector's longer average is the better figure. */
const PRECISE_ACCESSES = 100
const MAX_PACES = 1024

interface Mark {
  counts: Counts
  at: number
}

interface Pace {
  reported: Mark
  jump: (Mark & { scans: number; settled?: Mark }) | undefined
  /** The highest rate between two scans, since the last report and before it. A key that always bursts does not jump. */
  peak: number
  usual: number
}

/**
 * Times the busy keys of one engine between reports. The detector's own rates span at least 250 ms and up to a
 * quiet second, which would dilute a jump. A jump is timed from the scan that sees it, so its first, partial
 * interval is left out. Nothing here runs on an access.
 */
export class Paces {
  private readonly paces = new Map<KeyStats, Pace>()
  private scannedAt: number

  constructor(now: number) {
    this.scannedAt = now
  }

  /** Returns the keys that should be reported now. */
  scan(keys: Iterable<KeyStats>, now: number): KeyStats[] {
    const seconds = (now - this.scannedAt) / 1000
    const due: KeyStats[] = []
    if (seconds <= 0) return due
    this.scannedAt = now
    for (const [stats, pace] of this.paces) {
      const { jump } = pace
      if (!jump) continue
      if (++jump.scans === SETTLED_SCANS) jump.settled = markOf(stats, now)
      if (jump.scans === 2 * SETTLED_SCANS) Object.assign(jump, jump.settled)
      if (jump.scans > LAST_REPORT_SCANS && jump.scans % 2 === 1) continue
      pace.usual = Math.max(pace.usual, ratesSince(jump, stats, now).accesses)
      due.push(stats)
    }
    for (const stats of keys) {
      const accesses = stats.collected + stats.pending.accesses - stats.scanned
      stats.scanned += accesses
      if (accesses >= JUMP_ACCESSES) this.judge(stats, accesses / seconds, now)
    }
    return due
  }

  /** Per second. */
  rates(stats: KeyStats, now: number): Counts {
    const pace = this.paces.get(stats)
    if (!pace) return stats.meter.rates(now)
    const timed = ratesSince(pace.jump?.scans ? pace.jump : pace.reported, stats, now)
    // A burst that was over before it could be timed shows only in the detector's figure.
    return timed.accesses >= JUMP_PER_SECOND / 2 ? timed : stats.meter.rates(now)
  }

  /** Call after a full report. */
  reported(now: number): void {
    for (const [stats, pace] of this.paces) {
      if (pace.jump && pace.jump.scans < LAST_REPORT_SCANS) continue
      const reported = markOf(stats, now)
      if (reported.counts.accesses - pace.reported.counts.accesses < PRECISE_ACCESSES && !pace.jump) {
        this.paces.delete(stats)
        stats.tally = undefined
      } else
        Object.assign(pace, {
          reported,
          jump: undefined,
          peak: 0,
          usual: Math.max(pace.peak, pace.usual / 2),
        })
    }
  }

  private judge(stats: KeyStats, perSecond: number, now: number): void {
    let pace = this.paces.get(stats)
    if (!pace) {
      if (perSecond < JUMP_PER_SECOND || this.paces.size >= MAX_PACES) return
      stats.tally = new Counts()
      pace = { reported: markOf(stats, now), jump: undefined, peak: 0, usual: 0 }
      this.paces.set(stats, pace)
    }
    pace.peak = Math.max(pace.peak, perSecond)
    if (perSecond > JUMP_FACTOR * pace.usual) pace.jump = { ...markOf(stats, now), scans: 0 }
  }
}

function markOf({ tally, pending }: KeyStats, at: number): Mark {
  return { counts: new Counts().add(tally as Counts).add(pending), at }
}

function ratesSince({ counts, at }: Mark, stats: KeyStats, now: number): Counts {
  return markOf(stats, now)
    .counts.add(counts, -1)
    .scale(now > at ? 1000 / (now - at) : 0)
}
