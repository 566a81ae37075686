import { once } from 'node:events'
import { createServer } from 'node:http'
import { context, trace } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { describe, expect, onTestFinished, test } from 'vitest'
import { opener, serverForFile, times } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { advancing, outcome } from './setups.ts'

const server = await serverForFile()
const limited = (limit, more = {}) => ({ rules: [{ match: '*product:*', limit, ...more }] })
const WAIT = { perSecond: 10, burst: 1, over: 'wait' }

describe.each(clients)('$name', ({ Redis }) => {
  const open = opener(Redis, server)

  async function shop(policy, options = {}) {
    const opened = await open(policy, { keyPrefix: 'app:' })
    const keyOf = ({ url }) => /^\/products\/(\d+)/.exec(url)?.[1].replace(/^/, 'product:')
    const middleware = opened.sink.middleware({ key: keyOf, ...options })
    const http = createServer((request, response) =>
      middleware(request, response, async (error) => {
        response.statusCode = error ? 500 : 200
        response.end(String(await outcome(opened.redis.get(keyOf(request) ?? 'home'))))
      }),
    )
    await once(http.listen(0, server.host), 'listening')
    onTestFinished(() => void http.close().closeAllConnections())
    const get = (path, headers = {}) =>
      fetch(`http://${server.host}:${http.address().port}${path}`, { headers })
    const statuses = async (count, ...request) =>
      (await times(count, () => get(...request))).map(({ status }) => status).sort()
    return { ...opened, get, statuses }
  }

  test('the middleware answers 429 with Retry-After, key by key', async () => {
    const { get, statuses, clock } = await shop(limited({ perSecond: 2 }))
    expect(await statuses(3, '/products/1')).toEqual([200, 200, 429])
    const response = await get('/products/1')
    expect([response.headers.get('retry-after'), await response.text()]).toEqual(['1', 'Too Many Requests\n'])
    expect(await statuses(1, '/products/2')).toEqual([200])
    expect(await statuses(3, '/')).toEqual([200, 200, 200])
    clock.advance(500)
    // The request's own read is not charged a second time.
    expect(await (await get('/products/1')).text()).toBe('null')
  })

  test('requests wait under a rule that says so, and low priority is shed', async () => {
    const priority = ({ headers }) => (headers['x-bot'] ? 'low' : 'normal')
    const { statuses, clock } = await shop(limited({ ...WAIT, maxWait: '1m' }), { priority })
    expect(await statuses(2, '/products/1', { 'x-bot': '1' })).toEqual([200, 429])
    expect(await advancing(clock, statuses(3, '/products/1'))).toEqual([200, 200, 200])
  })

  test('hot keys name their routes', async () => {
    const { statuses, report } = await shop({ rules: [{ match: '*product:*', pin: true }] })
    await statuses(1, '/products/42')
    await statuses(3, '/products/42?token=secret')
    await statuses(1, '/products/42/reviews')
    expect(report('app:product:42').routes).toEqual([
      { route: 'GET /products/{id}', share: 0.75 },
      { route: 'GET /products/{id}/reviews', share: 0.25 },
    ])
  })

  test('mistakes are named, and a key function that throws fails only its request', async () => {
    const { sink, statuses } = await shop({}, { key: () => JSON.parse('') })
    expect(await statuses(1, '/')).toEqual([500])
    expect(() => sink.middleware({})).toThrow(/needs the key of each request/)
    expect(() => sink.middleware({ key: String, limit: 5 })).toThrow(/has no option "limit"/)
    expect(() => sink.middleware({ key: String, priority: 'low' })).toThrow(/function as priority/)
    expect(() => sink.setPolicy({ rules: [{ match: 'a', guard: {} }] })).toThrow(/guards nothing/)
  })

  test('spans and timings tell queueing from Redis, each under the span of its caller', async () => {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
    onTestFinished(() => context.disable())
    const exporter = new InMemorySpanExporter()
    const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer(
      'test',
    )
    const { redis, sink, clock } = await open(limited(WAIT))
    sink.trace(tracer)
    const calls = [
      () => redis.set('product:1', 'secret'),
      () => redis.get('product:1'),
      () => redis.pipeline().get('product:1').get('product:2').exec(),
      () => redis.multi().get('product:1').exec(),
    ]
    const parents = calls.map((_, n) => tracer.startSpan(`request ${n}`))
    await advancing(
      clock,
      times(4, (n) => context.with(trace.setSpan(context.active(), parents[n]), calls[n])),
    )

    const spans = exporter.getFinishedSpans()
    const under = (parent) =>
      spans
        .filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId)
        .map(({ name }) => name)
    const waited = ['heatsink.queue', 'heatsink.redis']
    expect(parents.map(under)).toEqual([['heatsink.redis'], waited, waited, waited])
    expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toMatch(/secret|product:1/)
    const { queue, redis: onRedis } = sink.stats().timings
    expect(queue.count).toBe(3)
    expect(Math.abs(queue.p50 - 200)).toBeLessThan(12)
    expect(onRedis.count).toBeGreaterThan(0)
  })
})
