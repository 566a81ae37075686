import { describe, expect, test } from 'vitest'
import { keysOfSplit } from '../../../src/structures/buckets/marker.ts'
import { restoreMarker } from '../../../src/structures/split/splitter.ts'
import { forTest } from '../../faults/scene.ts'
import { sentDuring, serverForFile, times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { until } from '../../support/until.ts'
import { startWire } from '../../support/wire.ts'
import { collect, contentOf, fieldsOf, sinkOf, toolOf } from './stage.ts'

const server = await serverForFile()
const code = (code: string) => expect.objectContaining({ code })
const LAYOUTS = [{ buckets: undefined }, { buckets: 8 }]

describe.each(clients)('$name', (library) => {
  describe.each(LAYOUTS)('buckets: $buckets', (layout) => {
    test('a hash answers as Redis does', async () => {
      const hash = (await sinkOf(server, { stringNumbers: library.major === 5 }, library)).hash('h', layout)
      expect([await hash.get('a'), await hash.size(), await hash.ttl(), await hash.expire('1m')]).toEqual([
        null,
        0,
        null,
        false,
      ])
      expect(await server.call('keys', 'h')).toEqual([])
      const bytes = Buffer.from([0, 255, 128])
      const answers = await Promise.all([
        hash.set('a', 1),
        hash.set('a', ''),
        hash.get('a'),
        hash.setIfAbsent('a', 'no'),
        hash.setMany(
          new Map<any, any>([
            ['b', 2n],
            [bytes, bytes],
          ]),
        ),
        hash.increment('b', -5),
        hash.getMany(['none', 'b', 'none']),
        hash.getBuffer(bytes),
        hash.delete(bytes, ['none']),
        hash.has('b'),
        hash.size(),
      ])
      expect(answers).toEqual([true, false, '', false, 2, -3, [null, '-3', null], bytes, 1, true, 2])
      expect(await contentOf(hash)).toEqual({ a: '', b: '-3' })
      expect(await hash.buckets()).toBe(layout.buckets ?? null)
      expect([await hash.getMany([]), await hash.setMany({}), await hash.delete()]).toEqual([[], 0, 0])
    })

    test('a set answers as Redis does', async () => {
      const set = (await sinkOf(server, { enableAutoPipelining: true }, library)).set('s', layout)
      const answers = await Promise.all([
        set.add('a', 'b', 'a', 7),
        set.delete(['b', 'c']),
        set.has(7),
        set.hasMany(['a', 'b']),
        set.size(),
      ])
      expect(answers).toEqual([3, 1, true, [true, false], 2])
      expect((await collect(set)).sort()).toEqual(['7', 'a'])
    })

    test('writes whose replies were lost apply once, even if the key was split meanwhile', async () => {
      const wire = await forTest(startWire(server.port))
      const hash = (await sinkOf(wire, {}, library)).hash('h', layout)
      const other = (await sinkOf(server)).hash('h')
      await hash.setMany({ n: 1, gone: 'old' })
      wire.holdReplies()
      const writes = Promise.all([hash.increment('n', 10), hash.set('gone', 'new')])
      await until(async () => (await other.getMany(['n', 'gone'])).join() === '11,new')
      await other.delete('gone')
      await (await toolOf(server)).split('h', 3)
      wire.cut()
      wire.releaseReplies()
      expect(await writes).toEqual([11, false])
      expect(await contentOf(hash)).toEqual({ n: '11' })
    })
  })
})

describe.each(LAYOUTS)('buckets: $buckets', (layout) => {
  test('an increment is exact or refused, and a failure touches no other call', async () => {
    const hash = (await sinkOf(server)).hash('h', layout)
    const most = Number.MAX_SAFE_INTEGER
    await hash.setMany({ high: most - 1, low: 1 - most, huge: '9223372036854775807', word: 'x' })
    const [high, over, under, huge, word, fine] = await Promise.all(
      [
        ['high', 1],
        ['high', 1],
        ['low', -2],
        ['huge', 1],
        ['word', 1],
        ['n', 1],
      ].map(([field, by]) => hash.increment(field, by as number).catch((error) => error)),
    )
    expect([high, over, under, huge, fine]).toEqual([
      most,
      code('OUT_OF_RANGE'),
      code('OUT_OF_RANGE'),
      code('OUT_OF_RANGE'),
      1,
    ])
    expect(word.message).toMatch(/not an integer/)
    expect(await hash.getMany(['high', 'low'])).toEqual([String(most), String(1 - most)])
  })

  test('a large batch is cut up, and pages cover it', async () => {
    const hash = (await sinkOf(server)).hash('h', layout)
    const fields = fieldsOf(9000)
    expect(await hash.setMany(fields)).toBe(9000)
    const first = await hash.page({ count: 100 })
    expect(first.items.length).toBeLessThan(200)
    const second = await (await sinkOf(server)).hash('h').page({ cursor: first.cursor, count: 100 })
    expect(second.items).not.toContainEqual(first.items[0])
    expect(await contentOf(hash)).toEqual(fields)
  })

  test('a TTL can be set, lifted and reached', async () => {
    const hash = (await sinkOf(server)).hash('h', layout)
    const other = (await sinkOf(server)).hash('h', layout)
    await hash.setMany(fieldsOf(3))
    expect(await other.expire('1h')).toBe(true)
    await hash.setMany(fieldsOf(100))
    expect(await hash.ttl()).toBeGreaterThan(3_000_000)
    for (const key of await server.call<string[]>('keys', '*'))
      expect(await server.call('pttl', key)).toBeGreaterThan(0)
    await hash.persist()
    expect(await other.ttl()).toBe(null)
    for (const key of await (await toolOf(server)).liveKeys()) expect(await server.call('pttl', key)).toBe(-1)
    await hash.expire('50ms')
    await until(async () => (await server.call('exists', 'h')) === 0)
    expect([
      await other.get('f1'),
      await hash.set('f2', 'again'),
      await other.size(),
      await other.ttl(),
    ]).toEqual([null, true, 1, null])
  })

  test.each([[], ['-unlink']])('clear leaves nothing, and other handles notice %s', async (...denied) => {
    await server.call(
      'acl',
      'setuser',
      'app',
      'reset',
      'on',
      '>pw',
      '~h',
      '~heatsink:split:*',
      '+@all',
      ...denied,
    )
    const hash = (await sinkOf(server, { username: 'app', password: 'pw' })).hash('h', layout)
    const other = (await sinkOf(server)).hash('h')
    await hash.setMany(fieldsOf(3000))
    expect(await other.get('f1')).toBe('1')
    await hash.clear()
    expect(await (await toolOf(server)).liveKeys()).toEqual([])
    expect(await other.get('f1')).toBe(null)
  })
})

test('a TTL that ends at once still reaches every bucket', async () => {
  const hash = (await sinkOf(server)).hash('h', { buckets: 8 })
  await hash.setMany(fieldsOf(50))
  await hash.expire('1ms')
  for (const key of await server.call<string[]>('keys', '*'))
    expect(await server.call('pttl', key)).not.toBe(-1)
})

test('a plain key stays an ordinary one, under the keyPrefix', async () => {
  const hash = (await sinkOf(server, { keyPrefix: 'app:' })).hash('h')
  await server.call('hset', 'app:h', 'a', '1')
  await hash.increment('a')
  expect(await server.call('hget', 'app:h', 'a')).toBe('2')
  await (await toolOf(server)).split('app:h', 4)
  expect([await hash.get('a'), await hash.buckets()]).toEqual(['2', 4])
})

test('calls made together share a command, and closing loses none', async () => {
  const sink = await sinkOf(server)
  const sent = await sentDuring(server, () => times(200, () => sink.hash('h').increment('n')))
  expect((sent.eval ?? 0) + (sent.evalsha ?? 0)).toBe(1)
  const last = sink.hash('h').increment('n')
  const hash = sink.hash('h')
  await sink.close()
  expect(await last).toBe(201)
  await expect(hash.get('n')).rejects.toEqual(code('CLOSED'))
})

test('processes that create one collection at once agree on it', async () => {
  const sinks = await times(4, () => sinkOf(server))
  await Promise.all(sinks.map((sink, n) => sink.hash('h', { buckets: 2 + n }).increment('n')))
  expect(await sinks[0].hash('h').get('n')).toBe('4')
})

test.each(['data', 'state'])(
  'a bucket whose %s key is lost is an error, and an empty one is not',
  async (lost) => {
    const hash = (await sinkOf(server)).hash('h', { buckets: 2 })
    await hash.set('a', 1)
    await hash.delete('a')
    expect(await hash.size()).toBe(0)
    await hash.setMany(fieldsOf(10))
    const { data } = await keysOfSplit((await toolOf(server)).sender, 'h')
    const inFirst = await server.call<string[]>('hkeys', data[0])
    const inSecond = await server.call<string[]>('hkeys', data[1])
    await server.call('del', lost === 'data' ? data[0] : `${data[0]}:state`)
    const calls = [
      hash.get(inFirst[0]),
      hash.set(inFirst[0], 1),
      hash.size(),
      contentOf(hash),
      hash.has(inSecond[0]),
    ]
    expect(await Promise.all(calls.map((call) => call.catch((error) => error.code)))).toEqual([
      ...Array(4).fill('BUCKET_LOST'),
      true,
    ])
    await hash.clear()
    expect(await hash.set('a', 1)).toBe(true)
  },
)

test('a deleted marker is an error at once, until it is restored or the rest is cleared', async () => {
  const { sender, liveKeys } = await toolOf(server)
  const hash = (await sinkOf(server)).hash('h', { buckets: 4 })
  await hash.setMany(fieldsOf(20))
  await server.call('del', 'h')
  await expect(hash.get('f1')).rejects.toEqual(code('BUCKET_LOST'))
  await expect((await sinkOf(server)).hash('h').set('f1', 'x')).rejects.toThrow(/--restore/)
  expect(await restoreMarker(sender, 'h')).toBe(true)
  expect(await contentOf(hash)).toEqual(fieldsOf(20))

  await server.call('del', 'h')
  await server.call('hset', 'h', 'mine', '1')
  await expect(hash.get('mine')).rejects.toEqual(code('BUCKET_LOST'))
  await expect(restoreMarker(sender, 'h')).rejects.toThrow(/move the hash/)
  await hash.clear()
  expect(await liveKeys()).toEqual([])
})

test('a lost record is written again, and the listed keys are all that there are', async () => {
  const { sender, liveKeys } = await toolOf(server)
  await (await sinkOf(server)).hash('h', { buckets: 4 }).setMany(fieldsOf(20))
  const before = await liveKeys()
  const { all } = await keysOfSplit(sender, 'h')
  expect(all).toEqual(expect.arrayContaining(before))
  await server.call('del', all.at(-1))
  expect(await (await sinkOf(server)).hash('h').size()).toBe(20)
  expect(await liveKeys()).toEqual(before)
})

test('another type or a newer layout is a conflict', async () => {
  const sink = await sinkOf(server)
  await sink.set('split', { buckets: 2 }).add('a')
  await server.call('set', 'text', 'secret')
  await server.call('set', 'newer', '{"heatsinkSplit":2}')
  for (const key of ['split', 'text', 'newer']) {
    await expect(sink.hash(key).set('a', 1)).rejects.toEqual(code('LAYOUT_CONFLICT'))
    await expect(sink.hash(key).clear()).rejects.toEqual(code('LAYOUT_CONFLICT'))
  }
  expect(await server.call('get', 'text')).toBe('secret')
})

test('bad input is refused before anything is written', async () => {
  const sink: any = await sinkOf(server)
  expect(() => sink.hash('h', { bucket: 2 })).toThrow(/did you mean "buckets"/)
  expect(() => sink.set('s', { buckets: 0 })).toThrow(/from 1 to 1024/)
  expect(() => sink.hash()).toThrow(/must be text/)
  const hash = sink.hash('h')
  const calls = [
    hash.set('a', undefined),
    hash.set('a', Number.NaN),
    hash.setMany({ a: 1, b: {} }),
    hash.setMany(['ab']),
    hash.increment('a', 0.5),
    hash.expire(60),
    hash.page({ cursor: '17' }),
  ]
  expect(await Promise.all(calls.map((call) => call.catch((error) => error.code)))).toEqual(
    calls.map(() => 'INVALID_ARGUMENT'),
  )
  expect(await server.call('dbsize')).toBe(0)
})
