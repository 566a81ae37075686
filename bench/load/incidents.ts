import { connect } from 'node:net'
import type { Cluster, Redis } from 'ioredis'
import { noop } from '../../src/base/noop.ts'
import type { Finding } from '../../src/inspect/doctor/public.ts'
import { fill, fillHash, type Stage } from '../../test/support/stage.ts'
import { until } from '../../test/support/until.ts'

export interface Incident {
  name: string
  /** What the first finding must hold. A healthy server has none. */
  cause?: Partial<Finding>
  /** Gives the URL, with the incident under way. */
  stage(stage: Stage): Promise<string>
}

const ITEMS = 20_000
const item = (index: number) => `item:${(index * 7919) % ITEMS}`
const SPIN = 'local sum = 0 for i = 1, tonumber(ARGV[1]) do sum = sum + i end return 1'

/** Reads and writes spread evenly over the items. Each incident has this going on beside it. */
const evenLoad = (stage: Stage, redis: Redis | Cluster, pace = { batch: 20, restMs: 10 }) =>
  stage.drive((index) => (index % 10 ? redis.get(item(index)) : redis.set(item(index), 'value')), pace)

async function shop(stage: Stage, ...args: string[]) {
  const started = await stage.server(...args)
  await started.server.call('debug', 'populate', ITEMS, 'item', 100)
  await started.server.call('slowlog', 'reset')
  evenLoad(stage, stage.client(started.server))
  return started
}

/** An incident on one server. */
const single = (
  name: string,
  cause: Partial<Finding>,
  begin: (scene: Awaited<ReturnType<typeof shop>>, stage: Stage) => unknown,
  ...args: string[]
): Incident => ({
  name,
  cause,
  async stage(stage) {
    const scene = await shop(stage, ...args)
    await begin(scene, stage)
    return scene.url
  },
})

const clustered = (
  name: string,
  cause: Partial<Finding> | undefined,
  begin: (scene: Awaited<ReturnType<Stage['cluster']>>, stage: Stage) => unknown,
): Incident => ({
  name,
  cause,
  async stage(stage) {
    const scene = await stage.cluster()
    await Promise.all(Array.from({ length: ITEMS }, (_, index) => scene.redis.set(item(index), 'value')))
    evenLoad(stage, scene.redis)
    await begin(scene, stage)
    return scene.url
  },
})

export const KEY_INCIDENTS: Incident[] = [
  single(
    'HGETALL of a big hash',
    { kind: 'big-key', key: 'cart:all', hot: false },
    async ({ redis }, stage) => {
      await fillHash(redis, 'cart:all', 100_000)
      stage.drive(() => redis.callBuffer('hgetall', 'cart:all'), { restMs: 400 })
    },
  ),
  single('a big key that nothing reads', { kind: 'big-key', key: 'old:log' }, ({ redis }) =>
    fillHash(redis, 'old:log', 100_000),
  ),
  single('a hot key', { kind: 'hot-key', key: 'item:42' }, ({ redis }, stage) =>
    stage.drive(() => redis.get('item:42'), { batch: 40 }),
  ),
  single('a hot counter', { kind: 'hot-key', key: 'likes:7' }, ({ redis }, stage) =>
    stage.drive(() => redis.incr('likes:7'), { batch: 40 }),
  ),
  single(
    'a key that is big and hot',
    { kind: 'big-key', key: 'page:home', hot: true },
    async ({ redis }, stage) => {
      await redis.set('page:home', 'x'.repeat(512 * 1024))
      stage.drive(() => redis.getBuffer('page:home'), { batch: 2 })
    },
  ),
  single('a slow script', { kind: 'slow-script' }, ({ redis }, stage) =>
    stage.drive(() => redis.eval(SPIN, 0, 10_000_000), { restMs: 200 }),
  ),
  single(
    'a script that never ends',
    { kind: 'slow-script' },
    async ({ redis, server }) => {
      redis.eval(SPIN, 0, 1e15).catch(noop)
      await until(() => server.call('ping').then(noop, (error) => error.message.startsWith('BUSY')))
    },
    ...['--lua-time-limit', '100'],
  ),
  single('a blocking DEL', { kind: 'blocking-del', key: 'sessions' }, async ({ redis }) => {
    await fillHash(redis, 'sessions', 500_000)
    await redis.del('sessions')
  }),
  single('KEYS', { kind: 'slow-command' }, async ({ redis, server }, stage) => {
    await server.call('debug', 'populate', 300_000, 'user')
    stage.drive(() => redis.keys('*:none'), { restMs: 200 })
  }),
]

export const SERVER_INCIDENTS: Incident[] = [
  single('a falling hit rate', { kind: 'falling-hit-rate' }, async ({ redis }, stage) => {
    await fill(redis, ITEMS, (index) => ['get', item(index)])
    stage.drive((index) => redis.get(`v2:${item(index)}`), { batch: 60 })
  }),
  single('mass expiry', { kind: 'mass-expiry' }, async ({ redis }) => {
    await fill(redis, 40_000, (index) => ['set', `price:${index}`, 'value'])
    const script = "for i = 0, 39999 do redis.call('pexpire', 'price:' .. i, 1800 + i % 500) end"
    await redis.eval(script, 0)
    await redis.slowlog('RESET')
  }),
  single('repeated forks', { kind: 'fork-stall' }, async ({ redis, server }, stage) => {
    await server.call('debug', 'populate', 30_000, 'blob', 10_000)
    stage.drive(() => redis.bgsave(), { restMs: 50 })
  }),
  single('SAVE on the main thread', { kind: 'disk-stall' }, async ({ redis, server }, stage) => {
    await server.call('debug', 'populate', 200_000, 'blob', 100)
    stage.drive(() => redis.save(), { restMs: 700 })
  }),
  single('a client that does not read', { kind: 'output-buffer' }, async ({ redis, server }, stage) => {
    await redis.set('report', 'x'.repeat(50_000))
    const socket = connect(server.port, server.host).pause().on('error', noop)
    stage.onClose(() => socket.destroy())
    socket.write('GET report\r\n'.repeat(1000))
    await until(async () => /omem=\d{8}/.test(await server.call('client', 'list')))
  }),
  single('a replica that falls behind', { kind: 'replication-lag' }, async ({ redis, server }, stage) => {
    const replica = await stage.server('--replicaof', server.host, String(server.port))
    await until(async () => (await server.info('replication')).slave0?.includes('online'))
    await redis.wait(1, 5000)
    replica.server.pause()
    stage.drive((index) => redis.set(item(index), 'x'.repeat(2000)), { batch: 10 })
  }),
  single(
    'connections near the limit',
    { kind: 'connection-pressure' },
    ({ server }, stage) => Promise.all(Array.from({ length: 170 }, () => stage.client(server).ping())),
    ...['--maxclients', '200'],
  ),
  single(
    'connections at the limit',
    { kind: 'connection-pressure' },
    ({ server }, stage) => Promise.allSettled(Array.from({ length: 60 }, () => stage.client(server).ping())),
    ...['--maxclients', '50'],
  ),
  single('a connection for each command', { kind: 'connection-pressure' }, ({ server }, stage) => {
    const visit = (index: number) =>
      new Promise((resolve) => {
        connect(server.port, server.host)
          .on('error', noop)
          .on('close', resolve)
          .resume()
          .end(`GET ${item(index)}\r\n`)
      })
    stage.drive(visit, { batch: 6 })
  }),
  single('memory full', { kind: 'memory-full' }, ({ server }) =>
    server.call('config', 'set', 'maxmemory', '2mb'),
  ),
]

export const CLUSTER_INCIDENTS: Incident[] = [
  clustered('a hot key on a cluster', { kind: 'hot-key', key: 'item:42' }, ({ redis }, stage) =>
    stage.drive(() => redis.get('item:42'), { batch: 40 }),
  ),
  clustered('a hot slot', { kind: 'hot-slot' }, async ({ redis }, stage) => {
    await Promise.all(Array.from({ length: 200 }, (_, index) => redis.set(`{sale}:${index}`, 'value')))
    stage.drive((index) => redis.get(`{sale}:${index % 200}`), { batch: 40 })
  }),
  clustered('memory skew', { kind: 'memory-skew' }, ({ cluster }, stage) =>
    // The node refuses the keys of the other two.
    stage
      .client(cluster.nodes[0])
      .pipeline(Array.from({ length: 9000 }, (_, index) => ['setrange', `photo:${index}`, 16_000, 'x']))
      .exec(),
  ),
  clustered('a slot too heavy to migrate', { kind: 'heavy-slot' }, async ({ cluster }, stage) => {
    const owner = stage.client(await cluster.primaryOf('{tenant}'))
    await fill(owner, 3000, (index) => ['setrange', `{tenant}:${index}`, 16_000, 'x'])
  }),
]

export const HEALTHY: Incident[] = [
  { name: 'empty and idle', stage: async (stage) => (await stage.server()).url },
  {
    name: 'evenly busy, as fast as one client can go',
    async stage(stage) {
      const { redis, url } = await shop(stage)
      evenLoad(stage, redis, { batch: 200, restMs: 0 })
      return url
    },
  },
  {
    name: 'evenly busy on ten keys, with a replica and quick scripts',
    async stage(stage) {
      const { redis, url, server } = await shop(stage)
      await stage.server('--replicaof', server.host, String(server.port))
      await until(async () => (await server.info('replication')).slave0?.includes('online'))
      stage.drive((index) => redis.get(item(index % 10)), { batch: 100 })
      stage.drive((index) => redis.eval("return redis.call('get', KEYS[1])", 1, item(index % 10)), {
        batch: 10,
      })
      return url
    },
  },
  clustered('an evenly busy cluster', undefined, ({ redis }, stage) =>
    evenLoad(stage, redis, { batch: 200, restMs: 0 }),
  ),
]
