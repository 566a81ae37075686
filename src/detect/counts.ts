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
  /** Calls that a rule kept from Redis. */
  refused = 0
  /** Reads that got a last known value or a fallback. */
  degraded = 0
  /** Calls that a rule in observe mode would have kept from Redis. */
  wouldRefuse = 0
  bytes = 0

  get accesses(): number {
    return this.reads + this.writes
  }

  get isEmpty(): boolean {
    return this.accesses + this.sent + this.shared + this.degraded + this.wouldRefuse + this.bytes === 0
  }

  /** One access, or a sample that stands for several, that went straight to Redis or was refused. */
  addDirect(write: boolean, refused: boolean, weight: number): void {
    if (write) this.writes += weight
    else this.reads += weight
    if (refused) this.refused += weight
    else if (!write) this.sent += weight
  }

  add(other: Counts, factor = 1): this {
    this.reads += other.reads * factor
    this.writes += other.writes * factor
    this.sent += other.sent * factor
    this.shared += other.shared * factor
    this.cached += other.cached * factor
    this.observed += other.observed * factor
    this.refused += other.refused * factor
    this.degraded += other.degraded * factor
    this.wouldRefuse += other.wouldRefuse * factor
    this.bytes += other.bytes * factor
    return this
  }

  scale(factor: number): this {
    return this.add(this, factor - 1)
  }
}
