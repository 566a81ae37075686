import type { Duration } from '../../policy/units.ts'
import type { Argument } from '../../redis/key.ts'
import { checkDuration, checkInteger, checkOptions, checkText, invalid } from '../shared/checks.ts'
import type { Collection, Position } from './collection.ts'

const PAGE_SIZE = 500
const MAX_PAGE_SIZE = 5000

/** A field, value or member. A number is stored as its decimal text. */
export type Item = string | number | bigint | Buffer

export interface PageOptions {
  /** The `cursor` of the page before. Leave it out for the first. */
  cursor?: string | null
  /** Roughly how many to return. The default is 500. */
  count?: number
}

export interface Page<T> {
  /** May be empty although more follow. */
  items: T[]
  /** Null after the last page. */
  cursor: string | null
}

export function checkItem(item: unknown, what: string): Argument {
  if (Buffer.isBuffer(item)) return item
  if (typeof item === 'bigint') return String(item)
  if (typeof item !== 'number') return checkText(item, what)
  if (!Number.isFinite(item)) throw invalid(`${what} must not be NaN or infinite`)
  return String(Number.isInteger(item) ? checkInteger(item, what) : item)
}

/** Takes `(a, b)` and `([a, b])` alike. */
export function checkItems(items: readonly (Item | readonly Item[])[], what: string): Argument[] {
  return items.flat().map((item) => checkItem(item, what))
}

/** What a hash and a set have in common. `T` is what iteration gives. */
export abstract class CollectionHandle<T> {
  protected readonly collection: Collection

  /** @internal */
  constructor(collection: Collection) {
    this.collection = collection
  }

  /** The sum over all buckets, which are not counted at one instant. */
  size(): Promise<number> {
    return this.collection.size()
  }

  /** The number of buckets, or null for a plain or missing key. */
  buckets(): Promise<number | null> {
    return this.collection.buckets()
  }

  /** Milliseconds to live, or null if it never expires or does not exist. */
  ttl(): Promise<number | null> {
    return this.collection.ttl()
  }

  /** False if there is nothing to expire. */
  async expire(ttl: Duration): Promise<boolean> {
    const ms = checkDuration(ttl, 'The time to live')
    return this.collection.expire((now) => now + ms)
  }

  async persist(): Promise<void> {
    await this.collection.expire(() => 0)
  }

  /** Deletes everything, buckets included, without blocking Redis. */
  clear(): Promise<void> {
    return this.collection.clear()
  }

  /** As with SCAN, whatever is there throughout is given at least once, and may be given twice. */
  async page(options?: PageOptions): Promise<Page<T>> {
    const { cursor, count = PAGE_SIZE } = checkOptions(options, ['cursor', 'count'], 'page()')
    checkInteger(count, 'The option "count"', 1, MAX_PAGE_SIZE)
    const from = cursor === undefined || cursor === null ? undefined : parseCursor(cursor)
    const { items, next } = await this.collection.page(from, count)
    return { items: this.decode(items), cursor: next ? printCursor(next) : null }
  }

  [Symbol.asyncIterator](): AsyncGenerator<T> {
    return this.iterate()
  }

  protected async *iterate(options?: Pick<PageOptions, 'count'>): AsyncGenerator<T> {
    const { count } = checkOptions(options, ['count'], 'Iteration')
    let cursor: string | null = null
    do {
      const page: Page<T> = await this.page({ cursor, count })
      yield* page.items
      cursor = page.cursor
    } while (cursor)
  }

  protected abstract decode(items: Buffer[]): T[]
}

const printCursor = ({ generation, bucket, node, cursor }: Position): string =>
  [generation, bucket, node, cursor].join('.')

function parseCursor(text: unknown): Position {
  const match = typeof text === 'string' && /^([\w-]*)\.(\d{1,4})\.(\d+)\.(\d{1,20})$/.exec(text)
  if (!match) throw invalid('The option "cursor" must be the cursor that the page before gave')
  const [, generation = '', bucket, node, cursor = ''] = match
  return { generation, bucket: Number(bucket), node: Number(node), cursor }
}
