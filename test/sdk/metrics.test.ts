import { AggregatorRegistry, Registry } from 'prom-client'
import { describe, expect, test } from 'vitest'
import { CACHE_ALL, opener, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'

const server = await serverForFile()
const samplesOf = async (registry) =>
  (await registry.metrics()).split('\n').filter((line) => /^[^#]/.test(line))

describe.each(clients)('$name', ({ Redis }) => {
  async function open(policy, registry = new Registry(), options = undefined) {
    const opened = await opener(Redis, server)(policy)
    opened.sink.registerMetrics(registry, options)
    return { ...opened, registry }
  }

  test('metrics agree with stats(), by template and without key names', async () => {
    const { redis, sink, registry, cached } = await open(CACHE_ALL)
    await redis.set('item:31337', 'v')
    await times(20, () => redis.get('item:31337'))
    await cached(() => redis.get('item:31337'))
    const stats = sink.stats()
    await redis.get('nickname')
    const labels = '{client="default",template="item:{id}"}'
    expect(await samplesOf(registry)).toEqual(
      expect.arrayContaining([
        `heatsink_reads_total${labels} ${stats.reads}`,
        `heatsink_writes_total${labels} 1`,
        `heatsink_redis_reads_total${labels} ${stats.redisReads}`,
        `heatsink_shared_reads_total${labels} ${stats.sharedReads}`,
        `heatsink_cached_reads_total${labels} 1`,
        `heatsink_hot_keys${labels} 1`,
        'heatsink_bypassed{client="default"} 0',
        `heatsink_tracking_up{client="default",node="${server.host}:${server.port}"} 1`,
      ]),
    )
    expect(await registry.metrics()).not.toMatch(/item:31337|nickname/)
  })

  test('refusals and timings are reported, and quantiles are not summed across processes', async () => {
    const { redis, registry, clock } = await open({ rules: [{ match: 'item:*', limit: { perSecond: 1 } }] })
    const calls = Promise.allSettled([redis.incr('item:1'), redis.incr('item:1')])
    clock.jump(8)
    await calls
    const json = await registry.getMetricsAsJSON()
    const text = await AggregatorRegistry.aggregate([json, json]).metrics()
    expect(text).toMatch(/^heatsink_refused_total\{.*item:\{id\}.*\} 2$/m)
    expect(text).toMatch(/^heatsink_phase_seconds\{.*phase="redis".*\} 0\.008/m)
    expect(text).toMatch(/^heatsink_copy_reads_total\{.*\} 0$/m)
  })

  test('awkward characters in templates and labels stay inside their quotes', async () => {
    const awkward = 'a"b\\c\nd'
    const { redis, registry } = await open({ templates: [`${awkward}:{id}`] }, undefined, { client: awkward })
    for (const key of [`${awkward}:1`, awkward, Buffer.from([0xff, 0x3a, 0x31]), '', '\u001b[2J:é']) {
      await redis.get(key)
    }
    const samples = await samplesOf(registry)
    for (const line of samples) expect(line).toMatch(/^\w+\{(\w+="([^"\\\p{Cc}]|\\["\\n])*",?)+\} [\d.e-]+$/u)
    expect(samples.join()).toContain('template="a\\"b\\\\c\\nd:{id}"')
  })

  test('a counter never goes down while its template is in use', async () => {
    const { redis, sink, registry, drive } = await open({})
    const reads = async () =>
      (await samplesOf(registry)).find((line) => line.startsWith('heatsink_reads_total'))
    await drive(10, 3, () => redis.get('item:1'))
    sink.setPolicy({ hot: { perSecond: 5 } })
    await drive(1, 40, () => redis.get('item:2'))
    expect(await reads()).toMatch(/ 70$/)
  })

  test('several sinks share a registry, and each leaves it on close', async () => {
    const first = await open({})
    const { registry } = first
    await expect(open({}, registry)).rejects.toThrow(/already reports as "default".*client:/)
    const second = await open({}, registry, { client: 'sessions' })
    await first.sink.close()
    expect(await registry.metrics()).toContain('client="sessions"')
    expect(await registry.metrics()).not.toContain('client="default"')
    await second.sink.close()
    expect(registry.getMetricsAsArray()).toEqual([])
  })

  test('default labels, OpenMetrics, resetMetrics and cluster aggregation work', async () => {
    const { redis, registry } = await open({})
    await redis.get('item:1')
    registry.setDefaultLabels({ app: 'shop' })
    registry.resetMetrics()
    const json = await registry.getMetricsAsJSON()
    expect(await AggregatorRegistry.aggregate([json, json]).metrics()).toMatch(/heatsink_reads_total\{.*\} 2/)
    registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE)
    await registry.metrics()
    expect(await registry.metrics()).toMatch(/^heatsink_reads_total\{.*app="shop".*\} 1$/m)
  })

  test('bad arguments are refused with the fix', async () => {
    await expect(open({}, {})).rejects.toThrow(/takes a prom-client Registry/)
    await expect(open({}, undefined, 'sessions')).rejects.toThrow(/\{ client: 'sessions' \}/)
    await expect(open({}, undefined, { client: 5 })).rejects.toThrow(/\{ client: 'sessions' \}/)
  })
})
