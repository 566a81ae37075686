import { setTimeout as sleep } from 'node:timers/promises'
import { Cluster } from 'ioredis'
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest'
import { systemClock } from '../../src/base/clock.ts'
import { times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { launch } from '../support/processes.ts'
import { cacheableReads, fillEveryType } from '../support/reads.ts'
import { startCluster } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { isRedis6, NO_TRACKING } from '../support/version.ts'
import { attachCopies, clusterClient, copiesRule, storedCopies } from './scene.ts'

const cluster = await startCluster()
afterAll(() => cluster.stop())
const onEach = (...args) => Promise.all(cluster.nodes.map((node) => node.call(...args)))
const KEY = 'user:{42}:page'
const home = await cluster.primaryOf(KEY)
const others = cluster.nodes.filter((node) => node !== home)
const stored = () => storedCopies(cluster.nodes)
const address = ({ host, port }) => `${host}:${port}`

beforeEach(async () => {
  await onEach('flushall')
  await home.call('set', KEY, 'one')
})

async function open(fields = {}, { policy = {}, options = {}, Client = Cluster, clock = systemClock } = {}) {
  const redis = await clusterClient(Client, cluster, options)
  return attachCopies(redis, { rules: [copiesRule(fields)], ...policy }, clock)
}

/** A user that lasts for one test, as options for `open`. */
async function asUser(username, ...rules) {
  await onEach('acl', 'setuser', username, 'reset', 'on', '>pw', '&*', '+@all', ...rules)
  return { options: { redisOptions: { username, password: 'pw' } } }
}
const untracked = () => asUser('untracked', '~*', ...NO_TRACKING)

async function readsByNode(task) {
  await onEach('config', 'resetstat')
  await task()
  const calls = await Promise.all(cluster.nodes.map((node) => node.commandCalls()))
  return calls.map(({ get = 0, hget = 0 }) => get + hget)
}

describe.each(clients)('$name', ({ Cluster: Client, major }) => {
  test('reads are spread evenly, though the key has its own tag', async () => {
    const app = await open({}, { Client })
    await app.spread(KEY)
    const reads = await readsByNode(async () => {
      for (let n = 0; n < 300; n++) expect(await app.redis.get(KEY)).toBe('one')
    })
    expect(Math.max(...reads)).toBeLessThan(125)
    expect((await stored()).map(({ node }) => node)).toEqual(others)
    expect(await home.call('get', KEY)).toBe('one')
    expect(app.events.warning).toEqual([])
  })

  const dialects = [{}, { stringNumbers: true }, ...(major > 5 ? [{ replyMapping: 'resp3' }] : [])]
  test.each(dialects)('every read is answered as on the bare client, with %o', async (redisOptions) => {
    const bare = await clusterClient(Client, cluster, { redisOptions })
    await fillEveryType({
      call: (name, ...args) => (name === 'mset' ? bare.set(args[0], args[1]) : bare.call(name, ...args)),
    })
    const app = await open({}, { Client, options: { redisOptions } })
    for (const read of await cacheableReads(home)) {
      const [name, ...args] = read.split(' ')
      for (const method of [name, `${name}Buffer`])
        expect(await app.copied(() => app.redis[method](...args)), read).toEqual(await bare[method](...args))
    }
  })

  test.each([false, true])('own writes keep their order, autopipelining %s', async (enableAutoPipelining) => {
    const { redis, ...app } = await open({}, { Client, options: { enableAutoPipelining, keyPrefix: 'p:' } })
    await redis.set(KEY, '0')
    for (let n = 1; n < 8; n++) {
      await app.copied(() => redis.get(KEY))
      // So that the first read finds no copy, and has to fall back.
      if (n % 2) for (const { node, name } of await stored()) await node.call('del', name)
      const calls = [redis.get(KEY), redis.set(KEY, `${n}`), redis.get(KEY)]
      expect(await Promise.all(calls)).toEqual([`${n - 1}`, 'OK', `${n}`])
      expect(await app.copied(() => redis.get(KEY))).toBe(`${n}`)
    }
  })
})

test('clients of different protocols share a copy and keep their own replies', async () => {
  const apps = await Promise.all(clients.map(({ Cluster: Client }) => open({}, { Client })))
  await apps[0].redis.zadd('rank', 1.5, 'a', 2, 'b')
  for (const app of [...apps, ...apps])
    expect(await app.copied(() => app.redis.zrange('rank', 0, -1, 'WITHSCORES'))).toEqual([
      'a',
      '1.5',
      'b',
      '2',
    ])
})

test('a seed sticks to one place, and an exact read goes to the original, also through a limit', async () => {
  const { redis, sink, spread } = await open({ limit: { perSecond: 1e6 } })
  await spread(KEY)
  const placeOf = async (scoped) => {
    const reads = await readsByNode(async () => {
      for (let n = 0; n < 6; n++) await scoped(() => redis.get(KEY))
    })
    expect(reads.toSorted()).toEqual([0, 0, 6])
    return cluster.nodes[reads.indexOf(6)]
  }
  const used = new Set()
  for (let user = 0; user < 12; user++) used.add(await placeOf((read) => sink.sticky(user, read)))
  expect(used.size).toBe(3)
  expect(await placeOf((read) => sink.exact(read))).toBe(home)
})

test('an outside write or delete removes the copies, with their copier gone', async () => {
  const [copier, reader] = [await open(), await open()]
  await reader.spread(KEY)
  for (const { node, name } of await stored()) await node.call('del', name)
  await copier.spread(KEY)
  await until(() => reader.copied(() => reader.redis.get(KEY)))
  await reader.spread(KEY)
  copier.redis.disconnect()
  await home.call('set', KEY, 'two')
  await expect.poll(stored).toEqual([])
  expect(await reader.copied(() => reader.redis.get(KEY))).toBe('two')
  await home.call('del', KEY)
  await expect.poll(stored).toEqual([])
  expect(await reader.copied(() => reader.redis.get(KEY))).toBe(null)
})

test('a newcomer is not served a copy that nobody was watching', async () => {
  const copier = await open()
  await copier.spread(KEY)
  await copier.sink.close()
  await home.call('set', KEY, 'two')
  expect(await stored()).toHaveLength(2)
  const { redis, copied } = await open()
  expect(await copied(() => redis.get(KEY))).toBe('two')
})

test('a missing copy is refilled once among many clients', async () => {
  const apps = await times(5, () => open())
  const fills = () => apps.reduce((sum, { totals }) => sum + totals().fills, 0)
  const readAll = async () => {
    for (let n = 0; n < 40; n++) await times(5, (at) => apps[at].redis.get(KEY))
    await Promise.all(apps.map((app) => app.spread(KEY)))
  }
  await readAll()
  await readAll()
  const before = fills()
  for (const { node, name } of await stored()) await node.call('del', name)
  await readAll()
  expect(fills() - before).toBe(2)
})

test.skipIf(isRedis6)("a copy never outlives the original's TTL", async () => {
  const app = await open()
  await home.call('pexpire', KEY, 5000)
  await app.spread(KEY)
  const expiry = await home.call('pexpiretime', KEY)
  for (const { node, name } of await stored())
    expect(await node.call('pexpiretime', name)).toSatisfy((at) => at > 0 && at <= expiry)
})

test.each([false, true])('without tracking a reader has its own bound, local: %s', async (local) => {
  const user = await untracked()
  const [patient, hasty] = [await open({}, user), await open({ maxStale: '400ms', local }, user)]
  await hasty.redis.get(KEY)
  await patient.spread(KEY)
  await until(async () => (await hasty.redis.get(KEY)) && hasty.report(KEY).copies.nodes.length > 0)
  await home.call('set', KEY, 'two')
  const writtenAt = performance.now()
  while (performance.now() < writtenAt + 400)
    await Promise.all([hasty, patient].map(({ redis }) => redis.get(KEY)))
  for (let n = 0; n < 20; n++) expect(await hasty.redis.get(KEY)).toBe('two')
})

test('memory fills from a copy and spares the original', async () => {
  const rule = { copies: 2, local: true }
  const [first, second] = [await open(rule), await open(rule)]
  await home.call('hset', `${KEY}:h`, 'a', '1')
  const cached = (app, name) => app.cached(() => app.redis[name](`${KEY}:h`))
  for (const name of ['exists', 'hkeys', 'hvals']) {
    for (const app of [first, second]) await cached(app, name)
    // Long enough for a newcomer to replace the copy, after which both use the same one.
    await sleep(120)
  }
  await cached(first, 'hgetall')
  await onEach('config', 'resetstat')
  expect(await cached(second, 'hgetall')).toEqual({ a: '1' })
  expect(await home.commandCalls()).not.toHaveProperty('pttl')
  await home.call('hset', `${KEY}:h`, 'a', '2')
  await expect.poll(() => cached(second, 'hgetall')).toEqual({ a: '2' })
})

test('a user is not served from a copy what it may not read', async () => {
  const owner = await open()
  await owner.spread(KEY)
  const { redis } = await open({}, await asUser('guest', '~heatsink:*'))
  for (let n = 0; n < 30; n++) await expect(redis.get(KEY)).rejects.toThrow('NOPERM')
})

test('without scripts the original serves, and the failure is reported', async () => {
  const app = await open({}, await asUser('plain', '~*', '-@scripting'))
  await until(async () => (await app.redis.get(KEY)) === 'one' && app.totals().failures > 0)
  expect(app.events.warning.map(({ code }) => code)).toEqual(['copies-failing'])
  expect(await stored()).toEqual([])
})

test('a purge that fails is counted and retried', async () => {
  const app = await open({}, await asUser('flaky', '~*', '-unlink'))
  await app.spread(KEY)
  await app.redis.set(KEY, 'two')
  await until(() => app.totals().failures >= 2)
  for (let n = 0; n < 6; n++) expect(await app.redis.get(KEY)).toBe('two')
  await onEach('acl', 'setuser', 'flaky', '+unlink')
  await expect.poll(stored).toEqual([])
})

test('the reconciler finds a change that no invalidation reported', async () => {
  let ahead = 0
  const clock = { ...systemClock, now: () => systemClock.now() + ahead }
  const app = await open({ maxStale: '1m' }, { ...(await untracked()), clock })
  const drifts = []
  app.sink.on('drift', ({ key }) => drifts.push(key))
  await app.spread(KEY)
  await home.call('set', KEY, 'two')
  for (const { node, name } of await stored()) await node.call('hincrby', name, 'checked', -5e6)
  ahead = 5001
  await expect.poll(() => drifts).toEqual([KEY])
  expect(await app.copied(() => app.redis.get(KEY))).toBe('two')
  expect(app.totals().drift).toBe(1)
})

test('a damaged copy is not served', async () => {
  const app = await open()
  await app.spread(KEY)
  for (const { node, name } of await stored()) {
    const version = await node.call('hget', name, 'version')
    const field = (await node.call('hkeys', name)).find((each) => each.startsWith(version))
    await node.call('hset', name, field, 'rubbish')
  }
  for (let n = 0; n < 12; n++) expect(await app.redis.get(KEY)).toBe('one')
  await app.spread(KEY)
  expect(app.totals().drift).toBeGreaterThan(0)
})

test('reads go on while the node of a copy is paused', async () => {
  const app = await open()
  await app.spread(KEY)
  others[0].pause()
  onTestFinished(() => others[0].resume())
  for (let n = 0; n < 30; n++) expect(await app.redis.get(KEY)).toBe('one')
  expect(app.totals().fallbacks).toBeGreaterThan(0)
  others[0].resume()
  await app.spread(KEY)
})

test('auto follows the demand of all clients, reports a shortfall, and shrinks', async () => {
  const policy = { perCopy: { readsPerSecond: 5 } }
  const [busy, quiet] = [await open({ copies: 'auto' }, { policy }), await open({ copies: 'auto' })]
  await until(async () => {
    await Promise.all([times(20, () => busy.redis.get(KEY)), quiet.redis.get(KEY)])
    return quiet.report(KEY).copies.nodes.length === 2 && quiet.events.warning.length > 0
  })
  const { wanted, places, shortfall } = quiet.report(KEY).copies
  expect([places, shortfall]).toEqual([3, wanted - 3])
  expect(quiet.events.warning.map(({ code }) => code)).toEqual(['copies-short'])

  await busy.sink.close()
  await sleep(600)
  expect(quiet.report(KEY).copies.places).toBe(3)
  await until(async () => {
    // As if the last peak were long ago.
    for (const node of others)
      for (const name of await node.call('keys', 'heatsink:demand:*'))
        await node.call('hset', name, 'needed', 0)
    await quiet.redis.get(KEY)
    return quiet.report(KEY).copies.wanted === 2
  })
  await expect.poll(stored).toHaveLength(1)
})

test('copies go when the key cools or the rule does', async () => {
  const app = await open({}, { policy: { hot: { coolAfter: '1ms' } } })
  await app.spread(KEY)
  await expect.poll(stored, { timeout: 8000 }).toEqual([])
  await app.spread(KEY)
  app.sink.setPolicy({})
  await expect.poll(stored).toEqual([])
  expect(app.totals().keys).toBe(0)
})

describe('the commands', () => {
  const heatsink = (...args) =>
    launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args]).result

  test('copies shows the node, version and age of each', async () => {
    const app = await open({ maxStale: '1m' }, { policy: { hot: { coolAfter: '1m' } } })
    await app.spread(KEY)
    const [json, text] = await Promise.all(
      [['--json'], []].map((flags) => heatsink('copies', home.url, KEY, ...flags)),
    )
    const { node, copies } = JSON.parse(json.stdout)
    expect([node, ...copies.map((copy) => copy.node)]).toEqual([home, ...others].map(address))
    for (const [index, { name, version, ageMs, expiresInMs }] of copies.entries()) {
      expect(await others[index].call('hget', name, 'version')).toBe(version)
      expect(ageMs + expiresInMs).toBeCloseTo(30_000, -1)
      expect(text.stdout).toContain(version)
    }
  })

  test('place gives a tag that lands on the chosen node', async () => {
    const [found, refused] = await Promise.all([
      heatsink('place', home.url, KEY, '--node', address(others[1]), '--json'),
      heatsink('place', home.url, '--node', 'elsewhere'),
    ])
    const { node, slot, target } = JSON.parse(found.stdout)
    expect([node, slot]).toEqual([address(home), await home.call('cluster', 'keyslot', KEY)])
    expect(await cluster.primaryOf(target.key)).toBe(others[1])
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(address(home)) })
  })
})
