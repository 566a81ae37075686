import fc from 'fast-check'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { attachForTest, forSuite, ready, sentDuring, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startCluster } from '../support/servers.ts'
import { skippingClock } from '../support/skipping-clock.ts'
import { until } from '../support/until.ts'
import { startWire } from '../support/wire.ts'
import { fleetOn, gated, never, sleep, TTL } from './scene.ts'

const server = await serverForFile()
const open = fleetOn(server)
const cluster = forSuite(startCluster)

/** Runs `write` in the middle of a load, and checks that a later caller does not wait for it or get its value. */
async function overtakes({ sink, redis }, key, write, expected = 'fresh', options = TTL) {
  const { loader, started, finish } = gated()
  const early = sink.fetch(key, loader, options)
  await started
  await write()
  expect(await sink.fetch(key, () => 'fresh', options)).toBe(expected)
  finish('stale')
  expect(await early).toBe('stale')
  expect(await redis.get(key)).toBe(JSON.stringify(expected))
}

describe.each(clients)('a write through $name', ({ Redis, Cluster }) => {
  const writer = fleetOn(server, Redis)
  const writes = {
    del: async ({ redis }) => expect(await redis.del('other', 'k')).toBe(0),
    unlink: ({ redis }) => redis.call('UNLINK', Buffer.from('k')),
    getdel: ({ redis }) => redis.getdel('k'),
    'set xx': ({ redis }) => redis.set('k', '1', 'XX'),
    'a set that expires': ({ redis }) => redis.set('k', '1', 'PX', 1).then(() => sleep(3)),
    pipeline: async ({ redis }) =>
      expect(await redis.pipeline().echo('a').del('k').echo('b').exec()).toEqual(
        ['a', 0, 'b'].map((reply) => [null, reply]),
      ),
    multi: async ({ redis }) =>
      expect(await redis.multi().del('k').echo('b').exec()).toEqual([0, 'b'].map((reply) => [null, reply])),
    invalidate: ({ sink }) => sink.invalidate('k'),
  }
  describe.each([false, true])('autopipelining %s', (enableAutoPipelining) => {
    it.each(Object.keys(writes))('beats a load: %s', async (name) => {
      const other = await writer({}, { enableAutoPipelining })
      await overtakes(await open(), 'k', () => writes[name](other))
    })
  })

  it('beats a load from a MULTI that is sent command by command', async () => {
    const { redis } = await writer()
    await overtakes(await open(), 'k', async () => {
      await redis.multi({ pipeline: false })
      await redis.del('k')
      expect(await redis.exec()).toEqual([[null, 0]])
    })
  })

  it('beats a load when the client quits at once', async () => {
    const { redis } = await writer()
    await overtakes(await open(), 'k', () => Promise.all([redis.del('k'), redis.quit()]))
  })

  it.each([false, true])('works across a cluster, autopipelining %s', async (enableAutoPipelining) => {
    const keyPrefix = enableAutoPipelining ? 'auto:' : ''
    const join = async () =>
      attachForTest(
        await ready(new Cluster(cluster.current.seeds, { enableAutoPipelining, keyPrefix })),
        {},
        skippingClock(),
      )
    const [a, b] = [await join(), await join()]
    for (const node of cluster.current.nodes) await node.call('flushall')
    for (const key of ['plain', 'a{tag}b', 'a}b', 'a{b']) await overtakes(a, key, () => b.redis.del(key))
    const keys = Array.from({ length: 60 }, (_, n) => `page:${n}`)
    const loader = vi.fn((asked) => asked)
    expect(await a.sink.fetchMany(keys, loader, { ...TTL, group: 'pages' })).toEqual(keys)
    expect(await b.sink.fetchMany(keys, never, TTL)).toEqual(keys)
    expect(loader).toHaveBeenCalledTimes(1)
    expect(await b.sink.invalidateGroup('pages')).toBe(60)
    const bloom = a.sink.bloom('a}b', { capacity: 100 })
    await bloom.rebuild(() => [1])
    expect([await bloom.mightContain(1), await bloom.mightContain(2)]).toEqual([true, false])
  })
})

it('lets put and SET beat a load, and adds nothing to an ordinary SET', async () => {
  const [a, b] = [await open(), await open({}, { keyPrefix: 'p:' })]
  await overtakes(a, 'p:1', () => b.sink.put('1', 'put', TTL), 'put')
  await overtakes(a, 'p:2', () => b.redis.set('2', '"set"'), 'set')
  await overtakes(a, 'p:3', () => b.redis.del('3'))
  const sets = () => Promise.all([b.redis.set('x', '1'), b.redis.set('x', '1', 'EX', 60)])
  expect(await sentDuring(server, sets)).toEqual({ set: 2 })
})

it('lets a SET of the same bytes beat a refresh', async () => {
  const { sink } = await open()
  const options = { ttl: '10ms', staleIfError: '1m' }
  await sink.put('k', 1, options)
  await sleep(15)
  const { loader, started, finish } = gated()
  const early = sink.fetch('k', loader, options)
  await started
  await server.call('set', 'k', '1')
  finish(2)
  await early
  expect(await sink.fetch('k', never, options)).toBe(1)
})

it('takes back a value that was stored between a DEL and its revocation, but no later SET', async () => {
  const [a, b] = [await open(), await open()]
  const { loader, started, finish } = gated()
  const early = a.sink.fetch('k', loader, TTL)
  await started
  // The revocation waits for the end of a MULTI, which opens the gap.
  await Promise.all([b.redis.del('k'), b.redis.multi({ pipeline: false })])
  finish('stale')
  await early
  expect(await server.call('get', 'k')).toBe('"stale"')
  await b.redis.discard()
  await expect.poll(() => server.call('get', 'k')).toBe(null)

  await a.sink.fetch('k', () => 1, TTL)
  await Promise.all([b.redis.del('k'), b.redis.set('k', '1')])
  expect(await b.redis.get('k')).toBe('1')
})

it('survives a store that is sent twice', async () => {
  const wire = await startWire(server.port)
  onTestFinished(() => wire.stop())
  const { sink, redis } = await fleetOn(wire)()
  redis.on('error', () => {})
  const { loader, started, finish } = gated()
  const early = sink.fetch('k', loader, TTL)
  await started
  wire.holdReplies()
  finish('stale')
  await until(() => server.call('get', 'k'))
  await server.call('set', 'k', '"newer"')
  wire.cut()
  wire.release()
  await early
  expect(await redis.get('k')).toBe('"newer"')
})

it('refuses an older version, also after an invalidation and above 2^53', async () => {
  const { sink, redis } = await open()
  const put = (version) => sink.put('k', String(version), { ...TTL, version })
  expect([await put(10), await put(9), await put(10)]).toEqual([true, false, true])
  await sink.invalidate('k')
  expect([await put(9), await put(2n ** 60n + 1n), await put(2n ** 60n)]).toEqual([false, true, false])
  expect(await redis.get('k')).toBe(`"${2n ** 60n + 1n}"`)
})

it('invalidates a group with its loads, and nothing else', async () => {
  const [a, b] = [await open(), await open()]
  const options = { ...TTL, group: 'pages' }
  await a.sink.preload(
    Array.from({ length: 700 }, (_, n) => `page:${n}`),
    (keys) => keys,
    options,
  )
  await a.sink.put('put', 1, options)
  await a.sink.put('other', 1, TTL)
  await overtakes(
    a,
    'k',
    async () => expect(await b.sink.invalidateGroup('pages')).toBe(701),
    'fresh',
    options,
  )
  expect([await a.redis.exists('page:0', 'put'), await a.redis.exists('other')]).toEqual([0, 1])
  expect(await b.sink.invalidateGroup('pages')).toBe(1)
})

describe('with an ACL', () => {
  const as = async (username, ...rules) => {
    await server.call('acl', 'setuser', username, 'on', 'nopass', '+@all', ...rules)
    return open({}, { username, password: 'x' })
  }

  it('ends leases without scripts', async () => {
    const b = await as('noscripts', '~*', '-@scripting')
    await overtakes(await open(), 'k', () => b.redis.del('k').then(() => b.redis.ping()))
    await overtakes(await open(), 'j', () => b.sink.invalidate('j'))
    expect(b.events.warning).toEqual([])
  })

  it('keeps working when side keys are denied, and says so once', async () => {
    const { sink, redis, events } = await as('narrow', '~app:*')
    for (const n of [1, 2]) {
      expect(await redis.multi().del('app:k').exec()).toEqual([[null, 0]])
      expect(await sink.fetch('app:k', () => n, TTL)).toBe(n)
    }
    expect(events.warning.map(({ message }) => /end leases|fetch/.exec(message)[0])).toEqual([
      'end leases',
      'fetch',
    ])
  })

  it('polls when channels are denied', async () => {
    const [a, b] = [await as('deaf', '~*', 'resetchannels'), await as('deaf')]
    const loader = vi.fn(() => sleep(50, 1))
    expect(await times(2, (n) => [a, b][n].sink.fetch('k', loader, TTL))).toEqual([1, 1])
    expect(loader).toHaveBeenCalledTimes(1)
  })
})

it('never answers with a row older than the last finished write', async () => {
  const fleet = [await open(), await open({}, { enableAutoPipelining: true }), await open()]
  const step = fc.record({ by: fc.nat(2), act: fc.nat(6), delay: fc.nat(12), takes: fc.nat(6) })
  let runs = 0
  const holds = async (steps) => {
    const key = `k${runs++}`
    const options = { ...TTL, group: key }
    let [row, published] = [0, 0]
    const play = async ({ by, act, delay, takes }) => {
      const { sink, redis } = fleet[by]
      await sleep(delay)
      const write = [() => redis.del(key), () => sink.invalidate(key), () => sink.invalidateGroup(key)][act]
      const least = write ? ++row : published
      if (write) await write()
      else expect(await sink.fetch(key, () => sleep(takes, row), options)).toBeGreaterThanOrEqual(least)
      published = Math.max(published, least)
    }
    await Promise.all(steps.map(play))
    expect(await fleet[0].sink.fetch(key, () => row, options)).toBe(row)
  }
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 25 }), holds), {
    seed: 1,
    numRuns: 30,
  })
})
