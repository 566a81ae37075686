import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/inspect/connect/connect.ts'
import { scan } from '../../src/inspect/index.ts'
import { scanNode } from '../../src/inspect/scan/scan-node.ts'
import { Sizer } from '../../src/inspect/scan/sizer.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { tempFolder } from '../support/folders.ts'
import { startCluster, startRedis } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { isRedis6 } from '../support/version.ts'
import { fillShop, ownRedis, repeat, type Server, SHOP_KEYS } from './support.ts'

async function sizeKeys(node, keys: string[]) {
  const sizer = await Sizer.open(node)
  return sizer.size(keys, 0).finally(() => sizer.close())
}

let shop: Server
beforeAll(async () => {
  shop = await startRedis()
  await fillShop(shop)
})
afterAll(() => shop.stop())

let users = 0
async function asUser(...rules: string[]) {
  const username = `user${users++}`
  await shop.call('acl', 'setuser', username, 'on', '>pw', '+@all', ...rules)
  return { username, password: 'pw', throttle: false }
}

const figures = ({ keys, bytes, templates, types, biggest, longest, bigKeys }) => ({
  totals: [keys, bytes, bigKeys, templates, types],
  ranked: [biggest.slice(0, 7), longest].flat().map(({ key, elements, bytes }) => [key, elements, bytes]),
})

test('reports keys, templates, TTLs and remedies, and changes nothing', async () => {
  const changes = (await shop.info('persistence')).rdb_changes_since_last_save
  const report = await scan(shop.url, { top: 3 })
  expect(report).toMatchObject({
    keys: SHOP_KEYS,
    complete: true,
    bigKeys: 4,
    noTtl: { keys: SHOP_KEYS - 1300 },
  })
  expect(report.biggest).toMatchObject([
    { key: 'page:home', type: 'string', elements: 1_200_000, grade: 'huge', estimated: false },
    { key: 'cart:all', type: 'hash', elements: 6000, grade: 'big', estimated: true },
    { key: '"b\\xff\\x00\\x0a"', elements: 40_000 },
  ])
  expect(report.biggest[0].bytes).toBe(await shop.call('memory', 'usage', 'page:home'))
  expect(report.longest.map(({ elements }) => elements)).toEqual([9000, 6000, 300])
  expect(report.templates).toContainEqual(expect.objectContaining({ template: 'user:{id}:name', keys: 2000 }))
  expect(report.expiryBunches).toMatchObject([{ template: 'session:{id}' }])
  expect(report.longest[0].remedies.flatMap(({ command }) => command ?? [])).toEqual([
    `heatsink trim ${shop.url} queue:mail --keep 4000 --end left`,
    `heatsink trim ${shop.url} queue:mail --keep 4000 --end right`,
    `heatsink remove ${shop.url} queue:mail`,
  ])
  expect(JSON.stringify(report)).not.toContain('secret-value')
  expect((await shop.info('persistence')).rdb_changes_since_last_save).toBe(changes)
  expect((await shop.commandCalls()).keys).toBeUndefined()
})

test('takes a glob, thresholds and limits', async () => {
  expect((await scan(shop.url, { match: 'session:1?' })).keys).toBe(10)
  const options = { bigString: '2MB', bigElements: 7000, throttle: false }
  const report = await scan(shop.url, { ...options, failOver: 'huge,1MB,8999' })
  expect(report.bigKeys).toBe(1)
  expect(report.failures).toEqual([expect.stringMatching(/^page:home/), expect.stringMatching(/^queue:mail/)])
  for (const bad of [{ top: 0 }, { tpo: 1 }, { match: '[' }, { bigString: '5' }, { failOver: '10,500' }]) {
    await expect(scan(shop.url, bad)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  }
})

test.each([['-@scripting'], isRedis6 ? ['-eval', '-evalsha'] : ['-eval_ro', '-evalsha_ro'], ['-@dangerous']])(
  'gives the same figures with %s',
  async (...rules) => {
    const report = await scan(shop.url, await asUser('~*', ...rules))
    expect(report.complete).toBe(true)
    const sampled = (each) => JSON.parse(JSON.stringify(figures(each)))
    expect(sampled(report)).toEqual(sampled(await scan(shop.url, { throttle: false })))
  },
)

test('says what a restricted user could not see', async () => {
  const narrow = await scan(shop.url, await asUser('~user:*'))
  expect(narrow).toMatchObject({ keys: 2000, complete: false })
  expect(narrow.gaps[0]).toContain(`${SHOP_KEYS - 2000} keys`)
  const blind = await scan(shop.url, await asUser('~*', '-memory'))
  expect(blind).toMatchObject({ keys: SHOP_KEYS, complete: false, gaps: [expect.stringMatching(/guessed/)] })
  expect(blind.biggest[0]).toMatchObject({ key: 'page:home', estimated: true })
  await expect(scan(shop.url, await asUser('~*', '-scan'))).rejects.toMatchObject({ code: 'DENIED' })
})

test('sizes named keys, and scans one node against the clock', async () => {
  const deployment = await connect(shop.url)
  onTestFinished(() => deployment.close())
  const [{ primary }] = deployment.shards
  expect(await sizeKeys(primary, ['none', 'log:app'])).toMatchObject([{ type: 'stream', elements: 20 }])
  expect((await scanNode(primary, { durationMs: 0 })).complete).toBe(false)
  expect((await scanNode(primary, { durationMs: 50_000, top: 1 })).biggest).toMatchObject([
    { key: 'page:home' },
  ])
})

test('covers every db, sizes skewed hashes exactly, and spares LFU counters', async () => {
  const server = await ownRedis({ args: ['--maxmemory-policy', 'allkeys-lfu', '--lfu-log-factor', '0'] })
  await repeat(server, 500, `redis.call('hset', 'h:' .. i, 'a', 1) redis.call('set', 's:' .. i, 1)`)
  await server.call('select', 5)
  await repeat(
    server,
    40,
    `for f = 1, 999 do redis.call('hset', 'skew:' .. i, f, string.rep('x', f == 7 and i * 9999 or 1)) end`,
  )
  const report = await scan(server.url, { top: 1 })
  expect(report.dbs).toMatchObject([
    { db: 5, keys: 40 },
    { db: 0, keys: 1000 },
  ])
  expect(report.biggest[0].bytes).toBe(await server.call('memory', 'usage', 'skew:40', 'samples', 0))
  expect(report.biggest[0].remedies).toEqual([])
  expect((await scan(`${server.url}/5`)).keys).toBe(40)
  await server.call('select', 0)
  const frequencies = await Promise.all(['h:7', 's:7'].map((key) => server.call('object', 'freq', key)))
  // A new key starts at 5, and each access here adds 1.
  expect(Math.max(...frequencies)).toBeLessThanOrEqual(5)
})

test('resumes with no key lost or counted twice, but not after a restart', async () => {
  const server = await ownRedis()
  await repeat(server, 60_000, `redis.call('set', 'k:' .. i, i, 'ex', 9000)`)
  const resume = join(tempFolder(), 'progress')
  const interrupted = async (options = {}) => {
    const controller = new AbortController()
    const before = (await server.commandCalls()).scan ?? 0
    const running = scan(server.url, { resume, signal: controller.signal, ...options })
    await until(async () => (await server.commandCalls()).scan > before + 2, { intervalMs: 1 })
    controller.abort()
    return running
  }
  const first = await interrupted()
  expect(first).toMatchObject({ complete: false, resume, gaps: ['The scan was interrupted.'] })
  expect((await interrupted({ throttle: false })).keys).toBeGreaterThan(first.keys)
  await expect(scan(server.url, { resume, match: 'k*' })).rejects.toThrow(/differs in match/)
  const whole = await scan(server.url, { resume, throttle: false })
  expect(figures(whole).totals).toEqual(figures(await scan(server.url, { throttle: false })).totals)
  expect([whole.complete, existsSync(resume)]).toEqual([true, false])

  await interrupted()
  await server.restart()
  expect((await scan(server.url, { resume })).gaps).toEqual([expect.stringMatching(/has restarted/)])
})

test('goes on after a lost connection', async () => {
  const server = await ownRedis()
  await repeat(server, 20_000, `redis.call('set', 'k:' .. i, i)`)
  const running = scan(server.url)
  await until(async () => (await server.commandCalls()).scan > 2, { intervalMs: 1 })
  await server.call('client', 'kill', 'type', 'normal')
  expect(await running).toMatchObject({ keys: 20_000, complete: true })
})

test('scans a whole cluster from one node, on replicas, and says when a shard is missing', async () => {
  const cluster = await startCluster({ primaries: 2, replicas: 1 })
  onTestFinished(() => cluster.stop())
  const { url } = cluster.nodes[3]
  const deployment = await connect(url)
  onTestFinished(() => deployment.close())
  const client = await deployment.client()
  await Promise.all(Array.from({ length: 500 }, (_, i) => client.set(`k:${i}`, i)))
  await client.set('{heavy}:a', 'x'.repeat(50_000))

  await expect.poll(async () => (await scan(url)).nodes.filter(({ replica }) => replica).length).toBe(2)
  const report = await scan(url)
  expect(report).toMatchObject({ keys: 501, complete: true, notes: [] })
  expect(report.slots[0].slot).toBe(slotOf('heavy'))
  expect(report.biggest[0].node).toBe(`127.0.0.1:${(await cluster.primaryOf('heavy')).port}`)

  await cluster.nodes[0].call('acl', 'setuser', 'default', '-scan')
  const partial = await scan(url, { primary: true })
  expect(partial).toMatchObject({ complete: false, keys: await cluster.nodes[1].call('dbsize') })
  expect(partial.gaps).toEqual([expect.stringContaining(`${cluster.nodes[0].port} was not scanned`)])
})

test('sizes keys whose name or value is too large for the packed form', async () => {
  const server = await ownRedis()
  const long = 'n'.repeat(70_000)
  await server.call('set', long, 'abc', 'ex', 1000)
  await server.call('setrange', 'wide', 2 ** 24, 'x')
  await server.call('rpush', 'after', 'a', 'b')
  const deployment = await connect(server.url)
  onTestFinished(() => deployment.close())
  const bytesOf = (key: string) => server.call('memory', 'usage', key)
  expect(await sizeKeys(deployment.shards[0].primary, [long, 'none', 'wide', 'after'])).toMatchObject([
    { key: long, bytes: await bytesOf(long), elements: 3, expiresAt: expect.any(Number) },
    { key: 'wide', bytes: await bytesOf('wide'), elements: 2 ** 24 + 1, expiresAt: undefined },
    { key: 'after', type: 'list', elements: 2 },
  ])
  expect((await server.commandCalls())[isRedis6 ? 'eval' : 'eval_ro']).toBe(1)
})
