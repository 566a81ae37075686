import type { Orders } from './sale.ts'

/** Stands in for a database. In SQL, `confirm` is one transaction with `UPDATE ... WHERE remaining >= units`. */
export function memoryOrders(units: number): Orders {
  const orders = new Map<string, number>()
  let remaining = units
  return {
    async confirm(id, wanted) {
      if (orders.has(id)) return true
      if (wanted > remaining) return false
      remaining -= wanted
      orders.set(id, wanted)
      return true
    },
    async cancel(id) {
      remaining += orders.get(id) ?? 0
      orders.delete(id)
    },
    all: async () => new Map(orders),
  }
}
