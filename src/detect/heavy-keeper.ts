import type { Random } from '../base/random.ts'

const ROWS = 2
const DECAY_BASE = 1.08
/** Past this count the chance of decay is below one in a billion. */
const DECAY_CHANCE = Float64Array.from({ length: 272 }, (_, count) => DECAY_BASE ** -count)

/**
 * HeavyKeeper (Gong et al., USENIX ATC 2018) finds frequent keys in fixed memory. Each cell holds a
 * fingerprint and a count. A different key that lands on a cell decrements it with probability
 * 1.08^-count, so rare keys wear each other away while a frequent one keeps its cell. Short of a 32-bit
 * fingerprint collision, an estimate is never above the true count.
 */
export class HeavyKeeper {
  private readonly fingerprints: Int32Array
  private readonly counts: Uint32Array
  private readonly width: number
  private readonly random: Random
  private readonly seed: number

  /** `width` is a power of two. */
  constructor(width: number, random: Random) {
    this.width = width
    this.random = random
    this.seed = (random() * 2 ** 32) | 0
    this.fingerprints = new Int32Array(ROWS * width)
    this.counts = new Uint32Array(ROWS * width)
  }

  /** Counts one occurrence and returns the key's estimate. */
  add(key: string): number {
    const { fingerprints, counts, width } = this
    let fingerprint = this.seed
    for (let i = 0; i < key.length; i++) {
      fingerprint = Math.imul(fingerprint ^ key.charCodeAt(i), 0x5bd1e995)
      fingerprint ^= fingerprint >>> 15
    }
    let estimate = 0
    let mixed = fingerprint
    for (let row = 0; row < ROWS; row++) {
      mixed = Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b)
      const cell = row * width + ((mixed >>> 12) & (width - 1))
      let count = counts[cell] as number
      if (count > 0 && fingerprints[cell] !== fingerprint) {
        if (this.random() >= (DECAY_CHANCE[count] ?? 0)) continue
        counts[cell] = --count
        if (count > 0) continue
      }
      fingerprints[cell] = fingerprint
      counts[cell] = count + 1
      estimate = Math.max(estimate, count + 1)
    }
    return estimate
  }

  /** Halves every count, so that keys that were frequent long ago give way. */
  age(): void {
    const { counts } = this
    for (let cell = 0; cell < counts.length; cell++) counts[cell] = (counts[cell] as number) >>> 1
  }
}
