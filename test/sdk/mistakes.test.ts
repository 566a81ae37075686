import { describe, expect, test } from 'vitest'
import { Policy } from '../../src/policy/policy.ts'
import { opener, sentDuring, serverForFile } from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()

test.each([
  [{ match: 'product:{id}', maxStale: '1s' }, /is a template, not a glob; write \* for \{id\}/],
  [{ match: '“product:*”' }, /curly quote/],
  [{ match: '^product:.*$' }, /regular expression/],
  [{ match: 'p:*', observe: true }, /nothing to observe/],
  [{ match: 'p:*', ttl: '1s' }, /"maxStale"/],
])('a rule that could only do nothing is refused: %j', (rule, message) => {
  expect(() => new Policy({ rules: [rule] })).toThrow(message)
})

test('a rule that only hides leaves the next match to apply', () => {
  const policy = new Policy({
    rules: [
      { match: '*:token', hide: true },
      { match: 'user:*', maxStale: '1s' },
    ],
  })
  expect([policy.ruleFor('user:1:token').maxStale, policy.hiddenBy('user:1:token')]).toEqual([
    1000,
    '*:token',
  ])
})

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('a pipeline keeps its class, length, custom commands and first commands', async () => {
    const { redis } = await open({})
    redis.defineCommand('echoed', { numberOfKeys: 0, lua: 'return ARGV[1]' })
    const pipeline = redis.pipeline().echoed('a').incr('n')
    expect(pipeline).toBeInstanceOf(redis.multi().constructor)
    expect(pipeline).toHaveLength(2)
    expect((await pipeline.exec()).flat()).toEqual([null, 'a', null, 1])
    expect(await redis.pipeline([['incr', 'n']]).exec()).toEqual([[null, 2]])
  })

  test('a pipeline that a subclass has wrapped still runs through the wrapper', async () => {
    class Wrapping extends Redis {
      pipeline() {
        const pipeline = super.pipeline()
        const incr = pipeline.incr.bind(pipeline)
        return Object.assign(pipeline, { incr: (key) => incr(`wrapped:${key}`) })
      }
    }
    const { redis } = await opener(Wrapping, server)({})
    const pipeline = redis.pipeline()
    pipeline.incr('n')
    expect(await pipeline.exec()).toEqual([[null, 1]])
    expect(await server.call('get', 'wrapped:n')).toBe('1')
  })

  test('a wrapped exec gives its own results under a rule, or rejects with nothing run', async () => {
    class Unwrapping extends Redis {
      pipeline() {
        const pipeline = super.pipeline()
        const exec = pipeline.exec.bind(pipeline)
        return Object.assign(pipeline, { exec: async () => ({ values: (await exec()).map(([, n]) => n) }) })
      }
    }
    const rules = [{ match: 'few', limit: { perSecond: 2 }, breaker: true }]
    const { redis } = await opener(Unwrapping, server)({ rules })
    const increment = () => redis.pipeline().incr('few').incr('any').exec()
    expect(await increment()).toEqual({ values: [1, 1] })
    expect(await increment()).toEqual({ values: [2, 2] })
    await expect(increment()).rejects.toMatchObject({ code: 'RATE_LIMITED' })
    expect(await server.call('mget', 'few', 'any')).toEqual(['2', '2'])
  })

  test.each([[[]], [[{ match: '*', maxStale: '1s' }]]])(
    'a transaction inside a pipeline runs: %j',
    async (rules) => {
      const { redis } = await open({ rules })
      expect(await redis.pipeline().multi().incr('n').exec().exec()).toEqual([
        [null, 'OK'],
        [null, 'QUEUED'],
        [null, [1]],
      ])
    },
  )

  test('a rule that lacks the keyPrefix is reported with the glob to write', async () => {
    const { sink } = await open({ rules: [{ match: 'k*', maxStale: '1s' }] }, { keyPrefix: 'app:' })
    expect(sink.stats().warnings).toMatchObject([{ code: 'rule-unreachable', remedy: 'Write "app:k*".' }])
    sink.setPolicy({ rules: [{ match: 'app:k*', maxStale: '1s' }] })
    expect(sink.stats().warnings).toEqual([])
  })

  test('a key that is warmed before it exists is kept warm as whatever it becomes', async () => {
    const { redis, sink, clock, report } = await open({ rules: [{ match: '*', maxStale: '1h' }] })
    await sink.warm(['later'])
    await server.call('hset', 'later', 'a', '1')
    await expect.poll(() => sink.stats().cache.entries).toBe(0)
    await expect
      .poll(() => {
        clock.advance(50)
        return report('later').cache
      })
      .toBe('cached')
    const sent = await sentDuring(server, async () =>
      expect(await redis.hgetall('later')).toEqual({ a: '1' }),
    )
    expect(sent).toEqual({})
  })

  test('an open WATCH is named as the reason why nothing is cached', async () => {
    const { redis, sink, report } = await open({ rules: [{ match: '*', maxStale: '1h' }] })
    await sink.warm(['k'])
    await redis.watch('other')
    expect(report('k').cache).toBe('transaction')
  })
})
