import { setTimeout as sleep } from 'node:timers/promises'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { Driver } from '../load/drivers.ts'
import { counter, stock } from '../load/tallies.ts'

export type Remedy = 'attach' | 'maxStale' | 'fetch' | 'counter' | 'stock'

export interface SaleOptions {
  endpoint: Endpoint
  remedies: Remedy[]
}

const PRODUCT = { id: 42, description: 'x'.repeat(4096) }
const KEY = 'product:42'
const TTL_MS = 2000
const QUERY_MS = 50
const ORDER_EVERY = 10

/** One process of a shop. Each request reads the product and counts a view, and some place an order. */
export async function start({ endpoint, remedies }: SaleOptions) {
  const redis = await connectIoredis(endpoint, false)
  const rules = remedies.includes('maxStale') ? [{ match: 'product:*', maxStale: '1s' }] : []
  const sink = remedies.includes('attach')
    ? (await import('redis-heatsink')).attach(redis, { rules })
    : undefined
  const sinkFor = (remedy: Remedy) => (remedies.includes(remedy) ? sink : undefined)
  const views = counter(redis, sinkFor('counter'), 'views:42')
  const units = await stock(redis, sinkFor('stock'), 'stock:42', 1e8)

  let queries = 0
  const query = async () => {
    queries++
    return sleep(QUERY_MS, PRODUCT)
  }
  const cacheAside = async () => {
    const cached = await redis.get(KEY)
    if (cached !== null) return JSON.parse(cached)
    const product = await query()
    await redis.set(KEY, JSON.stringify(product), 'PX', TTL_MS)
    return product
  }
  const options = { ttl: `${TTL_MS}ms` }
  const product = sink && remedies.includes('fetch') ? () => sink.fetch(KEY, query, options) : cacheAside

  const driver = new Driver({
    async call(index) {
      const shown = await product()
      await views.call(index)
      if (index % ORDER_EVERY === 0 && !(await units.call(process.pid * 1e9 + index))) return undefined
      return shown
    },
    isRight: (reply) => (reply as typeof PRODUCT | undefined)?.description === PRODUCT.description,
  })
  return {
    async saturate(ms: number, callers: number) {
      queries = 0
      return { ...(await driver.saturate(ms, callers)), queries }
    },
    views: async () => views.counted?.(),
  }
}
