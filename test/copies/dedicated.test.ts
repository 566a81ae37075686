import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { CLAIM, FILL, HELD, YOURS } from '../../src/engine/copies/scripts.ts'
import { listCopies } from '../../src/inspect/copies/public.ts'
import { connect, sentDuring, serverForFile } from '../support/attached.ts'
import { startRedis } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { attachCopies, copiesRule, storedCopies } from './scene.ts'

const shared = await serverForFile()
const sale = await serverForFile()
const rules = [copiesRule({ copies: undefined, copiesOn: 'sale' })]

async function open(server, options = {}, policy = { rules }, dedicated = sale) {
  const client = (await connect(Redis, dedicated)).on('error', () => {})
  return attachCopies(await connect(Redis, server, options), { ...policy, dedicated: { sale: client } })
}

test('a rule added live moves the reads to the dedicated Redis', async () => {
  await shared.call('set', 'k', 'one')
  const app = await open(shared, {}, {})
  app.sink.setPolicy({ rules })
  await app.spread('k', 1)
  const sent = await sentDuring(shared, async () => {
    for (let n = 0; n < 50; n++) expect(await app.redis.get('k')).toBe('one')
  })
  expect(sent).toEqual({})
  expect((await listCopies(shared.url, 'k', { on: sale.url })).copies).toHaveLength(1)
  await shared.call('set', 'k', 'two')
  await expect.poll(() => app.copied(() => app.redis.get('k'))).toBe('two')
  expect(await shared.call('keys', '*')).toEqual(['k'])
})

test('copies of different servers and dbs are kept apart, also across SELECT', async () => {
  const other = await startRedis()
  onTestFinished(() => other.stop())
  const apps = [await open(shared), await open(shared, { db: 1 }), await open(other)]
  for (const [index, { redis }] of apps.entries()) await redis.set('k', `${index}`)
  for (const [index, { redis, copied }] of [...apps.entries(), ...apps.entries()])
    expect(await copied(() => redis.get('k'))).toBe(`${index}`)
  expect(await storedCopies([sale])).toHaveLength(3)
  const [{ redis, copied }] = apps
  expect(await Promise.all([redis.get('k'), redis.select(1), redis.get('k')])).toEqual(['0', 'OK', '1'])
  expect(await copied(() => redis.get('k'))).toBe('1')
})

test('the original serves while the dedicated Redis is down', async () => {
  const fragile = await startRedis()
  onTestFinished(() => fragile.stop())
  await shared.call('set', 'k', 'one')
  const app = await open(shared, {}, { rules }, fragile)
  await app.spread('k', 1)
  await fragile.kill()
  await until(async () => (await app.redis.get('k')) === 'one' && app.totals().failures > 0)
  await app.redis.set('k', 'two')
  await fragile.restart()
  expect(await app.copied(() => app.redis.get('k'))).toBe('two')
})

test('nothing joins an open MULTI, and a lone server reports its shortfall', async () => {
  const app = attachCopies(await connect(Redis, shared), { rules: [copiesRule()] })
  await app.redis.get('k')
  await app.redis.multi({ pipeline: false })
  await app.redis.set('k', 'one')
  await until(() => app.events.warning.length > 0)
  expect(await app.redis.exec()).toEqual([[null, 'OK']])
  expect(app.report('k').copies).toEqual({ wanted: 3, places: 1, shortfall: 2, nodes: [] })
})

const claim = (version) => sale.call('eval', CLAIM.lua, 1, 'copy', version, 20_000, 20e6, 0, 'f')
const fill = (version, expires, value) => sale.call('eval', FILL.lua, 1, 'copy', version, expires, 'f', value)

test('a slow copier can neither revive a copy, replace a newer one, nor extend it', async () => {
  const [, now] = await claim('slow')
  const never = now + 3600e6
  await sale.call('del', 'copy')
  expect([await fill('slow', never, 'old'), await sale.call('exists', 'copy')]).toEqual([0, 0])
  await claim('quick')
  const expiry = await sale.call('pttl', 'copy')
  expect([await fill('quick', never, 'new'), await fill('slow', never, 'old')]).toEqual([1, 0])
  expect(await sale.call('hmget', 'copy', 'quick:f', 'slow:f')).toEqual(['new', null])
  expect(await sale.call('pttl', 'copy')).toSatisfy((left) => left > 0 && left <= expiry)
  expect((await claim('late')).at(-1)).toBe(HELD)
})

test('the reservation of a dead copier is taken over', async () => {
  expect((await claim('dead')).at(-1)).toBe(YOURS)
  await sale.call('hincrby', 'copy', '?f', 60e6)
  expect((await claim('early')).at(-1)).toBe(0)
  await sale.call('hincrby', 'copy', '?f', -61.1e6)
  const reply = await claim('heir')
  expect([reply[0], reply.at(-1)]).toEqual(['dead', YOURS])
})
