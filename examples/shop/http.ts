import { createServer, type Server } from 'node:http'
import type { ShopDatabase } from './database.ts'
import type { Shop } from './shop.ts'

class BadRequest extends Error {}

function text(query: URLSearchParams, name: string): string {
  const value = query.get(name)
  if (!value) throw new BadRequest(`Give ?${name}=`)
  return value
}

function positive(query: URLSearchParams, name: string): number {
  const value = text(query, name)
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new BadRequest(`${name} must be a whole number from 1 up`)
  return Number(value)
}

function route(
  shop: Shop,
  db: ShopDatabase,
  method: string | undefined,
  { pathname, searchParams: query }: URL,
) {
  const id = Number(/^\/products\/(\d{1,9})\b/.exec(pathname)?.[1])
  switch (`${method} ${pathname.replace(/^\/products\/\d{1,9}\b/, '/products/:id')}`) {
    case 'GET /products/:id':
      return shop.product(id)
    case 'PUT /products/:id':
      return shop.setPrice(id, positive(query, 'cents'))
    case 'POST /products':
      return shop.addProduct(text(query, 'name'), text(query, 'category'), positive(query, 'cents'))
    case 'GET /products/:id/fields':
      return shop.fields(id, query.has('page') ? positive(query, 'page') : 1)
    case 'POST /products/:id/fields':
      return shop.addField(id, text(query, 'name'), text(query, 'value'))
    case 'GET /dictionary':
      return shop.dictionary()
    case 'PUT /dictionary':
      return shop.setLabel(text(query, 'code'), text(query, 'label'))
    case 'GET /stats':
      return { sqlQueries: db.queries, timings: shop.sink.stats().timings, hotKeys: shop.sink.hotKeys() }
    default:
      return null
  }
}

export function shopServer(shop: Shop, db: ShopDatabase): Server {
  return createServer(async (request, response) => {
    const send = (status: number, body: unknown): void => {
      response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`)
    }
    try {
      const body = await route(shop, db, request.method, new URL(request.url ?? '/', 'http://127.0.0.1'))
      if (body === null) send(404, { error: 'Not found' })
      else send(200, body)
    } catch (error) {
      send(error instanceof BadRequest ? 400 : 503, { error: (error as Error).message })
    }
  })
}
