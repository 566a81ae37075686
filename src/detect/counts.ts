/** Traffic on a key, a template, a node or a whole client. A command counts once for each key that it names. */
export class Counts {
  /** Every read that the application made, however it was answered. */
  reads = 0
  writes = 0
  /** Reads that reached Redis, Heatsink's own refills included. */
  sent = 0
  /** Reads answered by a command that another read also needed. */
  shared = 0
  /** Reads answered from memory. */
  cached = 0
  /** Reads that a rule in observe mode would have answered from memory. */
  observed = 0
  bytes = 0

  get accesses(): number {
    return this.reads + this.writes
  }

  /** One access, or a sample that stands for several, that went straight to Redis. */
  addDirect(write: boolean, weight: number): void {
    if (write) {
      this.writes += weight
    } else {
      this.reads += weight
      this.sent += weight
    }
  }

  add(other: Counts, factor = 1): this {
    this.reads += other.reads * factor
    this.writes += other.writes * factor
    this.sent += other.sent * factor
    this.shared += other.shared * factor
    this.cached += other.cached * factor
    this.observed += other.observed * factor
    this.bytes += other.bytes * factor
    return this
  }

  scale(factor: number): this {
    return this.add(this, factor - 1)
  }
}
