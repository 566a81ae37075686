import { renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { attach } from '../../src/index.ts'
import { CACHE_ALL, connect, opener, sentDuring, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { tempFolder } from '../support/folders.ts'
import { until } from '../support/until.ts'

const server = await serverForFile()

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  test('setPolicy takes effect at once, and a bad policy leaves the old one', async () => {
    const { redis, sink, cached, events } = await open(CACHE_ALL)
    await cached(() => redis.get('k'))
    expect(() => sink.setPolicy({ rules: [{ match: '*', maxStale: 5 }] })).toThrow(
      /rules\[0\].maxStale must be/,
    )
    expect(await sentDuring(server, () => redis.get('k'))).toEqual({})
    sink.setPolicy({ rules: [{ match: 'k', exact: true }, ...CACHE_ALL.rules] })
    expect(await sentDuring(server, () => redis.get('k'))).toEqual({ get: 1 })
    expect(events.policy).toHaveLength(1)
  })

  test('a policy file is reloaded; while it is broken or gone, the last good policy stays', async () => {
    const yaml = (match) => `rules:\n  - match: ${match}\n    pin: true\n    maxStale: 1h\n`
    const policyFile = join(tempFolder({ 'policy.yaml': yaml('a') }), 'policy.yaml')
    const { redis, sink, clock, events } = await open({ policyFile })
    const ruleOf = (key) => redis.get(key).then(() => sink.hotKeys().find((row) => row.key === key).rule)
    const polled = (condition) => until(() => clock.advance(250) ?? condition())
    expect(await ruleOf('a')).toBe('a')

    writeFileSync(policyFile, yaml('a').replace('1h', 'soon'))
    await polled(() => events.warning.length === 1)
    expect(events.warning[0]).toMatchObject({
      code: 'policy-refused',
      message: expect.stringMatching(/line 4/),
    })
    rmSync(policyFile)
    await polled(() => events.warning.length === 2)
    expect(await ruleOf('a')).toBe('a')

    writeFileSync(`${policyFile}.new`, yaml('b'))
    renameSync(`${policyFile}.new`, policyFile)
    await polled(() => events.policy.length === 1)
    expect([await ruleOf('a'), await ruleOf('b')]).toEqual([null, 'b'])
    expect(sink.stats().warnings).toEqual([])
  })

  test('bad options are refused with the fix', async () => {
    const redis = await connect(Redis, server)
    expect(() => attach(redis, { policyFile: 'p.yaml', rules: [] })).toThrow(/rules cannot be given beside/)
    expect(() => attach(redis, { policyFile: '' })).toThrow(/policyFile must be a path/)
    expect(() => attach(redis, { policyfile: 'p.yaml' })).toThrow(/did you mean "policyFile"/)
    expect(() => attach(redis, { policyFile: join(tempFolder(), 'none.yaml') })).toThrow(
      /none.yaml.*no such file/,
    )
  })

  test('observe mode counts what it would have cached, and caches nothing', async () => {
    const { redis, sink, clock, report } = await open({ rules: [{ ...CACHE_ALL.rules[0], observe: true }] })
    const sent = await sentDuring(server, async () => {
      for (const interruption of [() => redis.set('k', 1), () => clock.advance(10_000), () => {}]) {
        for (let n = 0; n < 10; n++) await redis.get('k')
        await interruption()
      }
    })
    expect(sent).toEqual({ get: 30, set: 1 })
    expect(sink.stats()).toMatchObject({ cachedReads: 0, wouldCacheReads: 27 })
    expect(report('k').cache).toBe('observing')
  })

  test.each([
    ['bypass()', (sink, on) => sink.bypass(on)],
    ['the policy', (sink, bypass) => sink.setPolicy({ ...CACHE_ALL, bypass })],
  ])('%s sends everything straight to Redis, until it is switched back', async (_, toggle) => {
    const { redis, sink, cached } = await open(CACHE_ALL)
    await cached(() => redis.get('k'))
    const { reads } = sink.stats()
    toggle(sink, true)
    const sent = await sentDuring(server, () => times(20, (n) => (n ? redis.get('k') : redis.mget('k'))))
    expect(sent).toEqual({ get: 19, mget: 1 })
    expect(sink.stats()).toMatchObject({
      bypassed: true,
      reads,
      cache: { entries: 0 },
      tracking: { state: 'idle' },
    })
    await server.call('set', 'k', 'new')
    toggle(sink, false)
    expect(await cached(() => redis.get('k'))).toBe('new')
  })

  test('hide keeps names and members out of every report, event and error', async () => {
    const rules = [
      { match: 'token:a*', pin: true },
      { match: 'token:*', hide: true },
    ]
    const { redis, sink, drive, events } = await open({ rules })
    await drive(40, 3, () => redis.hget('token:asecret:data', 'secretfield'))
    const error = await sink.warm(['token:asecret:data']).catch(String)
    expect(sink.hotKeys()).toMatchObject([{ key: 'token:*', template: 'token:*', hot: true }])
    expect(sink.hotMembers('token:asecret:data')).toEqual([])
    expect(JSON.stringify([sink.hotKeys(), sink.templates(), sink.stats(), events, error])).not.toContain(
      'secret',
    )
  })

  test('hide also removes what was learned before the rule', async () => {
    const { redis, sink } = await open()
    await redis.get('token:secret:1')
    sink.setPolicy({ rules: [{ match: 'token:*', hide: true }] })
    expect(JSON.stringify([sink.hotKeys(), sink.templates()])).not.toContain('secret')
  })

  test('a rule that can never apply is a warning, and a process warning if nobody listens', async () => {
    const policy = {
      rules: [
        { match: 'a:*', maxStale: '1s' },
        { match: 'a:b', exact: true },
      ],
    }
    const emitWarning = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
    const { sink, events } = await open(policy)
    await expect.poll(() => events.warning).toMatchObject([{ code: 'rule-unreachable' }])
    expect(emitWarning).not.toHaveBeenCalled()
    sink.removeAllListeners('warning').setPolicy(policy)
    await expect
      .poll(() => emitWarning.mock.calls[0]?.[0])
      .toMatch(/"a:b" never applies.*narrower rule first/)
    emitWarning.mockRestore()
  })
})
