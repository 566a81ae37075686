import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Duration } from '../../policy/units.ts'
import type { Backend } from '../shared/backend.ts'
import { Batcher } from '../shared/batcher.ts'
import { checkInteger, checkOptions, checkText, invalid } from '../shared/checks.ts'
import { chooseTags, taggedKey } from '../shared/placement.ts'
import { hasCode } from '../shared/script-errors.ts'
import { DELETE, PUSH, READ } from './scripts.ts'

export const MAX_KEEP = 1_000_000
const MAX_LIMIT = 1000
const MAX_ITEM_BYTES = 65_536
/** Each further attempt means that other processes pushed whole pages during one round trip. */
const MAX_ATTEMPTS = 16
const NEWEST = Number.MAX_SAFE_INTEGER

export interface ListOptions {
  /** How many of the latest items stay. */
  keep: number
  /** The whole list expires this long after its first push. */
  ttl?: Duration
}

export interface ListPage {
  /** Newest first. */
  items: string[]
  /** Pass it as `before` for the page after this one. `null` at the end. */
  next: number | null
}

/** Stored data depends on these two. */
const pageSizeFor = (keep: number): number => Math.min(500, Math.max(64, keep))
const ringFor = (keep: number): number => Math.ceil(keep / pageSizeFor(keep)) + 1

/** The latest items of a feed or a log, stored in small pages so that no key grows big. */
export class LatestList {
  readonly #backend: Backend
  readonly #name: string
  readonly #base: string
  readonly #keep: number
  readonly #size: number
  readonly #ttl: string
  readonly #pushes: Batcher<string, void>
  /** How many items had ever been pushed when Redis last said. */
  #count = 0
  /** A write may need a second attempt, so the next call waits for it to keep the order. */
  #written: Promise<void> = Promise.resolve()

  /** @internal Use `sink.list`. */
  constructor(backend: Backend, name: string, keep: number, ttlMs: number | undefined) {
    this.#backend = backend
    this.#name = name
    this.#base = taggedKey(backend.link, chooseTags(backend.link, name, 1)[0] as string, `list:${name}:`)
    this.#keep = keep
    this.#size = pageSizeFor(keep)
    this.#ttl = String(ttlMs ?? '')
    this.#pushes = new Batcher(backend, this.#size, (items) =>
      this.#write(() => this.#send(items)).then(() => []),
    )
  }

  /** Adds items, the last one as the newest, and resolves once they are stored. */
  async push(...items: string[]): Promise<void> {
    for (const item of items) {
      if (checkText(item, 'An item').length * 3 > MAX_ITEM_BYTES && Buffer.byteLength(item) > MAX_ITEM_BYTES)
        throw invalid(`An item must be at most ${MAX_ITEM_BYTES} bytes; store it in a key, and push its id`)
    }
    const stored = items.map((item) => this.#pushes.add(item))
    await (stored.length === 1 ? stored[0] : Promise.all(stored))
  }

  /** The newest `limit` items, 100 by default. Pushes between two pages neither repeat nor skip an item. */
  async page(options?: { limit?: number; before?: number | undefined }): Promise<ListPage> {
    const { limit = 100, before = NEWEST } = checkOptions(options, ['limit', 'before'], 'page()')
    checkInteger(limit, 'The option "limit"', 1, MAX_LIMIT)
    const { count, first, items } = await this.#read(checkInteger(before, 'The option "before"', 0), limit)
    return {
      items: items.map(String).reverse(),
      next: first > Math.max(0, count - this.#keep) ? first : null,
    }
  }

  /** Every item, newest first, fetched a page at a time. */
  async *items(): AsyncGenerator<string, void> {
    for (let before: number | null = NEWEST; before !== null; ) {
      const { items, next } = await this.page({ limit: this.#size, before })
      yield* items
      before = next
    }
  }

  async size(): Promise<number> {
    return Math.min(this.#keep, (await this.#read(0, 0)).count)
  }

  /** Also clears a list that has lost keys or has another `keep`. */
  delete(): Promise<void> {
    return this.#backend.accept(() => {
      this.#pushes.flush()
      return this.#write(async () => {
        for (let keep = this.#keep; keep > 0; ) {
          const pages = Array.from({ length: ringFor(keep) }, (_, page) => this.#base + page)
          keep = Number(await this.#backend.evalOnce(DELETE, [`${this.#base}head`, ...pages], [String(keep)]))
        }
      })
    })
  }

  #write(task: () => Promise<void>): Promise<void> {
    const done = this.#written.then(task)
    this.#written = done.catch(noop)
    return done
  }

  async #send(items: string[]): Promise<void> {
    await this.#attempt(async (slack) => {
      const { keys, args } = this.#declare(this.#count, this.#count + items.length + slack)
      const reply = await this.#backend.evalOnce(PUSH, keys, [...args, this.#ttl, ...items])
      const [count, pushed] = (reply as unknown[]).map(Number) as [number, number]
      this.#count = count
      return pushed === 1 || undefined
    })
  }

  #read(before: number, limit: number): Promise<{ count: number; first: number; items: Buffer[] }> {
    return this.#backend.accept(async () => {
      this.#pushes.flush()
      await this.#written
      return this.#attempt(async (slack) => {
        const stop = before === NEWEST ? this.#count : Math.min(before, this.#count)
        const { keys, args } = this.#declare(Math.max(0, stop - limit), stop + slack)
        const reply = await this.#backend.eval(READ, keys, [...args, String(before), String(limit)], true)
        const [count, first, items] = reply as [unknown, unknown, Buffer[]?]
        this.#count = Number(count)
        return items && { count: this.#count, first: Number(first), items }
      })
    })
  }

  /** The keys and leading arguments of a script that may touch the items numbered `first` to `last`. */
  #declare(first: number, last: number): { keys: string[]; args: string[] } {
    const ring = ringFor(this.#keep)
    const from = Math.floor(first / this.#size)
    const length = Math.min(ring, Math.floor(last / this.#size) - from + 1)
    const pages = Array.from({ length }, (_, page) => this.#base + ((from + page) % ring))
    return {
      keys: [`${this.#base}head`, `${this.#base}0`, ...pages],
      args: [this.#keep, this.#size, ring, from].map(String),
    }
  }

  /** Repeats `task` until it has a result, allowing each time for more pushes by other processes. */
  async #attempt<T>(task: (slack: number) => Promise<T | undefined>): Promise<T> {
    const label = `The list ${JSON.stringify(this.#name)}`
    try {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const result = await task(this.#size * 2 ** attempt)
        if (result !== undefined) return result
      }
    } catch (error) {
      if (!hasCode(error, 'BUCKET_LOST', 'LAYOUT_CONFLICT')) throw error
      const lost =
        ' to eviction or deletion. Call delete(), and keep Redis from evicting it (maxmemory-policy)'
      throw new HeatsinkError(
        error.code,
        `${label} ${error.message}${error.code === 'BUCKET_LOST' ? lost : ''}`,
      )
    }
    throw new HeatsinkError('BUSY', `${label} keeps changing under this call; try again`)
  }
}
