import { onTestFinished } from 'vitest'
import { launch } from '../support/processes.ts'
import { startRedis } from '../support/servers.ts'

export type Server = Awaited<ReturnType<typeof startRedis>>

/** A server that lasts for one test. */
export async function ownRedis(options?: Parameters<typeof startRedis>[0]) {
  const server = await startRedis(options)
  onTestFinished(() => server.stop())
  return server
}

/** Runs Lua once for each `i` from 1. */
export const repeat = (server: Server, times: number, lua: string) =>
  server.call('eval', `for i = 1, ${times} do ${lua} end`, 0)

export const BINARY_KEY = Buffer.from([0x62, 0xff, 0x00, 0x0a])
export const SHOP_KEYS = 3307

export async function fillShop(server: Server) {
  await repeat(server, 2000, `redis.call('set', 'user:' .. i .. ':name', 'n')`)
  await repeat(server, 1300, `redis.call('set', 'session:' .. i, 'token', 'ex', 3600)`)
  await repeat(server, 6000, `redis.call('hset', 'cart:all', 'f' .. i, string.rep('v', 100))`)
  await repeat(server, 9000, `redis.call('rpush', 'queue:mail', i)`)
  await repeat(server, 300, `redis.call('zadd', 'rank:day', i, i) redis.call('sadd', 'tags:all', 't' .. i)`)
  await repeat(server, 20, `redis.call('xadd', 'log:app', '*', 'a', i)`)
  await server.call('set', 'page:home', 'secret-value'.repeat(100_000))
  await server.call('set', BINARY_KEY, 'x'.repeat(40_000))
}

export const heatsink = (args: string[], env = {}) =>
  launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args], {
    env: { ...process.env, ...env },
  })
