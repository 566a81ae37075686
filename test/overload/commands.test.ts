import { describe, expect, onTestFinished, test } from 'vitest'
import { Engine } from '../../src/engine/engine.ts'
import { Policy } from '../../src/policy/policy.ts'
import { defineScript } from '../../src/redis/script.ts'
import { ioredisAdapter } from '../../src/sdk/ioredis/adapter.ts'
import { CACHE_ALL, ready, times } from '../support/attached.ts'
import { manualClock, seededRandom } from '../support/clock.ts'
import { setupsForFile } from './setups.ts'

const APPEND = defineScript(`return redis.call('APPEND', KEYS[1], ARGV[1])`)
const READ = defineScript(`return redis.call('GET', KEYS[1])`)

describe.each(await setupsForFile())('$name', ({ create, serverOf, direct }) => {
  function install(redis, policy = {}) {
    const adapter = ioredisAdapter(redis)
    const parts = { clock: manualClock(), random: seededRandom(), emit() {} }
    const engine = new Engine({ link: adapter.link, policy: new Policy(policy), ...parts })
    adapter.install(engine, () => {})
    onTestFinished(() => engine.close())
    return engine.commands
  }

  test.each([
    ['', {}],
    ['app:', CACHE_ALL],
    ['app:', { rules: [{ match: '*', limit: { perSecond: 1000 } }] }],
  ])('own commands keep their place among those of the client (prefix %j)', async (keyPrefix, policy) => {
    const redis = await ready(create({ keyPrefix }))
    const commands = install(redis, policy)
    const results = await times(6, (n) => {
      const key = `${keyPrefix}k${n}`
      return Promise.all([
        redis.set(`k${n}`, 'a'),
        commands.call('append', key, 'b'),
        redis.get(`k${n}`),
        commands.eval(APPEND, [key], ['c']),
        redis.append(`k${n}`, 'd'),
        commands.eval(READ, [key], [], true),
        commands.call('get', key),
      ])
    })
    const all = Buffer.from('abcd')
    for (const result of results) expect(result).toEqual(['OK', 2, 'ab', 3, 4, all, all])
  })

  test('they work before the client is ready, and after scripts are flushed', async () => {
    const redis = create()
    const commands = install(redis)
    expect(await commands.eval(APPEND, ['k'], ['a'])).toBe(1)
    await (await serverOf('k')).call('script', 'flush')
    const [, length] = await Promise.all([redis.get('k'), commands.eval(APPEND, ['k'], ['b'])])
    expect(length).toBe(2)
    expect(await direct('get', 'k')).toBe('ab')
  })

  test('an error from Redis holds no values', async () => {
    const redis = await ready(create())
    const commands = install(redis)
    const [, error] = await Promise.all([
      redis.set('k', 'v'),
      commands.call('hset', 'k', 'field', 'secret').catch((caught) => caught),
    ])
    expect(error.message).toMatch(/^WRONGTYPE/)
    expect(JSON.stringify(error)).not.toContain('secret')
  })
})
