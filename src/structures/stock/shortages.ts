import { HeatsinkError } from '../../base/errors.ts'
import type { Random } from '../../base/random.ts'
import { backOff } from '../shared/backoff.ts'
import { groupBy } from '../shared/groups.ts'
import { rebalance, surveySettled } from './rebalance.ts'
import { MAX_ORDERS, type Order, remainingOf, type Shelves, type Verdict } from './shelves.ts'

/** Rounds in a row in which other processes took every unit that was gathered. */
const MAX_FRUITLESS_ROUNDS = 100

interface Waiter extends Order {
  resolve(verdict: Verdict): void
  reject(error: unknown): void
}

/** Serves the orders whose own bucket ran short. They share rounds, so they do not take units from each other. */
export class Shortages {
  readonly shelves: Shelves
  private readonly random: Random
  private readonly waiting = new Set<Waiter>()
  private serving = false

  constructor(shelves: Shelves, random: Random) {
    this.shelves = shelves
    this.random = random
  }

  /** The verdict is never `s`. */
  settle(order: Order): Promise<Verdict> {
    return new Promise((resolve, reject) => {
      this.waiting.add({ ...order, resolve, reject })
      if (this.serving) return
      this.serving = true
      queueMicrotask(() => this.serve())
    })
  }

  private async serve(): Promise<void> {
    for (let fruitless = 0; this.waiting.size > 0; ) {
      // Only orders made before a survey may be refused on the strength of it.
      const orders = this.oldest()
      try {
        await this.round(orders)
        fruitless = orders.every((order) => this.waiting.has(order)) ? fruitless + 1 : 0
        if (fruitless >= MAX_FRUITLESS_ROUNDS)
          throw new HeatsinkError(
            'BUSY',
            'Other processes keep moving the last units; take the same order again',
          )
        if (fruitless > 1) await backOff(fruitless, this.random)
      } catch (error) {
        fruitless = 0
        for (const order of orders) if (this.waiting.delete(order)) order.reject(error)
      }
    }
    this.serving = false
  }

  private oldest(): Waiter[] {
    const orders: Waiter[] = []
    for (const order of this.waiting) if (orders.push(order) >= MAX_ORDERS) break
    return orders
  }

  private async round(orders: Waiter[]): Promise<void> {
    const { shelves } = this
    const survey = await surveySettled(shelves)
    const needs = survey.map(() => 0)
    let budget = remainingOf(survey)
    const served = orders.filter(({ id, units }) => {
      if (units > budget) return false
      const home = shelves.homeOf(id)
      needs[home] = (needs[home] ?? 0) + units
      budget -= units
      return true
    })
    const credits = served.length > 0 ? await rebalance(shelves, survey, needs) : []
    const ceiling = served.length > 0 ? undefined : await shelves.setCeiling(survey)
    // Even a hopeless order asks its bucket once more: a retry of it elsewhere may have won the last units.
    const asking = groupBy(served.length > 0 ? served : orders, ({ id }) => shelves.homeOf(id))
    const results = await Promise.allSettled(
      [...asking].map(async ([bucket, group]) => {
        const verdicts = await shelves.take(bucket, group, credits[bucket])
        for (const [at, order] of group.entries()) {
          const verdict = verdicts[at] as Verdict
          if (verdict === 's' && (ceiling === undefined || order.units <= ceiling)) continue
          this.waiting.delete(order)
          order.resolve(verdict === 's' ? 'o' : verdict)
        }
      }),
    )
    for (const result of results) if (result.status === 'rejected') throw result.reason
  }
}
