import { Cluster } from 'ioredis'
import { slotOf } from '../redis/slots.ts'
import type { PrivateCluster } from './servers/cluster.ts'

export type Seeds = PrivateCluster['seeds']

export const PRODUCTS = 1000
const CARTS = 300
const PAGE_BYTES = 4096

const pageKey = (id: number) => `product:detail:${id}`
export const cardKey = (id: number) => `product:card:${id}`

const SALE_ID = 42
/** The only key that is read with GET, and its copies with HGET, so those counts are exactly its load. */
export const SALE_KEY = pageKey(SALE_ID)
export const salePage = (sold: number) => page(SALE_ID, sold)

function page(id: number, sold: number): string {
  const fields = { id, name: `Product ${id}`, sold, description: '' }
  const room = PAGE_BYTES - JSON.stringify(fields).length
  return JSON.stringify({ ...fields, description: ''.padEnd(room, 'Sturdy, light and on sale. ') })
}

/** A client with ioredis's default settings, ready for commands. */
export async function connect(seeds: Seeds): Promise<Cluster> {
  // Giving up on a lost cluster turns it into failed commands rather than a hang.
  const redis = new Cluster(seeds, { lazyConnect: true, clusterRetryStrategy: () => null })
  await redis.on('error', () => {}).connect()
  return redis
}

/** Stores the products and carts, and returns the carts that live on the sale key's node. */
export async function fillShop(redis: Cluster): Promise<string[]> {
  const carts = Array.from({ length: CARTS }, (_, id) => `cart:${id}`)
  await Promise.all([
    ...Array.from({ length: PRODUCTS }, (_, id) => [
      redis.set(pageKey(id), page(id, 0)),
      redis.hset(cardKey(id), { name: `Product ${id}`, cents: 499 + id }),
    ]).flat(),
    ...carts.map((key, id) => redis.hset(key, { [id]: 1, [id + CARTS]: 2 })),
  ])

  const addressOf = (key: string) => redis.slots[slotOf(key)]?.[0]
  return carts.filter((key) => addressOf(key) === addressOf(SALE_KEY))
}
