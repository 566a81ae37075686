// 20,000 buyers race for 1,000 units. Run: npx tsx examples/flash-sale/main.ts <redis-url>
import { randomUUID } from 'node:crypto'
import { Redis } from 'ioredis'
// In an application, import from 'redis-heatsink'.
import { attach } from '../../src/index.ts'
import { memoryOrders } from './memory-orders.ts'
import { FlashSale } from './sale.ts'

const [UNITS, BUYERS] = [1000, 20_000]
const url = process.argv[2]
if (!url) throw new Error('Give the URL of a standalone Redis that the sale may write to')

const redis = new Redis(url)
const stock = attach(redis).stock(`example-sale:${randomUUID()}`, { buckets: 16 })
const sale = new FlashSale(stock, memoryOrders(UNITS))
try {
  await sale.open(UNITS)
  const answers = await Promise.all(
    Array.from({ length: BUYERS }, (_, buyer) => sale.buy(`order-${buyer}`, 1)),
  )
  console.log(`${answers.filter(Boolean).length} of ${BUYERS} buyers won`, await stock.totals())
  await sale.cancel(`order-${answers.indexOf(true)}`)
  console.log('After a cancellation, a late buyer wins:', await sale.buy('order-late', 1))
  console.log('Differences from the database:', await sale.reconcile())
  await stock.delete()
} finally {
  redis.disconnect()
}
