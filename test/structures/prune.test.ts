import { existsSync, readFileSync } from 'node:fs'
import { connect as connectSocket } from 'node:net'
import { join } from 'node:path'
import { Cluster, Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { senderOn } from '../../src/cli/prune/sender.ts'
import { slotOf } from '../../src/redis/slots.ts'
import { tagForSlot } from '../../src/redis/tags.ts'
import { planRemove, remove } from '../../src/structures/prune/remove.ts'
import { planTrim, trim } from '../../src/structures/prune/trim.ts'
import { attachForTest, connect, ready, sentDuring, serverForFile } from '../support/attached.ts'
import { tempFolder } from '../support/folders.ts'
import { launch } from '../support/processes.ts'
import { startCluster } from '../support/servers.ts'
import { ALLOW_DEBUG } from '../support/version.ts'

const server = await serverForFile({ args: ALLOW_DEBUG })
const calm = { signal: new AbortController().signal, step: async () => {} }
const heatsink = (...args) => launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args]).result
const newFile = () => join(tempFolder(), 'saved.resp')
const members = Array.from({ length: 1700 }, (_, n) => Buffer.from(`m\r\n\xff${n}`, 'latin1'))

const FILL = {
  string: (redis, key) => redis.set(key, Buffer.alloc(524_288, 'ab\xff')),
  hash: (redis, key) => redis.hset(key, ...members.flatMap((it, n) => [it, n])),
  set: (redis, key) => redis.sadd(key, members),
  zset: (redis, key) => redis.zadd(key, ...members.flatMap((it, n) => [n / 7, it])),
  list: (redis, key) => redis.rpush(key, ...members),
  stream: (redis, key) => Promise.all(members.map((it, n) => redis.xadd(key, `${n + 1}-0`, 'item', it))),
}

/** What `redis-cli --pipe` does. */
async function replay(file) {
  const socket = connectSocket(server.port, server.host)
  socket.write(Buffer.concat([readFileSync(file), Buffer.from('QUIT\r\n')]))
  expect(String(Buffer.concat(await socket.toArray()))).not.toMatch(/^-/m)
}

async function removeKey(redis, key, file, steering = calm) {
  const sender = senderOn(redis)
  await remove(sender, key, await planRemove(sender, key), file, steering)
}

async function userWithout(...denied) {
  await server.call('acl', 'setuser', 'limited', 'reset', 'on', '>pw', '~*', '+@all', ...denied)
  return connect(Redis, server, { username: 'limited', password: 'pw' })
}

test.each(Object.keys(FILL))('an export of a removed %s builds it again, with its TTL', async (type) => {
  const [redis, file] = [await connect(Redis, server), newFile()]
  await FILL[type](redis, 'big')
  await redis.expire('big', 600)
  const digest = await redis.debug('digest-value', 'big')
  await removeKey(redis, 'big', file)
  expect(await redis.dbsize()).toBe(0)
  await replay(file)
  expect(await redis.debug('digest-value', 'big')).toEqual(digest)
  expect(await redis.ttl('big')).toBeGreaterThan(500)
})

test.each(['hash', 'set', 'zset', 'list', 'stream'])(
  'without UNLINK or scripts, a %s goes in batches',
  async (type) => {
    const redis = await userWithout('-unlink', '-@scripting', '-memory')
    await FILL[type](redis, 'big')
    const sent = await sentDuring(server, () => removeKey(redis, 'big'))
    expect(sent.hdel ?? sent.srem ?? sent.zremrangebyrank ?? sent.ltrim ?? sent.xtrim).toBeGreaterThan(2)
    expect(await redis.dbsize()).toBe(0)
  },
)

test('an export that fails or is interrupted loses nothing', async () => {
  const [redis, file] = [await connect(Redis, server), newFile()]
  await FILL.hash(redis, 'big')
  const controller = new AbortController()
  const interrupting = { signal: controller.signal, step: async () => controller.abort() }
  await expect(removeKey(redis, 'big', file, interrupting)).rejects.toThrow(/aborted/)
  await expect(removeKey(redis, 'big', join(tempFolder({ a: 'x' }), 'a'))).rejects.toThrow(/exists already/)
  await expect(removeKey(await userWithout('-renamenx'), 'big', file)).rejects.toMatchObject({
    code: 'DENIED',
  })
  expect(existsSync(file)).toBe(false)
  expect([await redis.keys('*'), await redis.hlen('big')]).toEqual([['big'], 1700])
})

test('a run that was killed is resumed, and a newer key stays', async () => {
  const [redis, file] = [await connect(Redis, server), newFile()]
  await FILL.list(redis, 'big')
  await redis.rename('big', `heatsink:removing:{${tagForSlot(slotOf('big'))}}:big`)
  await redis.rpush('big', 'newer')
  await removeKey(redis, 'big', file)
  expect(await redis.keys('*')).toEqual(['big'])
  await replay(file)
  expect(await redis.lrangeBuffer('big', 1, -1)).toEqual(members)
})

test.each([
  ['list', 'left', 'lpush'],
  ['list', 'right', 'rpush'],
  ['zset', 'highest'],
  ['zset', 'lowest'],
  ['stream', undefined],
])('trimming a %s to its %s end saves exactly what it cuts', async (type, end, push) => {
  const [redis, file] = [await connect(Redis, server), newFile()]
  await FILL[type](redis, 'big')
  const expected = [...members]
  const real = senderOn(redis)
  // A push lands between the read of each batch and its cut.
  const sender = {
    call: real.call,
    async eval(...args) {
      if (push) {
        const item = Buffer.from(`new ${expected.length}`)
        await redis[push]('big', item)
        expected[push === 'lpush' ? 'unshift' : 'push'](item)
      }
      return real.eval(...args)
    },
  }
  await trim(sender, 'big', await planTrim(sender, 'big', 100, end), file, calm)
  await replay(file)
  const read = async (key) =>
    type === 'stream'
      ? (await redis.xrangeBuffer(key, '-', '+')).map(([, [, item]]) => item)
      : redis.callBuffer(type === 'list' ? 'lrange' : 'zrange', key, 0, -1)
  const [kept, saved] = [await read('big'), await read('big:trimmed')]
  expect(kept).toHaveLength(100)
  expect(end === 'left' || end === 'lowest' ? [...kept, ...saved] : [...saved, ...kept]).toEqual(expected)
})

test('a split hash is exported as a plain one, and its buckets go', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.stop())
  const { sink, redis } = attachForTest(await ready(new Cluster(cluster.seeds)))
  const hash = sink.hash('big', { buckets: 8 })
  await Promise.all(members.slice(0, 50).map((_, n) => hash.set(`f${n}`, `v${n}`)))
  const file = newFile()
  await removeKey(redis, 'big', file)
  expect(await hash.get('f1')).toBeNull()
  await replay(file)
  expect(await server.call('hlen', 'big')).toBe(50)
})

test('the commands show a plan unless given --yes, and never guess an end', async () => {
  const redis = await connect(Redis, server)
  const key = Buffer.from('log\xff', 'latin1')
  await FILL.list(redis, key)
  const on = [server.url, '"log\\xff"']
  const [plan, guess] = await Promise.all([
    heatsink('remove', ...on),
    heatsink('trim', ...on, '--keep', '5', '--yes'),
  ])
  expect(plan).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/a list of 1,700 elements.*Add --yes/s),
  })
  expect(guess).toMatchObject({ code: 1, stderr: expect.stringContaining('--end left or --end right') })
  const trimmed = await heatsink('trim', ...on, '--keep', '5', '--end', 'right', '--yes', '--json')
  expect(JSON.parse(trimmed.stdout)).toMatchObject({
    type: 'list',
    elements: 1700,
    deletes: 1695,
    done: true,
  })
  expect(await redis.lrangeBuffer(key, 0, -1)).toEqual(members.slice(-5))
  expect((await heatsink('remove', ...on, '--yes')).code).toBe(0)
  expect(await redis.dbsize()).toBe(0)
})

test('no write to an empty bucket slips past an export, and the TTL is that of the collection', async () => {
  const { sink, redis } = attachForTest(await connect(Redis, server))
  const [hash, file] = [sink.hash('big', { buckets: 16 }), newFile()]
  await hash.set('first', 1)
  await hash.expire('100s')
  const failing = { ...calm, step: () => Promise.reject(new Error('Disk full')) }
  await expect(removeKey(redis, 'big', file, failing)).rejects.toThrow('Disk full')
  expect(await hash.size()).toBe(1)

  const sender = senderOn(redis)
  const plan = await planRemove(sender, 'big')
  await hash.set('after the plan', 2)
  const step = async () => {
    for (const field of 'abc') await expect(hash.set(field, 3)).rejects.toMatchObject({ code: 'BUCKET_LOST' })
  }
  await remove(sender, 'big', plan, file, { ...calm, step })
  expect(await redis.keys('heatsink:removing:*')).toEqual([])
  await replay(file)
  expect(await redis.hgetall('big')).toEqual({ first: '1', 'after the plan': '2' })
  expect(await redis.ttl('big')).toBeLessThanOrEqual(100)
})

test('the record of a leaderboard is not removed from under its buckets', async () => {
  const { sink, redis } = attachForTest(await connect(Redis, server))
  await sink.leaderboard('board', { ranges: [5] }).set('ann', 1)
  await expect(removeKey(redis, 'board', undefined)).rejects.toThrow(/call delete\(\)/)
})

test.each([['remove'], ['split', '--buckets', '2']])(
  '%s refuses a bucket of a split key',
  async (name, ...flags) => {
    const { sink, redis } = attachForTest(await connect(Redis, server))
    await sink.hash('big', { buckets: 2 }).set('field', 'value')
    const [bucket] = await redis.keys('heatsink:split:*:big:*:[0-9]')
    const { code, stderr } = await heatsink(name, server.url, bucket, ...flags, '--yes')
    expect([code, stderr]).toEqual([1, expect.stringContaining('is part of the split key big')])
    expect(await sink.hash('big').get('field')).toBe('value')
  },
)
