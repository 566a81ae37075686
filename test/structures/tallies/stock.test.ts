import { expect, it } from 'vitest'
import { opener, sentDuring, serverForFile, times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { seededRandom } from '../../support/clock.ts'
import { collect, dieAfter, openOverWire, scriptsIn } from './stage.ts'

const server = await serverForFile()
const open = opener(clients[0].Redis, server)
const openStock = async (options = {}) => (await open({}, options)).sink.stock('sale', { buckets: 4 })
const winners = (answers: boolean[]) => answers.filter(Boolean).length

it('sells exactly what there is to racing processes', async () => {
  const stocks = await times(3, (n) => openStock({ stringNumbers: n === 1 }))
  expect(await stocks[0].take('early')).toBe(false)
  await stocks[0].add(101)
  expect(winners(await times(600, (n) => stocks[n % 3].take(n)))).toBe(101)
  expect(await stocks[1].totals()).toEqual({ added: 101, sold: 101, remaining: 0 })
})

it('gathers scattered units, and lets one of two large orders win', async () => {
  const [one, other] = await times(2, () => openStock())
  for (let round = 0; round < 10; round++) {
    await one.add(8)
    expect(await one.take(`too-many-${round}`, 9)).toBe(false)
    expect(winners(await Promise.all([one.take(`a${round}`, 7), other.take(`b${round}`, 7)]))).toBe(1)
    expect(await other.take(`c${round}`)).toBe(true)
  }
})

it('gives every concurrent retry of the last order the same answer', async () => {
  const stocks = await times(4, () => openStock())
  for (let round = 0; round < 10; round++) {
    await stocks[0].add(5)
    expect(winners(await times(8, (n) => stocks[n % 4].take(round, 5)))).toBe(8)
  }
  expect(await stocks[0].totals()).toEqual({ added: 50, sold: 50, remaining: 0 })
})

it('answers with one command when sold out, still knows its winners, and notices new units', async () => {
  const [shop, office] = await times(2, () => openStock())
  await office.add(2)
  expect([await shop.take('ann', 2), await shop.take('bob')]).toEqual([true, false])
  const sent = await sentDuring(server, async () => {
    for (let n = 0; n < 20; n++) expect(await shop.take(n)).toBe(false)
    expect(await shop.take('ann', 2)).toBe(true)
  })
  expect(scriptsIn(sent)).toBe(21)
  await office.add(1)
  expect([await shop.take('bob'), await shop.take('cy')]).toEqual([true, false])
  expect(await office.release('ann')).toBe(2)
  expect(await shop.take('cy', 2)).toBe(true)
})

it('releases once, and keeps a ledger', async () => {
  const stock = await openStock()
  await times(2, () => stock.add(10, { id: 'truck' }))
  await Promise.all([stock.take('ann', 3), stock.take('bob', 2)])
  expect((await times(3, () => stock.release('ann'))).sort()).toEqual([0, 0, 3])
  expect([await stock.release('nobody'), await stock.take('ann', 3), await stock.remaining()]).toEqual([
    0,
    false,
    8,
  ])
  expect((await collect(stock.ledger())).sort((a, b) => a.units - b.units)).toEqual([
    { state: 'taken', id: 'bob', units: 2 },
    { state: 'released', id: 'ann', units: 3 },
    { state: 'added', id: 'truck', units: 10 },
  ])
  expect([await stock.order('bob'), await stock.order('cy')]).toEqual([
    { state: 'taken', id: 'bob', units: 2 },
    null,
  ])
})

it('refuses an id that is used again for other units, and amounts that are not exact', async () => {
  const stock = await openStock()
  await stock.add(10, { id: 1 })
  await stock.take('ann', 2)
  const bad = [
    () => stock.take('ann', 3),
    () => stock.add(9, { id: 1 }),
    () => stock.take('', 1),
    () => stock.take('x', 0),
    () => stock.add(-1),
    () => stock.take(undefined),
  ]
  for (const call of bad) await expect(call()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  await expect(stock.add(Number.MAX_SAFE_INTEGER)).rejects.toMatchObject({ code: 'OUT_OF_RANGE' })
  await stock.add(2e15)
  expect([await stock.take('all', 2e15 + 7), await stock.remaining()]).toEqual([true, 1])
})

it('applies a resent add, take and release once', async () => {
  const { sink, losingReply } = await openOverWire(server)
  const stock = sink.stock('sale', { buckets: 4 })
  await stock.add(20)
  await losingReply(() => stock.add(20))
  expect(await losingReply(() => stock.take('ann', 3))).toBe(true)
  expect(await stock.remaining()).toBe(37)
  expect(await losingReply(() => stock.release('ann'))).toBe(3)
  expect(await stock.remaining()).toBe(40)
})

it.each([
  ['a take that gathers', (stock) => stock.take('big', 7), false],
  ['a restock', (stock) => stock.add(8), true],
  ['a release', (stock) => stock.release('first'), true],
])('strands nothing when a process dies at any step of %s', async (_, call, soldOut) => {
  const survivor = await openStock()
  for (let steps = 0, died = true; died; steps++) {
    await survivor.delete()
    await survivor.add(8)
    if (soldOut) await survivor.take('first', 8).then(() => survivor.take('late'))
    const { sink, redis } = await open()
    const victim = sink.stock('sale')
    await victim.remaining()
    const state = dieAfter(redis, steps)
    await call(victim).catch(() => {})
    died = state.died
    for (let order = 0; await survivor.take(order); order++);
    const held = (await collect(survivor.ledger())).map(
      ({ state, units }) => ({ added: units, taken: -units, released: 0 })[state],
    )
    expect(held.reduce((sum, units) => sum + units)).toBe(0)
  }
})

it('never says sold out after a restock that raced with sold-out takes', async () => {
  const [shop, crowd, office] = await times(3, () => openStock())
  const random = seededRandom(3)
  await office.add(0)
  for (let round = 0; round < 60; round++) {
    const restock = async () => {
      for (let wait = Math.floor(random() * 4); wait > 0; wait--) await office.order('none')
      await office.add(1)
    }
    await Promise.all([restock(), times(3, (n) => crowd.take(`greedy${n}`, 2))])
    expect(await shop.take(round)).toBe(true)
    await office.add(2)
    expect(await shop.take(`pair${round}`, 2)).toBe(true)
  }
})

it('reports a lost bucket, and follows a stock that was made anew', async () => {
  const [shop, office] = await times(2, () => openStock())
  await office.add(8)
  await shop.take('ann')
  await server.call('del', ...(await server.call<string[]>('keys', '*:sale:1')))
  await expect(shop.take('all', 7)).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  await expect(shop.remaining()).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  await shop.release('ann').catch(() => {})
  await office.delete()
  await office.add(1)
  expect([await shop.take('bob'), await shop.take('ann')]).toEqual([true, false])
})
