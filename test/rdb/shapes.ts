import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { PrivateServer } from '../../src/demo/servers/server.ts'

/** Lua that adds element `n` to `key`. `text` is a string of the chosen length that differs for each. */
const ADD = {
  list: `redis.call('rpush', key, text)`,
  set: `redis.call('sadd', key, text)`,
  intset: `redis.call('sadd', key, n * width)`,
  hash: `redis.call('hset', key, 'field:' .. n, text)`,
  zset: `redis.call('zadd', key, n * 1.5, text)`,
  stream: `redis.call('xadd', key, string.format('%d-0', 1800000000000 + n * 37), 'event', text)`,
}

const script = (add: string) => `
  local key, count, width = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
  for n = 1, count do
    local text = string.sub('m' .. n .. string.rep(redis.sha1hex(n), width / 40 + 1), 1, width)
    ${add}
  end`

/** Makes keys of every type, on both sides of the limits where the server changes encoding. */
export async function fillShapes(server: PrivateServer, counts: number[]): Promise<void> {
  for (const length of [0, 1, 12, 20, 28, 44, 45, 100, 300, 5000, 70_000]) {
    await server.call('set', `string:${length}`, 'v'.repeat(length))
  }
  for (const number of [
    '7',
    '-70000',
    '1800000000000',
    '-9223372036854775808',
    '9223372036854775808',
    '007',
  ]) {
    await server.call('set', `number:${number}`, number)
  }
  for (const [shape, add] of Object.entries(ADD)) {
    for (const count of counts) {
      for (const width of [6, 20, 100]) {
        await server.call('eval', script(add), 1, `${shape}:${count}:${width}`, count, width)
      }
    }
  }
  const queue = `stream:${counts.at(-1)}:20`
  await server.call('xgroup', 'create', queue, 'workers', 0)
  for (const consumer of ['ann', 'bob']) {
    await server.call('xreadgroup', 'group', 'workers', consumer, 'count', 300, 'streams', queue, '>')
  }
}

/** Saves, and returns the path of the dump. */
export async function save(server: PrivateServer): Promise<string> {
  await server.call('save')
  const [, folder] = await server.call<string[]>('config', 'get', 'dir')
  return join(folder, 'dump.rdb')
}

export const saved = async (server: PrivateServer): Promise<Buffer> => readFile(await save(server))
