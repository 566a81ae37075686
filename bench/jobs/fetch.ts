import { setTimeout as sleep } from 'node:timers/promises'
import type { Redis } from 'ioredis'
import { connectIoredis, type Endpoint } from '../load/contenders.ts'
import { Driver } from '../load/drivers.ts'

export type Library = 'heatsink' | 'bentocache'

export interface FetchJobOptions {
  library: Library
  endpoint: Endpoint
  /** Whether the process keeps values in memory. */
  memory: boolean
  bytes: number
  /** How many keys each call asks for. Above one they are never the same twice in a row. */
  keys?: number
}

interface Product {
  id: number
}

interface Cache {
  fetch(key: string, loader: () => Product | Promise<Product>): Promise<unknown>
  fetchMany(keys: string[], product: Product): Promise<unknown[]>
}

const PAGES = 20

function productOf(bytes: number): Product {
  const product = { id: 7, variants: [] as object[] }
  for (let size = 0, n = 0; size < bytes; n++) {
    const variant = { sku: `sku-${n}`, colour: 'graphite', price: 1999 + n, inStock: true }
    product.variants.push(variant)
    size += JSON.stringify(variant).length + 1
  }
  return product
}

async function heatsink(redis: Redis, memory: boolean): Promise<Cache> {
  const { attach } = await import('redis-heatsink')
  const sink = attach(redis, memory ? { rules: [{ match: 'fetch:*', maxStale: '1s' }] } : {})
  return {
    fetch: (key, loader) => sink.fetch(key, loader, { ttl: '10m' }),
    fetchMany: (keys, product) =>
      sink.fetchMany(keys, (missing) => missing.map(() => product), { ttl: '10m' }),
  }
}

async function bentocache(redis: Redis, memory: boolean): Promise<Cache> {
  const { BentoCache, bentostore } = await import('bentocache')
  const { memoryDriver } = await import('bentocache/drivers/memory')
  const { redisDriver } = await import('bentocache/drivers/redis')
  const store = bentostore().useL2Layer(redisDriver({ connection: redis }))
  if (memory) store.useL1Layer(memoryDriver({ serialize: false }))
  const bento = new BentoCache({ default: 'cache', stores: { cache: store } })
  const fetch: Cache['fetch'] = (key, factory) => bento.getOrSet({ key, factory, ttl: 600_000 })
  return { fetch, fetchMany: (keys, product) => Promise.all(keys.map((key) => fetch(key, () => product))) }
}

export async function start({ library, endpoint, memory, bytes, keys = 1 }: FetchJobOptions) {
  const redis = (await connectIoredis(endpoint)) as Redis
  const cache = await { heatsink, bentocache }[library](redis, memory)
  const product = productOf(bytes)
  const key = `fetch:${bytes}`
  const loader = () => product
  const pages = Array.from({ length: PAGES }, (_, page) =>
    Array.from({ length: keys }, (_, n) => `${key}:${page}:${n}`),
  )
  // The warm-up is too short to reach every large page, and the timed rounds would then measure loads.
  if (keys > 1) for (const page of pages) await cache.fetchMany(page, product)
  const isProduct = (value: unknown): boolean => (value as Product).id === product.id
  const driver = new Driver(
    keys === 1
      ? { call: () => cache.fetch(key, loader), isRight: isProduct }
      : {
          call: (index) => cache.fetchMany(pages[index % PAGES] as string[], product),
          isRight: (values) => (values as unknown[]).filter(isProduct).length === keys,
        },
  )
  const callers = keys === 1 ? undefined : 1
  return {
    warmUp: (ms: number) => driver.warmUp(ms, callers),
    saturate: (ms: number) => driver.saturate(ms, callers),
    /** Every caller asks for one key at the wall-clock time `at`. */
    async stampede(name: string, count: number, at: number, loadMs: number) {
      let loads = 0
      const slowLoader = (): Promise<Product> => {
        loads++
        return sleep(loadMs, product)
      }
      await sleep(at - Date.now())
      const values = await Promise.all(Array.from({ length: count }, () => cache.fetch(name, slowLoader)))
      if (!values.every(isProduct)) throw new Error('A caller got a wrong value')
      return { loads, ms: Date.now() - at }
    },
  }
}
