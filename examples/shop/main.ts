import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { Redis } from 'ioredis'
import { PrivateServer } from '../../src/demo/servers/server.ts'
import { ShopDatabase } from './database.ts'
import { shopServer } from './http.ts'
import { openShop } from './shop.ts'

// A Redis of its own, so that the sample's keys never meet real ones.
const server = await PrivateServer.start()
const redis = new Redis(server.port, server.host)
const db = new ShopDatabase()
const http = shopServer(await openShop(redis, db), db)
await once(http.listen(0, '127.0.0.1'), 'listening')

const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}`
console.log(
  `The shop is at ${url} and its Redis at ${server.url}. Ctrl-C stops both.\nTry: curl ${url}/products/1`,
)
await stopped

http.close().closeAllConnections()
redis.disconnect()
await once(redis, 'end')
db.close()
await server.stop()
