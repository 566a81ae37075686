import { describe, expect, test } from 'vitest'
import { CACHE_ALL, opener, serverForFile } from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()
const hasFieldTtls = (await server.call('command', 'info', 'hpttl'))[0] !== null

describe.runIf(hasFieldTtls).each(clients)('$name on a server with field TTLs', ({ Redis }) => {
  async function open(denied) {
    // Without tracking, only the TTL can end a cached read before maxStale.
    await server.call('acl', 'setuser', 'app', 'reset', 'on', '>pw', '~*', '+@all', '-client', ...denied)
    await server.call('hset', 'h', 'brief', '1', 'lasting', '2')
    await server.call('hpexpire', 'h', 5000, 'fields', 1, 'brief')
    return opener(Redis, server)(CACHE_ALL, { username: 'app', password: 'pw' })
  }

  test.each([
    ['hget', ['brief'], null],
    ['hexists', ['brief'], 0],
    ['hmget', ['lasting', 'brief'], ['2', null]],
    ['hgetall', [], { lasting: '2' }],
    ['hvals', [], ['2']],
  ])('%s does not outlive a field', async (name, args, after) => {
    const { redis, clock, cached } = await open([])
    expect(await cached(() => redis[name]('h', ...args))).not.toEqual(after)
    await server.call('hdel', 'h', 'brief')
    clock.jump(5000)
    expect(await redis[name]('h', ...args)).toEqual(after)
  })

  test('a field without a TTL is cached for the whole of maxStale', async () => {
    const { redis, clock, cached } = await open([])
    await cached(() => redis.hget('h', 'lasting'))
    await server.call('del', 'h')
    clock.jump(6000)
    expect(await redis.hget('h', 'lasting')).toBe('2')
  })

  test.each([
    ['hlen', [], ['tracking-denied']],
    ['hgetall', ['-hpttl'], ['tracking-denied', 'ttl-denied']],
  ])('%s with %o cannot be bounded, and the report says so', async (name, denied, warnings) => {
    const { redis, sink, report, events } = await open(denied)
    await expect.poll(() => redis[name]('h').then(() => report('h').cache)).toBe('member-ttl')
    expect(sink.stats().cachedReads).toBe(0)
    expect(events.warning.map(({ code }) => code).sort()).toEqual(warnings)
  })
})
