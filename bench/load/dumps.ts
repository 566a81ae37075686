import { Crc64 } from '../../src/inspect/rdb/crc64.ts'
import { aux, join, length, listpack, little, string } from '../../test/rdb/writer.ts'
import type { Server } from '../harness/context.ts'

const BATCH = 50_000

const MIXED = `
  for id = tonumber(ARGV[1]), tonumber(ARGV[2]) do
    local kind, text = id % 10, redis.sha1hex(id)
    if kind < 3 then redis.call('set', 'product:' .. id, '{"id":' .. id .. ',"etag":"' .. text .. '"}')
    elseif kind < 5 then redis.call('set', 'session:' .. string.sub(text, 1, 24), text, 'ex', 3600 + id % 86400)
    elseif kind == 5 then redis.call('set', 'views:' .. id, id)
    elseif kind == 6 then redis.call('hset', 'user:' .. id .. ':profile', 'name', text, 'age', id % 90)
    elseif kind == 7 then redis.call('rpush', 'user:' .. id .. ':recent', id, text, 'home')
    elseif kind == 8 then redis.call('sadd', 'tags:' .. id, 'new', 'sale', string.sub(text, 1, 8))
    else redis.call('zadd', 'scores:' .. id, 1, 'ann', 2, 'bob', id, text) end
  end`

const LARGE = `
  for id = tonumber(ARGV[1]), tonumber(ARGV[2]) do
    local kind, group, text = id % 4, id % 40, string.sub(redis.sha1hex(id), 1, 20)
    if kind == 0 then redis.call('hset', 'hash:' .. group, 'field:' .. id, text)
    elseif kind == 1 then redis.call('rpush', 'list:' .. group, text)
    elseif kind == 2 then redis.call('sadd', 'set:' .. group, text)
    else redis.call('zadd', 'zset:' .. group, id, text) end
  end`

async function fill(server: Server, script: string, count: number): Promise<void> {
  for (let first = 0; first < count; first += BATCH) {
    await server.call('eval', script, 0, first, Math.min(first + BATCH, count) - 1)
  }
}

/** Small keys: 60% strings, and the rest hashes, lists, sets and sorted sets. */
export const fillMixed = (server: Server, keys: number) => fill(server, MIXED, keys)
export const LARGE_KEYS = 40
export const fillLarge = (server: Server, elements: number) => fill(server, LARGE, elements)

/** Frames records as a dump with a checksum, so that one too large to keep can be piped. */
function* framed(records: Iterable<Buffer>): Generator<Buffer> {
  const crc = new Crc64()
  const summed = (chunk: Buffer) => {
    crc.update(new DataView(chunk.buffer, chunk.byteOffset), chunk.length)
    return chunk
  }
  yield summed(join('REDIS0010', aux('redis-ver', '7.0.15'), 254, 0))
  for (const chunk of records) yield summed(chunk)
  yield summed(join(255))
  yield join([...crc.sum].map((half) => little(half, 4)))
}

/** `count` copies of a record, which must be a multiple of BATCH, each with its own number in place of ########. */
function* numbered(record: Buffer, count: number, first = 0): Generator<Buffer> {
  const last = record.indexOf('########') + 7
  for (let id = first; id < first + count; ) {
    const chunk = Buffer.alloc(BATCH * record.length, record)
    for (let at = last; at < chunk.length; at += record.length, id++) {
      for (let place = 0, rest = id; place < 8; place++, rest = Math.floor(rest / 10)) {
        chunk[at - place] = 0x30 + (rest % 10)
      }
    }
    yield chunk
  }
}

export function manyKeys(count: number): Iterable<Buffer> {
  const expiry = [252, little(Date.now() + 3_600_000, 8)]
  const session = join(expiry, 0, string('session:########'), string('v'.repeat(40)))
  const profile = join(16, string('user:########:profile'), listpack(['name', 'ann', 'city', 'oslo']))
  function* records() {
    yield* numbered(session, count / 2)
    yield* numbered(profile, count / 2)
  }
  return framed(records())
}

export function hugeHash(bytes: number): Iterable<Buffer> {
  const field = join(string('field:########'), string('v'.repeat(83)))
  const count = bytes / field.length
  function* records() {
    yield join(4, string('huge'), length(count))
    yield* numbered(field, count)
  }
  return framed(records())
}

export function hugeString(bytes: number): Iterable<Buffer> {
  const piece = Buffer.alloc(1e6, 'v')
  return framed([join(0, string('huge'), length(bytes)), ...Array(bytes / piece.length).fill(piece)])
}
