import { SLOT_COUNT, slotOf } from '../../redis/slots.ts'
import { Expiries } from './expiries.ts'
import { gradeOf } from './grade.ts'
import { Templates } from './templates.ts'
import { TopKeys } from './top-keys.ts'
import type { SizedKey, Thresholds, Usage } from './types.ts'

/** Only a corrupt dump could name more dbs or types. Further ones count in the totals alone. */
const MAX_LABELS = 4096

/** Keys and bytes by some label. */
class Breakdown<Label> {
  readonly #usage = new Map<Label, Usage>()
  readonly #limit: number

  constructor(limit = MAX_LABELS) {
    this.#limit = limit
  }

  add(label: Label, bytes: number, keys = 1): void {
    const usage = this.#usage.get(label)
    if (usage) {
      usage.keys += keys
      usage.bytes += bytes
    } else if (this.#usage.size < this.#limit) this.#usage.set(label, { keys, bytes })
  }

  of(label: Label): Usage {
    return this.#usage.get(label) ?? { keys: 0, bytes: 0 }
  }

  list(): [Label, Usage][] {
    return [...this.#usage].sort(([, a], [, b]) => b.bytes - a.bytes)
  }

  restore(rows: [Label, Usage][]): void {
    for (const [label, { keys, bytes }] of rows) this.add(label, bytes, keys)
  }
}

export interface CensusOptions {
  top: number
  thresholds: Thresholds
  slots: boolean
  groupAs?(key: string): string | undefined
}

export type SavedCensus = ReturnType<Census['save']>

const RANKINGS = ['biggest', 'longest', 'hottest', 'biggestNoTtl'] as const

/** Everything that a scan keeps, live or offline. Its memory does not grow with the number of keys. */
export class Census {
  keys = 0
  bytes = 0
  bigKeys = 0
  hugeKeys = 0
  readonly options: CensusOptions
  readonly biggest: TopKeys
  readonly longest: TopKeys
  readonly hottest: TopKeys
  readonly biggestNoTtl: TopKeys
  readonly templates = new Templates()
  readonly expiries = new Expiries()
  readonly types = new Breakdown<string>()
  readonly dbs = new Breakdown<number>()
  readonly sources = new Breakdown<number>(SLOT_COUNT)
  readonly slots = new Breakdown<number>(SLOT_COUNT)

  constructor(options: CensusOptions) {
    this.options = options
    this.biggest = new TopKeys(options.top, (key) => key.bytes)
    this.longest = new TopKeys(options.top, (key) => key.elements ?? 0)
    this.hottest = new TopKeys(options.top, (key) => key.frequency ?? 0)
    this.biggestNoTtl = new TopKeys(options.top, (key) => key.bytes)
  }

  add(sized: SizedKey, source: number): void {
    const { key, bytes, expiresAt, frequency } = sized
    this.keys++
    this.bytes += bytes
    this.types.add(sized.type, bytes)
    this.dbs.add(sized.db, bytes)
    this.sources.add(source, bytes)
    if (this.options.slots) this.slots.add(slotOf(key), bytes)
    const grade = gradeOf(sized, this.options.thresholds)
    if (grade !== 'fine') this.bigKeys++
    if (grade === 'huge') this.hugeKeys++

    const group = this.templates.groupOf(this.options.groupAs?.(key) ?? key)
    group.keys++
    group.bytes += bytes
    if (expiresAt === undefined) {
      group.noTtlKeys++
      group.noTtlBytes += bytes
      if (bytes > this.biggestNoTtl.floor) this.biggestNoTtl.offer(sized, source)
    } else this.expiries.add(expiresAt, group.index)

    if (bytes > this.biggest.floor) this.biggest.offer(sized, source)
    if (frequency !== undefined && frequency > this.hottest.floor) this.hottest.offer(sized, source)
    this.rankByElements(sized, source)
  }

  rankByElements(sized: SizedKey, source: number): void {
    if (sized.elements && sized.elements > this.longest.floor && sized.type !== 'string') {
      this.longest.offer(sized, source)
    }
  }

  save() {
    return {
      bigKeys: this.bigKeys,
      hugeKeys: this.hugeKeys,
      rankings: RANKINGS.map((name) => this[name].list()),
      templates: this.templates.groups,
      expiries: this.expiries.save(),
      types: this.types.list(),
      dbs: this.dbs.list(),
      sources: this.sources.list(),
      slots: this.slots.list(),
    }
  }

  restore(saved: SavedCensus): void {
    this.bigKeys = saved.bigKeys
    this.hugeKeys = saved.hugeKeys
    for (const [index, name] of RANKINGS.entries()) {
      for (const key of saved.rankings[index] ?? []) this[name].offer(key, key.source)
    }
    this.templates.restore(saved.templates)
    this.expiries.restore(saved.expiries)
    this.types.restore(saved.types)
    for (const name of ['dbs', 'sources', 'slots'] as const) this[name].restore(saved[name])
    for (const [, { keys, bytes }] of saved.sources) {
      this.keys += keys
      this.bytes += bytes
    }
  }
}
