import fc from 'fast-check'
import { expect, test } from 'vitest'
import { type Frame, MAX_KEYS, merge } from '../../../src/server/history/frame.ts'
import { onEachDatabase } from '../support.ts'
import { watching } from './scene.ts'

const MINUTE = 60_000
const HOUR = 60 * MINUTE

const second = (rates: Record<string, number>): Frame => {
  const all = Object.values(rates).reduce((sum, rate) => sum + rate, 0)
  const keys = Object.entries(rates).map(([key, rate]): Frame['keys'][number] => [
    key,
    [rate, rate, rate, 0, 0, 0],
  ])
  return { seconds: 1, agentSeconds: 1, all: [all, all], nodes: [['a:1', [all, all]]], keys }
}

test('merging in any grouping keeps the peak and the mean', () => {
  const groups = fc.array(fc.array(fc.nat(100_000), { minLength: 1 }), { minLength: 1 })
  fc.assert(
    fc.property(groups, (rates) => {
      const merged = merge(
        rates.map((group) => merge(group.map((rate) => second(rate % 3 ? { k: rate } : {})))),
      )
      const listed = rates.flat().map((rate) => (rate % 3 ? rate : 0))
      const [mean, peak] = merged.keys[0]?.[1] ?? [0, 0]
      expect(peak).toBe(Math.max(...listed))
      expect(Math.abs(mean - listed.reduce((a, b) => a + b) / listed.length)).toBeLessThanOrEqual(1)
    }),
    { seed: 8 },
  )
})

test('a short spike outlasts busier keys in a full frame', () => {
  const steady = Object.fromEntries(Array.from({ length: MAX_KEYS }, (_, i) => [`k${i}`, 500]))
  const merged = merge([second({ ['__proto__']: 2000 }), ...Array(59).fill(second(steady))])
  expect(merged.keys).toHaveLength(MAX_KEYS)
  expect(merged.keys[0]).toEqual(['__proto__', [33.33, 2000, 33.33, 0, 0, 0]])
})

onEachDatabase((storage) => {
  test('gets coarser with age, keeps peaks, stays bounded, and survives a restart', async () => {
    const options = { storage: await storage() }
    let server = await watching(options)
    const { clock } = server.time
    const start = clock.now()
    await server.parts.deployments.resolve({ name: 'shop', nodes: [] })
    const record = async (times: number, everyMs: number, rates: Record<string, number>) => {
      for (let i = 0; i < times; i++) {
        await server.parts.history.record([['shop', second(rates)]])
        clock.jump(everyMs)
      }
    }
    const pointsSince = async (from: number) => (await server.get(`/api/key?key=usual&from=${from}`)).history
    await record(24, 1000, { usual: 100 })
    await record(1, 1000, { usual: 60_100, rare: 9000 })
    await record(35, 1000, { usual: 100 })
    expect(await pointsSince(start)).toHaveLength(60)
    expect(await server.parts.history.baseline('shop', ['usual'])).toEqual(new Map())

    await server.stop()
    server = await watching(options, server.time)
    await record(20, MINUTE, { usual: 100 })
    expect((await pointsSince(start))[2]).toMatchObject({
      stepMs: 10_000,
      accessesPerSec: 6100,
      peakPerSec: 60_100,
    })
    expect([...(await server.parts.history.baseline('shop', ['usual', 'rare']))]).toEqual([
      ['usual', 100],
      ['rare', 0],
    ])

    await record(4, HOUR, { usual: 100 })
    const points = await pointsSince(start)
    expect(points[0]).toMatchObject({ stepMs: MINUTE, accessesPerSec: 1100, peakPerSec: 60_100 })
    expect(points.at(-1).at).toBe(clock.now() - HOUR)

    await record(40, 24 * HOUR, { usual: 100 })
    const from = new Date(start).toISOString()
    expect((await server.get(`/api/history?from=${from}`))[0]).toMatchObject({
      stepMs: 24 * HOUR,
      peakPerSec: 69_100,
      cpu: null,
    })
    expect((await server.get(`/api/history/node?node=a:1&from=${from}`))[0].peakCommandsPerSec).toBe(69_100)
    const rows = () => server.core.db.selectFrom('history').select('at').execute()
    expect((await rows()).length).toBeLessThan(100)
    expect((await server.call('GET', '/api/history?from=yesterday')).status).toBe(400)

    clock.jump(100 * 24 * HOUR)
    await server.pass(3000)
    clock.jump(10 * MINUTE - 5000)
    await server.pass(3000)
    expect(await rows()).toEqual([])
  })
})
