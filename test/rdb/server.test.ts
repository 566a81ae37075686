import { createHash } from 'node:crypto'
import { expect, onTestFinished, test } from 'vitest'
import { toArgument, toKey } from '../../src/redis/key.ts'
import { serverForFile } from '../support/attached.ts'
import { startRedis } from '../support/servers.ts'
import { isRedis6 } from '../support/version.ts'
import { fillShapes, saved } from './shapes.ts'
import { counted, crc64, join, little, read, string } from './writer.ts'

const server = await serverForFile()
const COUNTERS = { string: 'strlen', list: 'llen', set: 'scard', hash: 'hlen', zset: 'zcard', stream: 'xlen' }

async function serverWith(...config: string[]) {
  const own = await startRedis({ config })
  onTestFinished(() => own.stop())
  return own
}

test('every key has the type, encoding and length that the server gives, and its memory within 15%', async () => {
  await fillShapes(server, [1, 10, 130, 520, 900, 3000])
  const dump = await saved(server)
  const { keys, summary } = await read(dump)
  expect(keys).toHaveLength(await server.call('dbsize'))
  // Estimates assume jemalloc, and are checked against the release that CI installs.
  const { mem_allocator } = await server.info('memory')
  const comparable = mem_allocator.startsWith('jemalloc') && summary.version === 10
  for (const { key, type, encoding, elements, bytes } of keys) {
    const name = toArgument(key)
    expect
      .soft([type, elements], key)
      .toEqual([await server.call('type', name), await server.call(COUNTERS[type], name)])
    if (!comparable) continue
    expect.soft(encoding, key).toBe(await server.call('object', 'encoding', name))
    const actual = await server.call<number>('memory', 'usage', name, 'samples', 0)
    expect.soft(Math.abs(bytes / actual - 1), `${key}: ${bytes} for ${actual}`).toBeLessThan(0.15)
  }
  expect(summary).toMatchObject({ verified: true, keys: keys.length })
  expect(Math.abs(summary.createdAt - (await server.call<number>('lastsave')) * 1000)).toBeLessThan(60_000)
  expect(await read(dump, 997)).toEqual({ keys, summary })
})

test('names keep their bytes, whether they are numbers, binary, compressed or long', async () => {
  const noise = (length) =>
    createHash('shake256', { outputLength: length }).update('seed').digest('base64').slice(0, length)
  const names = ['', '-5', '70000', 'é😀', Buffer.from([0xff, 0, 0xc3]), 'é'.repeat(40), 'ab'.repeat(3000)]
  names.push(noise(512), noise(513), noise(60_000))
  for (const name of names) await server.call('set', name, 1)
  await server.call('set', 'z'.repeat(300_000), 1)
  const dump = await saved(server)
  for (const size of [100, dump.length]) {
    const { keys } = await read(dump, size)
    expect(keys.map(({ key }) => key).sort()).toEqual([...names.map(toKey), 'z'.repeat(65_536)].sort())
  }
})

test('a string that compresses well counts at its full length', async () => {
  await server.call('set', 'page', 'abc'.repeat(1_000_000))
  const dump = await saved(server)
  expect(dump.length).toBeLessThan(100_000)
  const [{ elements, bytes }] = (await read(dump)).keys
  expect(elements).toBe(3_000_000)
  expect(bytes).toBeGreaterThan(3_000_000)
})

test('databases, expiries, functions and the LFU and LRU records', async () => {
  const own = await serverWith('maxmemory-policy allkeys-lfu', 'lfu-decay-time 0')
  if (!isRedis6)
    await own.call(
      'function',
      'load',
      "#!lua name=lib\nredis.register_function('f', function() return 1 end)",
    )
  await own.call('set', 'seed', 'v')
  const payload = await own.call<Buffer>('eval', "return {string.byte(redis.call('dump', 'seed'), 1, -1)}", 0)
  await own.call('del', 'seed')
  await own.call('select', 3)
  await own.call('restore', 'hot', 4_000_000_000_123, Buffer.from(payload), 'absttl', 'freq', 200)
  expect((await read(await saved(own))).keys).toMatchObject([
    { db: 3, key: 'hot', expiresAt: 4_000_000_000_123, frequency: 200, idleSeconds: undefined },
  ])

  await own.call('config', 'set', 'maxmemory-policy', 'allkeys-lru')
  await own.call('restore', 'hot', 0, Buffer.from(payload), 'replace', 'idletime', 5000)
  const [key] = (await read(await saved(own))).keys
  expect(key).toMatchObject({ expiresAt: undefined, frequency: undefined })
  expect(key.idleSeconds).toBeGreaterThanOrEqual(4999)
})

test('a listpack with more entries than its header can count is walked, compressed or not', async () => {
  const own = await serverWith(
    'hash-max-ziplist-entries 100000',
    'hash-max-ziplist-value 100000',
    'rdbchecksum no',
  )
  // HSET would take quadratic time, but the server packs a small enough hash when it loads one.
  const values = ['', '5', '-4000', '30000', '8000000', '2000000000', '9000000000000', 'text', 'x'.repeat(70)]
  const fields = Array.from({ length: 33_000 }, (_, n) => [`f${n}`, values[n % values.length]])
  fields.push(...[125, 126, 4095, 4096, 16_377, 16_378, 16_379].map((size) => [`s${size}`, 'y'.repeat(size)]))
  await own.call('restore', 'wide', 0, hashPayload(fields))
  expect(await own.call('object', 'encoding', 'wide')).toBe(isRedis6 ? 'ziplist' : 'listpack')
  for (const compression of ['yes', 'no']) {
    await own.call('config', 'set', 'rdbcompression', compression)
    const { keys, summary } = await read(await saved(own), 5000)
    expect(keys).toMatchObject([{ encoding: isRedis6 ? 'ziplist' : 'listpack', elements: fields.length }])
    expect(summary.verified).toBe(false)
  }
})

function hashPayload(fields: string[][]): Buffer {
  const body = join(4, counted(fields.map((pair) => pair.map((text) => string(text)))), little(9, 2))
  return join(body, little(crc64(body), 8))
}
