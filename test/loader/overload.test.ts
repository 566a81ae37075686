import { context } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { serverForFile, times } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { fleetOn, never, sleep, TTL } from './scene.ts'

const server = await serverForFile()
const open = fleetOn(server)

describe('under overload', () => {
  it('degrades to the loader, and then to a fallback', async () => {
    const { sink } = await open()
    sink.degrade('*')
    const loader = vi.fn(() => 1)
    expect(await times(20, () => sink.fetch('k', loader, TTL))).toEqual(Array(20).fill(1))
    expect(loader).toHaveBeenCalledTimes(1)
    sink.fallback('*', ({ method }) => method)
    expect(await sink.fetch('k', never, TTL)).toBe('fetch')
    expect(await server.call('keys', '*')).toEqual([])
  })

  it('keeps a degraded key from Redis when its last read was a miss', async () => {
    const { sink } = await open({ rules: [{ match: '*', staleIfError: '1m' }] })
    await expect(sink.fetch('k', never, TTL)).rejects.toThrow()
    sink.degrade('k')
    expect(await sink.fetch('k', () => 1, TTL)).toBe(1)
    expect(await server.call('exists', 'k')).toBe(0)
  })

  it('stores a load whose lease had to wait at a limit', async () => {
    const limit = { perSecond: 10, burst: 1, over: 'wait', maxWait: '5s' }
    const { sink, redis } = await open({ rules: [{ match: '*', staleIfError: '1m', limit }] })
    await Promise.all([sink.fetch('k', () => 1, TTL), times(6, () => redis.strlen('k'))])
    expect(await redis.get('k')).toBe('1')
  })

  it('knows a value that was just loaded or put, unless it was refused or written over', async () => {
    const { sink, redis } = await open({ rules: [{ match: '*', staleIfError: '1m' }] })
    await sink.fetch('loaded', () => 1, TTL)
    await sink.put('put', 2, { ...TTL, version: 2 })
    await Promise.all([sink.put('deleted', 3, TTL), redis.del('deleted')])
    await sink.fetch('overtaken', () => sink.invalidate('overtaken').then(() => 4), TTL)
    await sink.put('refused', 5, { ...TTL, version: 2 })
    await sink.put('refused', 6, { ...TTL, version: 1 })
    sink.degrade('*')
    const again = (key) => sink.fetch(key, () => 'anew', TTL)
    const values = await Promise.all(['loaded', 'put', 'deleted', 'overtaken'].map(again))
    expect(values).toEqual([1, 2, 'anew', 'anew'])
    expect(await again('refused')).not.toBe(6)
  })

  it('reads nothing back without staleIfError', async () => {
    const { sink } = await open()
    await server.call('config', 'resetstat')
    await sink.put('k', 1, TTL)
    expect(await server.call('info', 'commandstats')).not.toContain('cmdstat_get:')
  })

  it('holds put to guard.maxBytes, unless the rule observes or is bypassed', async () => {
    const guard = { maxBytes: '100B' }
    const rules = [
      { match: 'k', guard },
      { match: 'tried', guard, observe: true },
    ]
    const { sink, redis } = await open({ rules })
    const large = 'x'.repeat(99)
    expect(await sink.put('k', large.slice(1), TTL)).toBe(true)
    await expect(sink.put('k', large, TTL)).rejects.toMatchObject({ code: 'GUARDED', command: 'PUT' })
    expect(await redis.strlen('k')).toBe(100)
    expect(await sink.put('k', large, { ...TTL, compressAbove: '50B' })).toBe(true)
    expect(await sink.put('tried', large, TTL)).toBe(true)
    sink.bypass()
    expect(await sink.put('k', large, TTL)).toBe(true)
  })

  it('answers while Redis is frozen', async () => {
    const { sink } = await open({ rules: [{ match: '*', staleIfError: '1m', breaker: { slow: '200ms' } }] })
    await sink.put('warm', 1, TTL)
    await until(async () => (await sink.fetch('warm', () => 0, TTL)) === 1)
    server.pause()
    onTestFinished(() => server.resume())
    expect(await Promise.all([sink.fetch('warm', never, TTL), sink.fetch('cold', () => 2, TTL)])).toEqual([
      1, 2,
    ])
  })

  it('separates the queue, Redis and the loader in spans and timings', async () => {
    const { sink } = await open()
    const exporter = new InMemorySpanExporter()
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
    onTestFinished(() => context.disable())
    sink.trace(
      new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test'),
    )
    await times(2, (n) => sink.fetch(`k${n}`, () => sleep(100, 1), { ...TTL, maxLoads: 1 }))
    const spans = exporter.getFinishedSpans()
    const roots = spans
      .filter(({ name }) => name === 'heatsink.fetch')
      .map((span) => span.spanContext().spanId)
    const inside = spans.filter((span) => roots.includes(span.parentSpanContext?.spanId))
    expect(new Set(inside.map(({ name }) => name.slice(9)))).toEqual(new Set(['redis', 'queue', 'loader']))
    expect(sink.stats().timings.loader.count).toBe(2)
  })
})
