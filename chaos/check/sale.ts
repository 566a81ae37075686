import { sumOf } from '../../src/structures/shared/groups.ts'
import type { Audit, Change, LedgerLine, Loss, Operation } from '../history.ts'
import type { Findings, ViolationKind } from './findings.ts'

type OrderChange = Extract<Change, { order: string }>

interface Order {
  units: number
  begunAt: number
  /** Takes that were not answered with a refusal. */
  open: number
  won: boolean
  releasing: boolean
  releasedAt?: number
  /** An answer that went back on its having won. */
  denial?: string
}

/** One round's stock: what the buyers were told, against the ledger. */
export class Sale {
  private readonly findings: Findings
  private readonly orders = new Map<string, Order>()
  private readonly refusals: Operation<OrderChange>[] = []
  private readonly lostOrders = new Set<string>()
  private forgottenUnits = 0
  /** When a failover first took a bucket back in time. */
  private rolledBackAt = Number.POSITIVE_INFINITY

  constructor(findings: Findings) {
    this.findings = findings
  }

  begin({ kind, order: id, units }: OrderChange, at: number): void {
    const order = this.orders.get(id) ?? { units, begunAt: at, open: 0, won: false, releasing: false }
    this.orders.set(id, order)
    if (kind === 'take') order.open++
    else order.releasing = true
  }

  /** The calls for one order are made one after the other, and only a winner is taken again or released. */
  end(call: Operation<OrderChange>): void {
    const order = this.orders.get(call.order)
    if (!order || call.error !== undefined) return
    if (call.kind === 'release') {
      if (call.value === order.units) order.releasedAt = call.at
      else order.denial = `its release gave ${call.value} of ${order.units} units`
    } else if (call.value === 1) {
      order.won = true
    } else if (order.won) {
      order.denial = 'it won, and was then refused'
    } else {
      order.open--
      this.refusals.push(call)
    }
  }

  lose({ orders, forgottenUnits, stockDiffered, at }: Loss): void {
    for (const id of orders) this.lostOrders.add(id)
    this.forgottenUnits += forgottenUnits
    if (stockDiffered) this.rolledBackAt = Math.min(this.rolledBackAt, at)
  }

  /** Returns what only a failover explains. */
  audit({ at, round, stock }: Audit): { oversoldUnits: number; refusals: number } {
    const { added, ledger, reported, soldTheRest, soldMore } = stock
    const report = (kind: ViolationKind, detail: string, time = at): void =>
      this.findings.add(kind, time, `round ${round}: ${detail}`)

    for (const [id, order] of this.orders) {
      const fault = this.lostOrders.has(id) ? undefined : (order.denial ?? disagreement(order, ledger[id]))
      if (fault) report('order-not-held', `order ${id}: ${fault}`, order.begunAt)
    }
    for (const id of Object.keys(ledger))
      if (!this.orders.get(id)?.open)
        report('order-not-made', `order ${id} was refused, but is in the ledger`)

    const sold = sumOf(Object.values(ledger), ({ units, released }) => (released ? 0 : units))
    const remaining = Math.max(0, added - sold)
    if (sold > added + this.forgottenUnits) report('oversold', `${sold} of ${added} units were sold`)
    if (soldMore) report('oversold', 'a unit was sold after the last')
    if (!soldTheRest) report('refused-with-stock', `the last ${reported.remaining} units could not be sold`)
    if (reported.added !== added || reported.sold !== sold || reported.remaining !== remaining)
      report('stock-totals', `totals() gave ${JSON.stringify(reported)} with ${sold} of ${added} sold`)

    const wrong = this.refusals.filter((refusal) => added - this.mostHeldDuring(refusal) >= refusal.units)
    const unexplained = wrong.filter((refusal) => refusal.at < this.rolledBackAt)
    for (const { order, start } of unexplained)
      report('refused-with-stock', `order ${order} was refused while its units remained`, start)
    return { oversoldUnits: Math.max(0, sold - added), refusals: wrong.length - unexplained.length }
  }

  private mostHeldDuring({ start, at }: Operation): number {
    let held = 0
    for (const { units, begunAt, open, releasedAt = at } of this.orders.values())
      if (open > 0 && begunAt <= at && releasedAt >= start) held += units
    return held
  }
}

function disagreement(order: Order, line: LedgerLine | undefined): string | undefined {
  if (!line) return order.won ? 'it won, but is not in the ledger' : undefined
  if (line.units !== order.units) return `it holds ${line.units} units, not ${order.units}`
  if (line.released && !order.releasing) return 'it was released unasked'
  if (!line.released && order.releasedAt !== undefined) return 'it was released, but still holds its units'
  return undefined
}
