interface Bucket {
  from: number
  samples: number
  sums: Map<string, number>
}

const BUCKET_MS = 10_000
const BUCKETS = 6
/** The newest two are left out, so that a rise that takes some seconds is not compared with itself. */
const LAG = 2
const LEAST_BUCKETS = 2
const FORGET_MS = 600_000

/** Each key's rate over the previous minute. A key that agents did not list counts as zero for that second. */
export class RateWindow {
  private buckets: Bucket[] = []

  /** Only for seconds in which the agents were all heard. */
  record(now: number, rates: Iterable<[key: string, perSec: number]>): void {
    let bucket = this.buckets.at(-1)
    if (!bucket || now - bucket.from >= BUCKET_MS) {
      bucket = { from: now, samples: 0, sums: new Map() }
      this.buckets = [...this.buckets.filter(({ from }) => now - from < FORGET_MS), bucket].slice(
        -BUCKETS - LAG,
      )
    }
    bucket.samples++
    for (const [key, perSec] of rates) bucket.sums.set(key, (bucket.sums.get(key) ?? 0) + perSec)
  }

  /** Null until there is a window to speak of. */
  previous(key: string, now: number): number | null {
    let [count, samples, sum] = [0, 0, 0]
    for (const bucket of this.buckets.slice(0, -LAG)) {
      if (now - bucket.from >= FORGET_MS) continue
      count++
      samples += bucket.samples
      sum += bucket.sums.get(key) ?? 0
    }
    return count < LEAST_BUCKETS ? null : sum / samples
  }
}
