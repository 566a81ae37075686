import { once } from 'node:events'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { attach } from '../../src/index.ts'
import {
  attachForTest,
  CACHE_ALL,
  connect,
  opener,
  sentDuring,
  serverForFile,
  times,
} from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { tempFolder } from '../support/folders.ts'
import { launch } from '../support/processes.ts'

const server = await serverForFile()
const coded = (code) => expect.objectContaining({ name: 'HeatsinkError', code })

test.each([undefined, null, 'redis://example', {}, { status: 'ready', sendCommand() {} }])(
  'attach refuses %o',
  (client) => expect(() => attach(client)).toThrow(coded('UNSUPPORTED_CLIENT')),
)

describe.each(clients)('$name', ({ Redis, major }) => {
  const open = opener(Redis, server)

  test('close() restores the client, ends its own connections and timers, and leaves the client open', async () => {
    const redis = await connect(Redis, server)
    const shape = () => ({
      prototype: Object.getPrototypeOf(redis),
      own: Object.keys(redis),
      methods: [redis.get, redis.sendCommand, redis.pipeline, redis.quit],
      listeners: redis.eventNames().map((name) => [name, redis.listenerCount(name)]),
    })
    const before = shape()
    const { sink, clock, cached } = attachForTest(redis, CACHE_ALL)
    await cached(() => redis.get('k'))
    const get = redis.get.bind(redis)
    const waiting = times(10, () => redis.get('other'))
    await sink.close()
    await sink.close()
    expect(await waiting).toEqual(Array(10).fill(null))
    expect(shape()).toEqual(before)
    expect(clock.timers).toBe(0)
    await expect.poll(() => server.call('client', 'list')).not.toContain('name=heatsink')
    expect(await sentDuring(server, () => times(10, () => get('k')))).toEqual({ get: 10 })
    expect(() => sink.setPolicy({})).toThrow(coded('CLOSED'))
    await expect(sink.warm(['k'])).rejects.toEqual(coded('CLOSED'))
  })

  test('a client is attached once at a time, and a refused attach leaves it free', async () => {
    const redis = await connect(Redis, server)
    expect(() => attach(redis, { rules: 1 })).toThrow(coded('INVALID_POLICY'))
    const first = attach(redis)
    expect(() => attach(redis)).toThrow(coded('ALREADY_ATTACHED'))
    await first.close()
    expect(await attachForTest(redis, CACHE_ALL).cached(() => redis.get('k'))).toBeNull()
  })

  test('quit() answers the waiting reads, and closes the sink', async () => {
    const { redis, clock } = await open(CACHE_ALL)
    const ended = once(redis, 'end')
    expect(await times(5, (n) => (n < 4 ? redis.get('k') : redis.quit()))).toEqual([
      null,
      null,
      null,
      null,
      'OK',
    ])
    await ended
    expect(clock.timers).toBe(0)
    await expect(redis.get('k')).rejects.toThrow(/Connection is closed/)
  })

  test('duplicate() gives a bare client', async () => {
    const { redis } = await open(CACHE_ALL)
    const twin = redis.duplicate()
    onTestFinished(() => twin.disconnect())
    await twin.ping()
    expect(await sentDuring(server, () => times(5, () => twin.get('k')))).toEqual({ get: 5 })
  })

  test.each(['await redis.quit()', 'redis.stream.unref()'])(
    'a process ends by itself after %s',
    async (last) => {
      const policyFile = join(tempFolder({ 'p.json': JSON.stringify(CACHE_ALL) }), 'p.json')
      const script = `
      import { Redis } from '${major === 5 ? 'ioredis5' : 'ioredis'}'
      import { attach } from './src/index.ts'
      const redis = new Redis(${server.port}, '${server.host}')
      const sink = attach(redis, ${JSON.stringify({ policyFile })})
      await sink.warm(['k'])
      console.log(sink.stats().tracking.state)
      ${last}`
      const { child, result } = launch(process.execPath, [
        '--import',
        'tsx',
        '--input-type=module',
        '-e',
        script,
      ])
      onTestFinished(() => void child.kill())
      expect(await result).toEqual({ code: 0, stdout: 'active\n', stderr: '' })
    },
  )
})
