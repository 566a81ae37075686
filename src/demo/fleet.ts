import type { Cluster } from 'ioredis'
import { noop } from '../base/noop.ts'
import { attach } from '../index.ts'
import type { FleetPlan } from './plan.ts'
import { CARTS, cardKey, connect, PRODUCTS, pageKey, SALE_KEY } from './shop.ts'
import { Traffic } from './traffic.ts'

export const DEPLOYMENT = 'shop'
export const FLAGS_KEY = 'config:flags'
export const STOCK_KEY = 'sale:stock:42'
export const BOARD_KEY = 'leaderboard:today'

type Load = [perSecond: number, call: (redis: Cluster, serial: number) => Promise<unknown>]

/** The crowd comes and goes a little, between 70% and all of its rate. */
function isVisiting(): boolean {
  const seconds = performance.now() / 1000
  return Math.random() < 0.85 + 0.1 * Math.sin(seconds / 9) + 0.05 * Math.sin(seconds / 2.3)
}

const SALE: Load = [800, async (redis) => isVisiting() && redis.get(SALE_KEY)]
const FLAGS: Load = [150, (redis) => redis.hgetall(FLAGS_KEY)]
const BROWSING: Load = [
  100,
  (redis, n) => (n % 4 ? redis.hgetall(cardKey(n % PRODUCTS)) : redis.get(pageKey(n % PRODUCTS))),
]
const RANKING: Load = [200, async (redis) => isVisiting() && redis.zrevrange(BOARD_KEY, 0, 9)]
const BUYING: Load = [250, async (redis) => isVisiting() && redis.decr(STOCK_KEY)]
const PAYING: Load = [100, (redis, n) => redis.hgetall(`cart:${n % CARTS}`)]

/** Each client is an agent of its own, and stands for one process of its service. */
const SERVICES: [service: string, agents: number, loads: Load[]][] = [
  ['storefront', 4, [SALE, FLAGS, BROWSING]],
  ['mobile-api', 2, [SALE, FLAGS, RANKING]],
  ['checkout', 1, [BUYING, PAYING]],
]

/** Starts a load that a laptop can keep up. It ends with the process. */
export async function startFleet({ seeds, serverUrl }: FleetPlan): Promise<void> {
  for (const [service, agents, loads] of SERVICES) {
    for (let made = 0; made < agents; made++) {
      const redis = await connect(seeds)
      attach(redis, { server: { url: serverUrl, service, deployment: DEPLOYMENT } })
      // Calls fail when the visitor limits or degrades a key, and the shop carries on.
      for (const [perSecond, call] of loads)
        new Traffic({ perSecond, read: (n) => call(redis, n), onError: noop })
    }
  }
}
