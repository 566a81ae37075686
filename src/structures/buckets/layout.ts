/**
 * What a split collection looks like in Redis. docs/split.md describes the same for other languages.
 *
 * At any moment one generation of buckets holds the collection. A move fills the next generation in the
 * background and then switches to it in one step, so no reader ever has to combine two.
 */
import { HeatsinkError } from '../../base/errors.ts'
import { type Argument, type Key, printKey, toArgument } from '../../redis/key.ts'
import { SLOT_COUNT, slotOf } from '../../redis/slots.ts'
import { tagForSlot } from '../../redis/tags.ts'
import { MAX_BUCKETS } from '../shared/checks.ts'
import { uniqueId } from '../shared/once.ts'

export const MARKER_START = '{"heatsinkSplit":'
const VERSION = 1

export const KINDS = ['hash', 'set', 'zset'] as const
export type Kind = (typeof KINDS)[number]

export interface Generation {
  id: string
  buckets: number
}

export interface Checkpoint {
  pass: 'copy' | 'verify'
  bucket: number
  cursor: string
  /** Read so far in this pass. */
  members: number
}

export interface Move {
  to: Generation
  /** The splitter that runs the move, and the attempt at which it took over. */
  owner: string
  fence: number
  /** Where to resume. Absent until the buckets of `to` exist. */
  at?: Checkpoint
  /** How long callers wait at a sealed bucket before they call the switch off. */
  patienceMs: number
}

export interface Layout {
  heatsinkSplit: typeof VERSION
  type: Kind
  /** Tells this collection from a later one of the same name. */
  id: string
  /** Whoever finds `creating` or `deleting` finishes that first. */
  phase: 'creating' | 'ready' | 'deleting'
  current: Generation
  /** A bucket sealed at this number or above takes no calls. Raising it voids every seal. */
  attempt: number
  /** Unix milliseconds, or 0 for never. */
  expiresAt: number
  /** Counts changes of `expiresAt`, and those that have reached every bucket. */
  ttlChanges: number
  ttlApplied: number
  /** A leaderboard's cap, which its writers must agree on, since each drops what is below it. */
  cap?: number | undefined
  move?: Move | undefined
  /** Generations that are out of use and not yet deleted. */
  retired: Generation[]
}

export interface BucketKeys {
  data: Argument
  /** A small hash that exists even while the bucket is empty. */
  state: Argument
  /** The members written during a move and not yet copied again. */
  changes: Argument
  /** See `Names.absent`. */
  absent: Argument
}

export function newLayout(type: Kind, buckets: number, phase: Layout['phase'], expiresAt = 0): Layout {
  return {
    heatsinkSplit: VERSION,
    type,
    id: uniqueId(),
    phase,
    current: { id: uniqueId(), buckets },
    attempt: 1,
    expiresAt,
    ttlChanges: 0,
    ttlApplied: 0,
    retired: [],
  }
}

export function parseLayout(key: Key, text: string): Layout {
  let layout: Layout | undefined
  try {
    layout = JSON.parse(text)
  } catch {}
  if (layout?.heatsinkSplit === VERSION && isSound(layout)) return layout
  throw new HeatsinkError(
    'LAYOUT_CONFLICT',
    `The marker of ${printKey(key)} is damaged or was written by a newer Heatsink; upgrade redis-heatsink`,
  )
}

function isSound(layout: Layout): boolean {
  const { type, attempt, expiresAt, ttlChanges, ttlApplied, retired } = layout
  return (
    KINDS.includes(type) &&
    [attempt, expiresAt, ttlChanges, ttlApplied].every(Number.isSafeInteger) &&
    Array.isArray(retired) &&
    generationsOf(layout).every(
      (it) =>
        typeof it?.id === 'string' &&
        Number.isInteger(it.buckets) &&
        it.buckets > 0 &&
        it.buckets <= MAX_BUCKETS,
    )
  )
}

export function generationsOf({ current, move, retired }: Layout): Generation[] {
  return [current, ...(move ? [move.to] : []), ...retired]
}

/** The names of one collection's keys. The tag comes first, so braces in the collection's name do not count. */
export class Names {
  readonly key: Key
  readonly marker: Argument
  /** A second copy of the marker, by which its loss is noticed and its buckets are still found. */
  readonly record: Argument
  /**
   * A key that never exists, which every script that writes declares. While a slot migrates, Redis fails a
   * script midway if it touches a key that it has just emptied. With this key it refuses the script whole.
   */
  readonly absent: Argument
  private readonly slot: number

  constructor(key: Key) {
    this.key = key
    this.slot = slotOf(key)
    this.marker = toArgument(key)
    this.record = toArgument(`heatsink:split:{${tagForSlot(this.slot)}}:${key}:layout`)
    this.absent = `heatsink:split:{${tagForSlot(this.slot)}}:absent`
  }

  /**
   * Buckets lie at even steps round the slots, so each node gets its share whatever the slot map is now or
   * later. The first is in the marker's slot, where a plain key can be renamed to it and back.
   */
  tag(generation: Generation | undefined, index: number): string {
    return tagForSlot(
      (this.slot + Math.floor((index * SLOT_COUNT) / (generation?.buckets ?? 1))) % SLOT_COUNT,
    )
  }

  bucket(generation: Generation, index: number): BucketKeys {
    const start = `heatsink:split:{${this.tag(generation, index)}}`
    const name = `${start}:${this.key}:${generation.id}:${index}`
    return {
      data: toArgument(name),
      state: toArgument(`${name}:state`),
      changes: toArgument(`${name}:changes`),
      absent: `${start}:absent`,
    }
  }

  buckets(generation: Generation): BucketKeys[] {
    return Array.from({ length: generation.buckets }, (_, index) => this.bucket(generation, index))
  }
}
