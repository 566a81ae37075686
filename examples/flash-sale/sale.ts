import type { Stock } from '../../src/index.ts'

/** The shop's database, which has the last word on what was sold. */
export interface Orders {
  /** Records the order unless that would oversell, and says whether it is now recorded. Safe to repeat. */
  confirm(id: string, units: number): Promise<boolean>
  cancel(id: string): Promise<void>
  /** Units by order. */
  all(): Promise<Map<string, number>>
}

/** The stock turns the crowd away, so that only likely winners reach the database. */
export class FlashSale {
  private readonly stock: Stock
  private readonly orders: Orders

  constructor(stock: Stock, orders: Orders) {
    this.stock = stock
    this.orders = orders
  }

  /** Every process may call this as it starts: the id makes it count once. */
  open(units: number): Promise<void> {
    return this.stock.add(units, { id: 'opening' })
  }

  /** If this throws, the buyer tries again with the same id. */
  async buy(orderId: string, units: number): Promise<boolean> {
    if (!(await this.stock.take(orderId, units))) return false
    if (await this.orders.confirm(orderId, units)) return true
    await this.stock.release(orderId)
    return false
  }

  async cancel(orderId: string): Promise<void> {
    await this.orders.cancel(orderId)
    await this.stock.release(orderId)
  }

  /** Makes the stock agree with the database. Run it while nobody buys, or it releases orders under way. */
  async reconcile(): Promise<{ released: string[]; retaken: string[]; unresolved: string[] }> {
    const unseen = await this.orders.all()
    const result = { released: [] as string[], retaken: [] as string[], unresolved: [] as string[] }
    for await (const { state, id } of this.stock.ledger()) {
      if (state !== 'taken' || unseen.delete(id)) continue
      // Its process died between the take and the database.
      await this.stock.release(id)
      result.released.push(id)
    }
    // Redis lost these in a failover.
    for (const [id, units] of unseen)
      result[(await this.stock.take(id, units)) ? 'retaken' : 'unresolved'].push(id)
    return result
  }
}
