import { Redis } from 'ioredis'
import { expect, it, onTestFinished } from 'vitest'
import { ShopDatabase } from '../../examples/shop/database.ts'
import { openShop } from '../../examples/shop/shop.ts'
import { connect, serverForFile, times } from '../support/attached.ts'
import { launch } from '../support/processes.ts'
import { until } from '../support/until.ts'

const server = await serverForFile()

/** Two instances of the shop on one database. */
async function openTwo() {
  const db = new ShopDatabase()
  onTestFinished(() => db.close())
  const shops = [
    await openShop(await connect(Redis, server), db),
    await openShop(await connect(Redis, server), db),
  ]
  db.queries = 0
  return { db, shops }
}

it('asks the database once for a product, and never for an id that does not exist', async () => {
  const { db, shops } = await openTwo()
  const products = await times(200, (n) => shops[n % 2].product(1))
  expect(new Set(products.map(({ name }) => name))).toEqual(new Set(['Product 1']))
  expect(await shops[0].product(201)).toBe(null)
  expect(db.queries).toBe(1)
  await shops[1].addProduct('Kettle', 'pot', 4900)
  expect(await shops[0].product(201)).toMatchObject({ name: 'Kettle' })
})

it('shows a new price and a new label on the other instance', async () => {
  const { shops } = await openTwo()
  await Promise.all([shops[0].product(1), shops[0].dictionary()])
  await Promise.all([shops[1].setPrice(1, 900), shops[1].setLabel('tea', 'Teas')])
  expect(await shops[0].product(1)).toMatchObject({ cents: 900, version: 2 })
  await expect.poll(shops[0].dictionary).toEqual({ tea: 'Teas', pot: 'Teapots', cup: 'Cups' })
})

it('loads a page with two queries, and shifts every page after an insert', async () => {
  const { db, shops } = await openTwo()
  const firstOf = async (page) => (await shops[0].fields(1, page))[0].name
  expect([await firstOf(1), await firstOf(2), await firstOf(2)]).toEqual(['Field 25', 'Field 15', 'Field 15'])
  expect(db.queries).toBe(4)
  await shops[1].addField(1, 'Origin', 'Assam')
  expect([await firstOf(1), await firstOf(2)]).toEqual(['Origin', 'Field 16'])
})

it('runs as a program', async () => {
  const { child, output, result } = launch(process.execPath, ['--import', 'tsx', 'examples/shop/main.ts'])
  onTestFinished(() => void child.kill())
  const [url] = await until(() => /http:\S+/.exec(output.stdout), { timeoutMs: 50_000 })
  const status = async (path, method = 'GET') => (await fetch(url + path, { method })).status
  expect(await status('/products/1?cents=900', 'PUT')).toBe(200)
  expect(await (await fetch(`${url}/products/1`)).json()).toMatchObject({ cents: 900 })
  const paths = ['/dictionary', '/stats', '/products/999', '/products/1/fields?page=0']
  expect(await Promise.all(paths.map((path) => status(path)))).toEqual([200, 200, 404, 400])
  child.kill()
  expect(await result).toMatchObject({ code: 0, stderr: '' })
})
