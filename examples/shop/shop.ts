// In an application, import from 'redis-heatsink'.
import { attach, type RedisClient } from '../../src/index.ts'
import type { ShopDatabase } from './database.ts'

const POLICY = {
  rules: [
    { match: 'dictionary', pin: true, maxStale: '30s', staleIfError: '1h' },
    { match: 'product:*', maxStale: '1s', staleIfError: '10m' },
  ],
}

const idOf = (key: string): number => Number(key.slice(key.lastIndexOf(':') + 1))

export type Shop = Awaited<ReturnType<typeof openShop>>

/** Every write goes to the database first, and then to the cache. */
export async function openShop(redis: RedisClient, db: ShopDatabase) {
  const sink = attach(redis, POLICY)
  const bloom = sink.bloom('products', { capacity: 100_000, idOf })
  await bloom.rebuild(() => db.productIds())
  const details = { ttl: '10m', staleWhileRevalidate: '1m', bloom }

  const product = (id: number) => sink.fetch(`product:${id}`, () => db.product(id), details)

  return {
    sink,
    product,
    dictionary: () => sink.fetch('dictionary', () => db.dictionary(), { ttl: '1h', staleIfError: '1d' }),

    /** Pages hold only ids, so a field is cached once however the pages shift. Two round trips when cached. */
    async fields(id: number, page: number) {
      const paging = { ttl: '5m', group: `fields:${id}` }
      const ids = await sink.fetch(`fields:${id}:page:${page}`, () => db.fieldIds(id, page), paging)
      return sink.fetchMany(
        ids.map((field) => `field:${field}`),
        (keys) => new Map(db.fields(keys.map(idOf)).map((field) => [`field:${field.id}`, field])),
        { ttl: '30m' },
      )
    },

    async addProduct(name: string, category: string, cents: number) {
      const added = db.addProduct(name, category, cents)
      await bloom.add(added.id)
      // Someone may have asked for this id before it existed.
      await sink.invalidate(`product:${added.id}`)
      return added
    },

    /** With the version, two updates that reach Redis in the wrong order still leave the newer. */
    async setPrice(id: number, cents: number) {
      const changed = db.setPrice(id, cents)
      if (changed) await sink.put(`product:${id}`, changed, { ...details, version: changed.version })
      return changed ?? null
    },

    async setLabel(code: string, label: string) {
      db.setLabel(code, label)
      await sink.invalidate('dictionary')
      return { code, label }
    },

    async addField(id: number, name: string, value: string) {
      if (!(await product(id))) return null
      const added = db.addField(id, name, value)
      await sink.invalidateGroup(`fields:${id}`)
      return added
    },
  }
}
