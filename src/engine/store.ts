import type { Settings } from '../policy/schema.ts'
import { bytesOf, itemsOf } from '../redis/size.ts'
import type { HotKey } from './hot-key.ts'
import type { Read } from './read.ts'
import { copier } from './replies.ts'

/** The part of `maxStale` after which a reply that is still in demand is read again. */
const REFRESH_AT = 0.7
const ENTRY_OVERHEAD_BYTES = 200
const ITEM_OVERHEAD_BYTES = 32
const VICTIMS_CONSIDERED = 16

/**
 * The replies held in memory, bounded by bytes and entries. A hit touches nothing here. When it is full, an
 * entry gives way only to one in at least twice the demand, so that a working set that does not fit keeps
 * part of itself cached instead of refilling all of it for ever.
 */
export class Store {
  bytes = 0
  private readonly stored = new Set<Read>()
  private limits: Settings['cache']

  constructor(limits: Settings['cache']) {
    this.limits = limits
  }

  get entries(): number {
    return this.stored.size
  }

  /** Other limits need an empty store. */
  resize(limits: Settings['cache']): void {
    this.limits = limits
  }

  /** Worth asking before a fill: false when a reply of the size last seen would be turned away. */
  mayHold(read: Read): boolean {
    return read.bytes + ENTRY_OVERHEAD_BYTES <= this.limits.maxBytes
  }

  /** Stores the reply to a read sent at `sentAt`, of a key that lives until `expiresAt`. False if it is full. */
  put(read: Read, raw: unknown, sentAt: number, expiresAt: number, now: number): boolean {
    this.delete(read)
    read.bytes = bytesOf(raw)
    const bytes = read.bytes + ENTRY_OVERHEAD_BYTES + itemsOf(raw) * ITEM_OVERHEAD_BYTES
    if (!this.makeRoom(read, bytes, now)) return false
    const { key, maxStale } = read.owner
    read.value = copier(read.form, raw, key)
    read.promise = read.immutable ? Promise.resolve(read.value()) : undefined
    read.validUntil = Math.min(sentAt + maxStale, expiresAt)
    read.freshUntil = Math.min(sentAt + maxStale * REFRESH_AT, expiresAt)
    read.storedBytes = bytes
    this.bytes += bytes
    this.stored.add(read)
    return true
  }

  /** The key may have changed: drops its replies, and dooms a fill that is under way. */
  evict(hot: HotKey): void {
    hot.version++
    if (!hot.holds) return
    hot.holds = false
    for (const read of hot.reads.values()) {
      read.observedUntil = 0
      this.delete(read)
    }
  }

  dropExpired(now: number): void {
    for (const read of this.stored) if (now >= read.validUntil) this.delete(read)
  }

  private delete(read: Read): void {
    if (!this.stored.delete(read)) return
    this.bytes -= read.storedBytes
    read.validUntil = read.freshUntil = 0
    read.value = read.promise = undefined
  }

  private makeRoom(read: Read, bytes: number, now: number): boolean {
    const { maxBytes, maxEntries } = this.limits
    if (bytes > maxBytes) return false
    const fits = (): boolean => this.bytes + bytes <= maxBytes && this.stored.size < maxEntries
    let spared = 0
    for (const victim of this.stored) {
      if (fits() || spared >= VICTIMS_CONSIDERED) break
      if (
        now >= victim.validUntil ||
        (!victim.warm && (read.warm || 2 * demandFor(victim, now) < demandFor(read, now)))
      ) {
        this.delete(victim)
      } else {
        // To the back, so that the next search sees other entries.
        this.stored.delete(victim)
        this.stored.add(victim)
        spared++
      }
    }
    return fits()
  }
}

function demandFor({ owner }: Read, now: number): number {
  return owner.stats.meter.accessesPerSecond(now) / owner.reads.size
}
