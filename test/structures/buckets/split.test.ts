import { crc32 } from 'node:zlib'
import { describe, expect, onTestFinished, test } from 'vitest'
import { noop } from '../../../src/base/noop.ts'
import { slotOf } from '../../../src/redis/slots.ts'
import { COUNT_TARGET, SEAL, WRITE_TARGET } from '../../../src/structures/split/scripts.ts'
import { serverForFile } from '../../support/attached.ts'
import { until } from '../../support/until.ts'
import { clientOf, collect, contentOf, fieldsOf, forever, heatsink, hooked, sinkOf, toolOf } from './stage.ts'

const server = await serverForFile()
const layoutOf = async (key = 'h') => JSON.parse(await server.call('get', key))

async function stage(size = 300) {
  const tool = await toolOf(server)
  const model = fieldsOf(size)
  await tool.redis.hset('h', model)
  return {
    ...tool,
    model,
    hash: (await sinkOf(server)).hash('h'),
    /** Starts a split that stands still before the first script that `when` picks, until `resume`. */
    async paused(buckets, when) {
      let open = noop
      const gate = new Promise<void>((resolve) => {
        open = resolve
      })
      let reached = false
      const hook = (...call) => {
        reached ||= when(...call)
        return reached && gate
      }
      const finished = tool.split('h', buckets, {}, hooked(tool.sender, hook))
      finished.catch(noop)
      await until(() => reached)
      return {
        resume() {
          open()
          return finished
        },
      }
    },
  }
}

test('splits, grows, shrinks and reverses, keeping the TTL', async () => {
  const { redis, split, hash, model, liveKeys } = await stage()
  await redis.pexpire('h', 3_600_000)
  const expiryOf = async (key) => (await redis.pttl(key)) + Date.now()
  const deadline = await expiryOf('h')
  for (const buckets of [4, 16, 3]) {
    expect(await split('h', buckets)).toEqual({ changed: true, verified: 300 })
    expect(await split('h', buckets)).toEqual({ changed: false, verified: null })
    await expect(redis.hget('h', 'f1')).rejects.toThrow(/WRONGTYPE/)
    expect(await contentOf(hash)).toEqual(model)
    const keys = await liveKeys()
    expect(keys).toHaveLength(2 + 2 * buckets)
    for (const key of keys) expect(await expiryOf(key)).toBeGreaterThan(deadline - 1000)
  }
  await split('h', null)
  expect(await redis.hgetall('h')).toEqual(model)
  expect(await expiryOf('h')).toBeCloseTo(deadline, -3)
  expect(await liveKeys()).toEqual(['h'])
})

test('another language can read it as the docs say', async () => {
  const { redis, split } = await stage()
  await split('h', 5)
  const { current } = await layoutOf()
  const bucket = crc32('f42') % current.buckets
  const [name] = await redis.keys(`heatsink:split:{*}:h:${current.id}:${bucket}`)
  expect(slotOf(name)).toBe((slotOf('h') + Math.floor((bucket * 16384) / 5)) % 16384)
  expect(await redis.hget(name, 'f42')).toBe('42')
})

test('bytes, large values and every score survive a round trip', async () => {
  const { redis, split } = await toolOf(server)
  const odd = Buffer.from([0xff, 0, 0xc3])
  await redis.hset('h', odd, odd, '', '', 'big', Buffer.alloc(600_000, 1))
  await redis.sadd('s', odd, '', '1', '007')
  await redis.zadd(
    'z',
    '-inf',
    odd,
    'inf',
    '',
    '0.1',
    'a',
    '1e300',
    'b',
    '9007199254740993',
    'c',
    '5e-300',
    'd',
  )
  const read = async () => [
    await redis.hmgetBuffer('h', odd, '', 'big').then((all) => all.map((it) => crc32(it))),
    (await redis.smembersBuffer('s')).sort(Buffer.compare),
    await redis.zrangeBuffer('z', 0, -1, 'WITHSCORES'),
  ]
  const before = await read()
  for (const key of ['h', 's', 'z']) for (const buckets of [3, null]) await split(key, buckets)
  expect(await read()).toEqual(before)
})

test('a splitter killed before any of its scripts harms nothing, and the next one finishes', async () => {
  const { redis, split, sender, liveKeys } = await toolOf(server)
  const hash = (await sinkOf(server)).hash('h')
  for (let dieAt = 0, survived = false; !survived; dieAt++) {
    await redis.flushall()
    const model = fieldsOf(12)
    await redis.hset('h', model)
    let scripts = 0
    survived = await new Promise((resolve) => {
      const dying = hooked(sender, () => scripts++ >= dieAt && Promise.all([resolve(false), forever()]))
      split('h', 2, {}, dying)
        .then(() => split('h', null, {}, dying))
        .then(() => resolve(true))
    })
    // Waiting out a seal takes time, so at most steps only the next splitter sees the state.
    if (dieAt % 3 === 0) {
      await Promise.all([hash.delete('f1'), hash.increment('f2'), hash.set('new', 'x')])
      delete model.f1
      Object.assign(model, { f2: '3', new: 'x' })
    }
    const buckets = dieAt % 2 ? 2 : null
    await split('h', buckets)
    expect(await contentOf(hash), `killed at ${dieAt}`).toEqual(model)
    expect(await liveKeys()).toHaveLength(buckets ? 6 : 1)
  }
})

test('a write between the read and the write of its copy wins', async () => {
  const { hash, model, paused } = await stage()
  const { resume } = await paused(4, (script) => script === WRITE_TARGET)
  await Promise.all([hash.delete('f1'), hash.set('f2', 'newer'), hash.expire('1h')])
  await resume()
  delete model.f1
  expect(await contentOf(hash)).toEqual({ ...model, f2: 'newer' })
  expect(await hash.ttl()).toBeGreaterThan(0)
})

test('callers call off a switch that stalls, and lose no write to it', async () => {
  const { hash, paused } = await stage()
  let sealed = false
  const { resume } = await paused(4, (script) => {
    sealed ||= script === SEAL
    return sealed && script === COUNT_TARGET
  })
  await hash.set('f1', 'during the seal')
  await resume()
  expect([await hash.get('f1'), await hash.buckets()]).toEqual(['during the seal', 4])
})

test.each([4, 7])(
  'a splitter that was overtaken by one going to %i writes nothing stale',
  async (buckets) => {
    const { hash, split, paused, liveKeys } = await stage()
    const { resume } = await paused(4, (script) => script === WRITE_TARGET)
    await hash.delete(Object.keys(fieldsOf(250)))
    await split('h', buckets)
    const outcome = await resume().catch((error) => error.code)
    expect(outcome).toEqual(buckets === 4 ? { changed: true, verified: null } : 'BUSY')
    expect([await hash.size(), await hash.buckets()]).toEqual([50, buckets])
    expect(await liveKeys()).toHaveLength(2 + 2 * buckets)
  },
)

test('verifying mends a copy that went wrong', async () => {
  const { redis, hash, model, paused } = await stage()
  const { resume } = await paused(2, (_, __, args) => args[2] === 'COMPARE')
  const [bucket] = await redis.keys(`*:${(await layoutOf()).move.to.id}:0`)
  const [wrong, missing] = await redis.hkeys(bucket)
  await redis.multi().hset(bucket, wrong, 'wrong').hdel(bucket, missing).exec()
  await resume()
  expect(await contentOf(hash)).toEqual(model)
})

test.each([
  ['a new bucket is evicted', (redis, id) => redis.keys(`*:${id}:0`).then(([key]) => redis.del(key))],
  [
    'a new bucket has a field too many',
    (redis, id) => redis.keys(`*:${id}:0`).then(([key]) => redis.hset(key, 'x', 1)),
  ],
  ['the log is evicted', (redis) => redis.keys('*:changes').then(([key]) => redis.del(key))],
  ['memory runs out', (redis) => redis.config('SET', 'maxmemory', '1')],
])('the copy is dropped if %s', async (_, damage) => {
  onTestFinished(() => server.call('config', 'set', 'maxmemory', '0').then(noop))
  const { redis, hash, model, paused, split, liveKeys } = await stage()
  const { resume } = await paused(2, (_, __, args) => args[2] === 'COMPARE')
  await hash.set('f1', 'newer')
  await damage(redis, (await layoutOf()).move.to.id)
  await expect(resume()).rejects.toThrow(/the copy was dropped/)
  expect(await liveKeys()).toHaveLength(4)
  await redis.config('SET', 'maxmemory', '0')
  await split('h', 2)
  expect(await contentOf(hash)).toEqual({ ...model, f1: 'newer' })
})

test('clearing during a split stops it and leaves nothing', async () => {
  const { hash, paused, liveKeys } = await stage()
  const { resume } = await paused(4, (script) => script === WRITE_TARGET)
  await hash.clear()
  await expect(resume()).rejects.toThrow(/was deleted/)
  expect(await liveKeys()).toEqual([])
})

test('an iteration that spans a split misses nothing', async () => {
  const { hash, split, model } = await stage(2000)
  const entries = hash.entries({ count: 50 })
  const first = (await entries.next()).value
  await split('h', 4)
  expect(Object.fromEntries([first, ...(await collect(entries))])).toEqual(model)
})

test('a denied RENAME leaves the plain key as it was', async () => {
  const { liveKeys } = await stage()
  await server.call('acl', 'setuser', 'tool', 'reset', 'on', '>pw', '~*', '+@all', '-rename')
  const { redis, split } = await toolOf(server)
  await redis.auth('tool', 'pw')
  await expect(split('h', 4)).rejects.toThrow(/can't run|no permissions/)
  expect([await liveKeys(), await redis.hlen('h')]).toEqual([['h'], 300])
})

describe('the command', () => {
  const run = (...args) => heatsink('split', server.url, ...args).result

  test('shows a plan that names clients of the plain key, and changes nothing', async () => {
    const { hash, liveKeys } = await stage()
    const unaware = await clientOf(server)
    const [, address] = /\baddr=(\S+)/.exec(await unaware.client('INFO'))
    const timer = setInterval(
      () => Promise.all([unaware.hget('h', 'f1'), unaware.get('other'), hash.increment('n')]).catch(noop),
      10,
    )
    const [json, text] = await Promise.all([
      run('h', '--json', '--duration', '1s'),
      run('h', '--duration', '1s'),
    ])
    clearInterval(timer)
    expect(JSON.parse(json.stdout)).toMatchObject({
      type: 'hash',
      from: null,
      to: 16,
      done: false,
      headroom: [{ enough: true }],
      plainClients: [{ address, commands: ['hget'] }],
    })
    expect(text.stdout).toMatch(new RegExp(`Suggested: 16.*headroom.*${address} .*HGET.*Add --yes`, 's'))
    expect(await liveKeys()).toEqual(['h'])
  })

  test('resumes after kill -9, and exits 0 when it is already done', async () => {
    const { hash, model } = await stage(6000)
    const { child, result } = heatsink('split', server.url, 'h', '--buckets', '4', '--rate', '1000', '--yes')
    await until(async () => (await layoutOf()).move.at.members > 0, { timeoutMs: 50_000 })
    child.kill('SIGKILL')
    await result
    await hash.set('f1', 'newer')
    const resumed = await run('h', '--yes')
    expect(resumed.stderr).toMatch(/^Copying: [1-9].* of 6,000/)
    expect(resumed.stdout).toMatch(/Done: h is in 4 buckets, with 6,000 fields verified/)
    expect(await contentOf(hash)).toEqual({ ...model, f1: 'newer' })
    expect(await run('h', '--buckets', '4', '--yes')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Already done/),
    })
  })

  test('refuses a missing key, another type, and too little memory', async () => {
    const { redis, liveKeys } = await stage(20_000)
    await redis.rpush('list', 'a')
    onTestFinished(() => server.call('config', 'set', 'maxmemory', '0').then(noop))
    await redis.config('SET', 'maxmemory', Number((await server.info('memory')).used_memory) + 300_000)
    const results = await Promise.all(['none', 'list', 'h'].map((key) => run(key, '--yes')))
    expect(results.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
      [/^1 .*does not exist/, /^1 .*is a list/, /^1 .*--force/].map((it) => expect.stringMatching(it)),
    )
    expect(await liveKeys()).toEqual(['h', 'list'])
  })
})
