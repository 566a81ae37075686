import { expect, it, onTestFinished, vi } from 'vitest'
import { memoryOrders } from '../../../examples/flash-sale/memory-orders.ts'
import { FlashSale } from '../../../examples/flash-sale/sale.ts'
import { Game } from '../../../examples/leaderboard/game.ts'
import { opener, serverForFile, times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'

const open = opener(clients[0].Redis, await serverForFile())

it('runs a flash sale from two processes', async () => {
  const orders = memoryOrders(50)
  const sales = await times(2, async () => new FlashSale((await open()).sink.stock('sale'), orders))
  await Promise.all(sales.map((sale) => sale.open(50)))
  const answers = await times(400, (n) => sales[n % 2].buy(`order${n}`, 1))
  expect([answers.filter(Boolean).length, (await orders.all()).size]).toEqual([50, 50])
  await sales[0].cancel(`order${answers.indexOf(true)}`)
  expect([await sales[1].buy('late', 1), await sales[1].buy('later', 1)]).toEqual([true, false])
})

it('lets the database decide, and reconciles the stock with it', async () => {
  const stock = (await open()).sink.stock('sale')
  const orders = memoryOrders(5)
  const sale = new FlashSale(stock, orders)
  await sale.open(5)
  await stock.take('crashed', 1)
  await orders.confirm('forgotten', 3)
  expect(await sale.buy('oversold', 3)).toBe(false)
  expect(await sale.reconcile()).toEqual({ released: ['crashed'], retaken: ['forgotten'], unresolved: [] })
  expect(await stock.remaining()).toBe(2)
})

it("keeps a game's all-time and daily boards", async () => {
  onTestFinished(() => void vi.useRealTimers())
  const game = new Game((await open()).sink, 'game', 'Europe/Berlin')
  const monday = new Date('2100-01-04T22:30Z')
  vi.setSystemTime(monday)
  await times(10, (n) => game.finishRound(`p${n}`, n * 10))
  vi.setSystemTime(new Date('2100-01-04T23:30Z'))
  expect(await game.finishRound('p1', 45)).toBe(55)
  const names = (standings) => standings.map(({ member }) => member)
  expect([names(await game.podium(monday)), names(await game.podium())]).toEqual([['p9', 'p8', 'p7'], ['p1']])
  expect(names(await game.neighbours('p1', 1))).toEqual(['p6', 'p1', 'p5'])
  expect([names(await game.neighbours('p9', 1)), await game.neighbours('nobody')]).toEqual([['p9', 'p8'], []])
})
