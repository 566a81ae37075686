import { attach } from 'redis-heatsink'
import type { Endpoint } from '../load/contenders.ts'
import { Driver, type Workload } from '../load/drivers.ts'

const COLD_KEYS = 5000
const FIELDS = 1000
const TTL = { ttl: '10m' } as const
const RULES = [
  { match: '*:cached*', maxStale: '1s' },
  { match: '*:copied', maxStale: '1s', copies: 3, local: false },
  { match: '*:limited:*', limit: { perSecond: 1e7 }, breaker: true, guard: { maxElements: 1e6 } },
]

async function connect(library: string, { seeds }: Endpoint) {
  const { Cluster, createCluster } = await import(library)
  if (!createCluster) return new Cluster(seeds)
  const rootNodes = seeds.map((socket) => ({ socket }))
  return createCluster({ rootNodes, commandOptions: { timeout: undefined } }).connect()
}

/** Every feature of the sink on one client library, named as it is imported. */
export async function start({ library, endpoint }: { library: string; endpoint: Endpoint }) {
  const [bare, redis] = [await connect(library, endpoint), await connect(library, endpoint)]
  const sink = attach(redis, { rules: RULES })

  async function workloadsFor(bytes: number): Promise<Record<string, Workload>> {
    const value = 'v'.repeat(bytes)
    const key = (name: string) => `${library}:${bytes}:${name}`
    const cold = (kind: string, index: number) => key(`${kind}:${index % COLD_KEYS}`)
    const gives = (call: Workload['call']): Workload => ({ call, isRight: (reply) => reply === value })
    const stores = (call: Workload['call']): Workload => ({ call, isRight: (reply) => reply !== false })
    const [shared, cached, copied, fetched] = ['shared', 'cached', 'copied', 'cached-row'].map(key)
    const load = async () => value
    const [hash, list] = [sink.hash(key('hash'), { buckets: 8 }), sink.list(key('list'), { keep: 1000 })]
    const document = sink.document<{ part: string }>(key('document'), { parts: { part: {} } })
    const [counter, stock] = [sink.counter(key('counter')), sink.stock(key('stock'))]
    const [board, set] = [sink.leaderboard(key('board')), sink.set(key('set'), { buckets: 8 })]

    const each = (count: number, call: Workload['call']) =>
      Promise.all(Array.from({ length: count }, (_, index) => call(index)))
    for (const kind of ['cold', 'limited']) await each(COLD_KEYS, (n) => bare.set(cold(kind, n), value))
    for (const hot of [shared, cached, copied]) await bare.set(hot, value)
    await each(COLD_KEYS, (n) => bare.set(cold('row', n), JSON.stringify(value)))
    await each(FIELDS, (n) => hash.set(n, value))
    await document.set({ part: value })
    await stock.add(1e9)
    return {
      'GET, not attached': gives((n) => bare.get(cold('cold', n))),
      GET: gives((n) => redis.get(cold('cold', n))),
      'SET, not attached': stores((n) => bare.set(cold('cold', n), value)),
      SET: stores((n) => redis.set(cold('cold', n), value)),
      'GET under a limit, breaker and guard': gives((n) => redis.get(cold('limited', n))),
      'Shared read': gives(() => redis.get(shared)),
      'Cached read': gives(() => redis.get(cached)),
      'Read from copies': gives(() => redis.get(copied)),
      '`fetch` from Redis': gives((n) => sink.fetch(cold('row', n), load, TTL)),
      '`fetch` from memory': gives(() => sink.fetch(fetched, load, TTL)),
      '`hash.get`': gives((n) => hash.get(n % FIELDS)),
      '`list.push`': stores(() => list.push(value)),
      '`document.get`': gives(() => document.get('part')),
      '`set.add`': stores((n) => set.add(n % FIELDS)),
      '`counter.increment`': stores(() => counter.increment()),
      '`stock.take`': stores((n) => stock.take(n)),
      '`leaderboard.increment`': stores((n) => board.increment(`m${n % FIELDS}`)),
    }
  }

  let drivers = new Map<string, Driver>()
  return {
    /** Gives the features' names. */
    async prepare(bytes: number) {
      const workloads = Object.entries(await workloadsFor(bytes))
      drivers = new Map(workloads.map(([feature, workload]) => [feature, new Driver(workload)]))
      return [...drivers.keys()]
    },
    async rate(feature: string, ms: number) {
      const driver = drivers.get(feature) as Driver
      await driver.warmUp(ms)
      const outcome = await driver.saturate(ms)
      return (outcome.calls / outcome.ms) * 1000
    },
  }
}
