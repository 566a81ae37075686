const BUCKET_MS = 5000
const PAGE_BUCKETS = 256
/** Four months of buckets if every one is used, in 24 MB. */
const MAX_PAGES = 8192
const KEYS = 0
const LEADER = 1
const LEAD = 2
const FIELDS = 3

const MIN_KEYS = 100
const MANY_KEYS = 1000
const RISE = 5
const BUCKETS_BEFORE = 60
const MAX_RUN = 12

export interface Bunch {
  at: number
  seconds: number
  keys: number
  /** The index of a template group that holds most of the keys. */
  group: number | undefined
}

export type SavedExpiries = [bucket: number, keys: number, leader: number, lead: number][]

/** Keys by the time they expire, with Boyer and Moore's majority vote for the template of each bucket. */
export class Expiries {
  /** Keys whose time found no room. */
  dropped = 0
  readonly #pages = new Map<number, Int32Array>()

  add(expiresAt: number, group: number): void {
    const bucket = Math.floor(expiresAt / BUCKET_MS)
    const cells = this.#pageFor(bucket)
    if (!cells) {
      this.dropped++
      return
    }
    const at = (bucket & (PAGE_BUCKETS - 1)) * FIELDS
    const lead = cells[at + LEAD] as number
    cells[at + KEYS] = (cells[at + KEYS] as number) + 1
    if (lead === 0) cells[at + LEADER] = group
    cells[at + LEAD] = cells[at + LEADER] === group ? lead + 1 : lead - 1
  }

  /** A bunch is a sharp rise that is over within a minute. Steady traffic with one TTL makes a plateau. */
  bunches(now: number): Bunch[] {
    const rows = this.save()
    const total = rows.reduce((sum, [, keys]) => sum + keys, 0)
    const present = Math.floor(now / BUCKET_MS)
    const found: Bunch[] = []
    let end = present + 2
    for (const [first, firstKeys] of rows) {
      if (first < end || firstKeys < MIN_KEYS / 2) continue
      const span = Math.min(BUCKETS_BEFORE, first - present - 1)
      let before = 0
      for (let back = 1; back <= span; back++) before += this.#cell(first - back, KEYS)
      if (firstKeys < (RISE * before) / span) continue

      let keys = 0
      let peak = first
      for (end = first; this.#cell(end, KEYS) * 4 >= this.#cell(peak, KEYS); end++) {
        keys += this.#cell(end, KEYS)
        if (this.#cell(end, KEYS) > this.#cell(peak, KEYS)) peak = end
      }
      if (end - first > MAX_RUN || keys < Math.max(MIN_KEYS, Math.min(MANY_KEYS, total / 10))) continue
      const clear = 2 * this.#cell(peak, LEAD) > this.#cell(peak, KEYS)
      const seconds = ((end - first) * BUCKET_MS) / 1000
      found.push({
        at: first * BUCKET_MS,
        seconds,
        keys,
        group: clear ? this.#cell(peak, LEADER) : undefined,
      })
    }
    return found.sort((a, b) => b.keys - a.keys)
  }

  /** The buckets in use, earliest first. */
  save(): SavedExpiries {
    const rows: SavedExpiries = []
    for (const [page, cells] of [...this.#pages].sort(([a], [b]) => a - b)) {
      for (let at = 0; at < cells.length; at += FIELDS) {
        const keys = cells[at + KEYS]
        const bucket = page * PAGE_BUCKETS + at / FIELDS
        if (keys) rows.push([bucket, keys, cells[at + LEADER] as number, cells[at + LEAD] as number])
      }
    }
    return rows
  }

  restore(rows: SavedExpiries): void {
    for (const [bucket, ...fields] of rows) {
      this.#pageFor(bucket)?.set(fields, (bucket & (PAGE_BUCKETS - 1)) * FIELDS)
    }
  }

  #cell(bucket: number, field: number): number {
    const cells = this.#pages.get(Math.floor(bucket / PAGE_BUCKETS))
    return cells?.[(bucket & (PAGE_BUCKETS - 1)) * FIELDS + field] ?? 0
  }

  #pageFor(bucket: number): Int32Array | undefined {
    const page = Math.floor(bucket / PAGE_BUCKETS)
    let cells = this.#pages.get(page)
    if (!cells && this.#pages.size < MAX_PAGES) {
      cells = new Int32Array(PAGE_BUCKETS * FIELDS)
      this.#pages.set(page, cells)
    }
    return cells
  }
}
