import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Backend } from '../shared/backend.ts'
import { Batcher, type Outcome } from '../shared/batcher.ts'
import { checkId, checkInteger, checkOptions, invalid } from '../shared/checks.ts'
import { groupBy, sumOf } from '../shared/groups.ts'
import { type Layout, StoredLayout } from '../shared/layout.ts'
import { uniqueId } from '../shared/once.ts'
import { hasCode } from '../shared/script-errors.ts'
import { spread, surveySettled } from './rebalance.ts'
import { ADD, RELEASE } from './scripts.ts'
import { MAX_ORDERS, type Order, remainingOf, Shelves, type Verdict } from './shelves.ts'
import { Shortages } from './shortages.ts'

/** A survey reads a pair of totals for every two buckets. */
export const MAX_STOCK_BUCKETS = 256

export interface StockOptions {
  /** From 1 to 256. By default what is stored, or four for each primary. */
  buckets?: number
}

export interface StockTotals {
  added: number
  /** Held by orders that have not been released. */
  sold: number
  remaining: number
}

export interface LedgerEntry {
  /** `added` is a delivery. An order is `taken`, and later perhaps `released`. */
  state: 'added' | 'taken' | 'released'
  id: string
  units: number
}

/** Units for sale, spread over buckets. Each order has one home bucket, which alone decides and records it. */
export class Stock {
  readonly #backend: Backend
  readonly #layout: StoredLayout
  readonly #takes: Batcher<Order, boolean>
  #shortages: Shortages | undefined

  /** @internal Use `sink.stock`. */
  constructor(backend: Backend, name: string, buckets: number | undefined) {
    const defaultBuckets = (primaries: number) => Math.min(MAX_STOCK_BUCKETS, 4 * primaries)
    this.#backend = backend
    this.#layout = new StoredLayout(backend, { type: 'stock', name, buckets, defaultBuckets })
    this.#takes = new Batcher(backend, MAX_ORDERS, (orders) => this.#takeAll(orders))
  }

  /** Puts units on sale. With an `id`, such as a delivery's, they are added once however often this is called. */
  add(units: number, options?: { id?: string | number }): Promise<void> {
    return this.#backend.accept(async () => {
      checkInteger(units, 'The units to add', 0)
      const { id = uniqueId() } = checkOptions(options, ['id'], 'add()')
      const delivery = checkId(id, 'The id of a delivery')
      await this.#layout.write(async (layout) => {
        const { shelves } = this.#open(layout)
        if ((await shelves.supply(ADD, 'a', delivery, String(units))) !== units)
          throw invalid(
            'This id was already added with a different number of units; give each delivery its own id',
          )
        // The units are on sale by now, and takes fetch them from wherever they lie.
        if (units >= shelves.count) await spread(shelves).catch(noop)
      })
    })
  }

  /** Whether the order holds its units. Calling again for the same order, from anywhere, takes nothing more. */
  take(orderId: string | number, units = 1): Promise<boolean> {
    try {
      return this.#takes.add({
        id: checkOrderId(orderId),
        units: checkInteger(units, 'The units to take', 1),
      })
    } catch (error) {
      return Promise.reject(error)
    }
  }

  /** Puts an order's units back on sale and gives their number, or 0 if it holds none. Its id cannot win again. */
  async release(orderId: string | number): Promise<number> {
    const id = checkOrderId(orderId)
    return (await this.#read((shelves) => shelves.supply(RELEASE, 'o', id, uniqueId()))) ?? 0
  }

  async remaining(): Promise<number> {
    return (await this.totals()).remaining
  }

  async totals(): Promise<StockTotals> {
    const survey = (await this.#read(surveySettled)) ?? []
    return {
      added: sumOf(survey, ({ added }) => added),
      sold: sumOf(survey, ({ taken, released }) => taken - released),
      remaining: remainingOf(survey),
    }
  }

  /** One order's entry in the ledger, or `null` if it never won. */
  async order(orderId: string | number): Promise<LedgerEntry | null> {
    const id = checkOrderId(orderId)
    const value = await this.#read((shelves) => shelves.entryOf(id))
    return value === undefined ? null : ledgerEntry(`o:${id}`, value)
  }

  /** Every delivery and every order that won, once each and in no order, read a page at a time. */
  async *ledger(): AsyncGenerator<LedgerEntry, void> {
    const opened = await this.#read((shelves) => surveySettled(shelves).then(() => shelves))
    for (let bucket = 0; opened && bucket < opened.count; bucket++) {
      // HSCAN may repeat a field.
      const seen = new Set<string>()
      let cursor = '0'
      do {
        const page = await this.#read(async (shelves) =>
          shelves.layout.id === opened.layout.id ? shelves.scan(bucket, cursor) : undefined,
        )
        if (!page)
          throw new HeatsinkError('BUSY', 'The stock was deleted while its ledger was read; read it again')
        const [next, entries] = page
        cursor = next
        for (let at = 0; at < entries.length; at += 2) {
          const field = entries[at] as string
          if (!seen.has(field)) yield ledgerEntry(field, entries[at + 1] as string)
          seen.add(field)
        }
      } while (cursor !== '0')
    }
  }

  /** Removes the stock and its ledger. */
  delete(): Promise<void> {
    return this.#backend.accept(() => {
      this.#takes.flush()
      return this.#layout.delete()
    })
  }

  #read<T>(task: (shelves: Shelves) => Promise<T>): Promise<T | undefined> {
    return this.#backend.accept(() => {
      this.#takes.flush()
      return this.#layout.read((layout) => task(this.#open(layout).shelves))
    })
  }

  /** One command for each bucket. Each is answered by itself, so a slow node holds up only its own orders. */
  async #takeAll(orders: Order[]): Promise<Outcome<boolean>[]> {
    const outcomes = await this.#layout.read(async (layout) => {
      const { shelves } = this.#open(layout)
      const answers = new Array<Outcome<boolean>>(orders.length)
      for (const [bucket, places] of groupBy(orders.keys(), (at) =>
        shelves.homeOf((orders[at] as Order).id),
      )) {
        const group = places.map((at) => orders[at] as Order)
        const answered = this.#backend.finish(() => this.#takeAt(shelves, bucket, group))
        for (const [index, at] of places.entries())
          answers[at] = answered.then((all) => all[index] as boolean)
      }
      return answers
    })
    return outcomes ?? orders.map(() => false)
  }

  async #takeAt(shelves: Shelves, bucket: number, orders: Order[]): Promise<(boolean | Promise<boolean>)[]> {
    const verdicts = await shelves.take(bucket, orders).catch((error) => {
      // The long way finds out whether the stock was deleted or has lost the bucket.
      if (!hasCode(error, 'BUCKET_LOST')) throw error
    })
    return orders.map((order, at) => {
      const verdict = verdicts?.[at] ?? 's'
      if (verdict !== 's') return answerTo(verdict)
      return this.#backend
        .finish(() => this.#layout.read((layout) => this.#open(layout).settle(order)))
        .then(answerTo)
    })
  }

  #open(layout: Layout): Shortages {
    if (this.#shortages?.shelves.layout.id !== layout.id)
      this.#shortages = new Shortages(new Shelves(this.#backend, layout), this.#backend.engine.random)
    return this.#shortages
  }
}

function checkOrderId(id: unknown): string {
  return checkId(id, 'The id of an order')
}

function answerTo(verdict: Verdict | undefined): boolean | Promise<boolean> {
  if (verdict !== 'd') return verdict === 'w'
  return Promise.reject(
    invalid('This order already holds a different number of units; give each order its own id'),
  )
}

function ledgerEntry(field: string, value: string): LedgerEntry {
  const state = field.startsWith('a') ? 'added' : value.includes(' ') ? 'released' : 'taken'
  return { state, id: field.slice(2), units: Number.parseInt(value, 10) }
}
