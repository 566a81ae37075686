import { Cluster } from 'ioredis'
import { slotOf } from '../redis/slots.ts'
import { findRedisServer } from './servers/binary.ts'
import { PrivateCluster } from './servers/cluster.ts'

export type Seeds = PrivateCluster['seeds']

export const PRODUCTS = 1000
export const CARTS = 300
const PAGE_BYTES = 4096

export const pageKey = (id: number) => `product:detail:${id}`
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
async function fillShop(redis: Cluster): Promise<string[]> {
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

export interface Shop {
  cluster: PrivateCluster
  /** Another service's client, never attached. It reads the carts and records the sales. */
  neighbour: Cluster
  carts: string[]
}

export interface ShopOptions {
  onStep(message: string): void
  signal: AbortSignal
}

/** Runs `work` on a filled private cluster, which is gone afterwards. */
export async function withShop<T>(
  { onStep, signal }: ShopOptions,
  work: (shop: Shop) => Promise<T>,
): Promise<T> {
  await findRedisServer({ onInstall: onStep, signal })
  onStep('Starting a private Redis Cluster with three primaries')
  const cluster = await PrivateCluster.start({ signal })
  let neighbour: Cluster | undefined
  try {
    onStep('Filling the shop')
    neighbour = await connect(cluster.seeds)
    return await work({ cluster, neighbour, carts: await fillShop(neighbour) })
  } catch (error) {
    throw signal.reason ?? error
  } finally {
    neighbour?.disconnect()
    await cluster.stop()
  }
}
