import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Queue, QueueEvents, Worker } from 'bullmq'
import { createClient, createCluster } from 'redis'
import { describe, expect, it, onTestFinished } from 'vitest'
import { findRedisServer } from '../../src/demo/servers/binary.ts'
import { freePort } from '../../src/demo/servers/ports.ts'
import { CACHE_ALL, forSuite } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { launch } from '../support/processes.ts'
import { startCluster, startRedis } from '../support/servers.ts'
import { dial, proxyFor } from './support.ts'

const PYTHON = '/usr/bin/python3'
const folder = dirname(await findRedisServer())
const cli =
  ['redis-cli', 'usr/bin/redis-cli'].map((name) => join(folder, name)).find(existsSync) ?? 'redis-cli'
const lib = join(folder, 'usr/lib')
const unpacked = cli.startsWith(join(folder, 'usr')) && existsSync(lib)
const libraries = unpacked ? readdirSync(lib).map((name) => join(lib, name)) : []
const env = { ...process.env, ...(unpacked && { LD_LIBRARY_PATH: [lib, ...libraries].join(':') }) }

/** CI installs the other programs, and there a missing one is a failure. */
const ifInstalled = (program: string, ...args: string[]) =>
  it.runIf(process.env.HEATSINK_REQUIRE_CLIENTS === '1' || spawnSync(program, args, { env }).status === 0)

describe.each([
  ['standalone', () => startRedis()],
  ['Cluster', () => startCluster({ primaries: 2 })],
])('in front of %s', (topology, start) => {
  const behind = forSuite(start)
  async function open(options = {}) {
    const front = await proxyFor((behind.current.nodes?.[0] ?? behind.current).url, CACHE_ALL, options)
    await front.client('FLUSHALL')
    return front.address
  }

  it.each(clients)('$name', async ({ Redis }) => {
    const address = await open()
    const [redis, listener] = [0, 1].map(() => new Redis({ ...address, connectionName: 'shop' }))
    for (const client of [redis, listener]) onTestFinished(() => client.disconnect())
    await redis.multi().hset('h', 'a', 1).expire('h', 60).exec()
    expect(await redis.hgetall('h')).toEqual({ a: '1' })
    await listener.subscribe('news')
    const heard = new Promise((resolve) => listener.on('message', (_, message) => resolve(message)))
    await redis.publish('news', 'hello')
    expect(await heard).toBe('hello')
  })

  it.each([2, 3] as const)('node-redis with RESP%i', async (RESP) => {
    const socket = await open()
    const redis = await createClient({ socket, RESP, name: 'shop' }).connect()
    const listener = await redis.duplicate().connect()
    const cluster = await createCluster({ rootNodes: [{ socket }], RESP }).connect()
    for (const client of [redis, listener, cluster]) onTestFinished(() => client.destroy())
    expect(await redis.multi().zAdd('z', { score: 1.5, value: 'a' }).zCard('z').exec()).toEqual([1, 1])
    for (const client of [redis, cluster])
      expect(await client.zRangeWithScores('z', 0, -1)).toEqual([{ score: 1.5, value: 'a' }])
    const heard = []
    await listener.subscribe('news', (message) => heard.push(message))
    await redis.publish('news', 'hello')
    await expect.poll(() => heard).toEqual(['hello'])
  })

  it('says that it is a standalone server, unless it is announced to cluster clients', async () => {
    const info = async (options = {}) => (await dial(await open(options))).value('INFO')
    expect(await info()).toMatch(
      new RegExp(`mode:standalone.*enabled:${Number(topology === 'Cluster')}`, 's'),
    )
    expect(await info({ announce: '127.0.0.1:1' })).toMatch(/mode:standalone.*cluster_enabled:1/s)
  })

  it('a BullMQ queue', async () => {
    const options = { connection: await open(), prefix: '{jobs}' }
    const [queue, events] = [new Queue('doubling', options), new QueueEvents('doubling', options)]
    const worker = new Worker('doubling', async ({ data }) => data * 2, { ...options, concurrency: 3 })
    for (const part of [queue, events, worker]) onTestFinished(() => part.close())
    await events.waitUntilReady()
    const numbers = [1, 2, 3, 4, 5]
    const jobs = await queue.addBulk(numbers.map((data) => ({ name: 'n', data, opts: { delay: data * 5 } })))
    expect(await Promise.all(jobs.map((job) => job.waitUntilFinished(events)))).toEqual(
      numbers.map((n) => n * 2),
    )
  })

  ifInstalled(cli, '--version')('redis-cli', async () => {
    const { port } = await open()
    const run = async (...args: string[]) =>
      (await launch(cli, ['-p', `${port}`, ...args], { env }).result).stdout
    expect(await run('set', 'a', '1')).toBe('OK\n')
    expect(await run('-3', '-c', 'incr', 'b')).toBe('1\n')
    expect((await run('--scan')).split('\n').sort()).toEqual(['', 'a', 'b'])
    expect(await run('--bigkeys')).toContain('Sampled 2 keys')
  })

  ifInstalled(
    PYTHON,
    '-c',
    'import redis',
  )('redis-py', async () => {
    const port = await freePort()
    await open({ listen: { host: '127.0.0.1', port }, announce: `127.0.0.1:${port}` })
    const { result } = launch(PYTHON, ['test/proxy/python-client.py', `${port}`])
    expect(await result).toEqual({ code: 0, stdout: 'passed\n', stderr: '' })
  })
})
