// What the console shows besides the sale: big keys, a policy and a campaign.
import type { Cluster } from 'ioredis'
import type { AlertSettings } from '../server/alerts/schemas.ts'
import { BOARD_KEY, DEPLOYMENT, FLAGS_KEY, STOCK_KEY } from './fleet.ts'
import { pageKey } from './shop.ts'

export type CallApi = <T>(method: string, path: string, body?: object) => Promise<T>

const HOUR = 3_600_000

const POLICY = `rules:
  # Stock must never be stale, whatever anybody clicks.
  - match: "sale:stock:*"
    exact: true
  - match: "config:*"
    maxStale: 30s
`

const times = <T>(length: number, make: (n: number) => T): T[] => Array.from({ length }, (_, n) => make(n))

export async function addBigKeys(redis: Cluster): Promise<void> {
  await Promise.all([
    redis.hset(FLAGS_KEY, { sale: 'on', banner: 'Today only' }),
    redis.set(STOCK_KEY, 1e9),
    redis.zadd(BOARD_KEY, ...times(4000, (n) => [(n * 7919) % 10_007, `buyer:${n}`]).flat()),
    redis.set('catalog:snapshot', ''.padEnd(900_000, 'Sturdy, light and on sale. ')),
    ...[45_000, 18_000, 4000].map((size, brand) =>
      redis.sadd(
        `followers:${brand + 1}`,
        times(size, (n) => `user:${n}`),
      ),
    ),
    ...[9000, 3000, 1500].map((size, id) =>
      redis.rpush(`reviews:${id + 42}`, ...times(size, (n) => `Review ${n}`.padEnd(160, '.'))),
    ),
  ])
}

/** Does through the API what an operator would have done before the sale. */
export async function prepareServer(call: CallApi, redisUrl: string): Promise<void> {
  await call('POST', '/api/deployments', { name: DEPLOYMENT, connection: { url: redisUrl } })
  await call('PUT', '/api/policy', {
    text: POLICY,
    baseVersion: 0,
    message: 'Cache the flags, and keep stock exact',
  })
  // A visitor would not wait the usual half minute for an alert.
  const settings = await call<AlertSettings>('GET', '/api/alert-settings')
  await call('PUT', '/api/alert-settings', { ...settings, sustain: '5s', recover: '10s' })
  const startsAt = Math.ceil(Date.now() / HOUR + 24) * HOUR
  await call('POST', '/api/campaigns', {
    name: "Tomorrow's sale",
    keys: [7, 8, 9].map(pageKey),
    peakPerSec: 50_000,
    startsAt,
    endsAt: startsAt + 2 * HOUR,
    maxStale: '1s',
  })
  await call('POST', '/api/scans', {})
}
