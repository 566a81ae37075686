import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { top } from '../../src/inspect/index.ts'

type Reply = null | number | string | Error | Reply[]

function encode(reply: Reply): string {
  if (reply === null) return '$-1\r\n'
  if (reply instanceof Error) return `-${reply.message}\r\n`
  if (Array.isArray(reply)) return `*${reply.length}\r\n${reply.map(encode).join('')}`
  return typeof reply === 'number' ? `:${reply}\r\n` : `$${reply.length}\r\n${reply}\r\n`
}

/** A stand-in for a server that has HOTKEYS and nothing else. It keeps the HOTKEYS commands that it got. */
async function mock(hotkeys: (subcommand: string) => Reply) {
  const seen: string[] = []
  const answer = ([name, ...args]: string[]): Reply => {
    if (name === 'info') return 'maxmemory_policy:noeviction\r\ninstantaneous_ops_per_sec:10000\r\n'
    if (name === 'ping' || name === 'client') return 'OK'
    if (name !== 'hotkeys') return new Error(`ERR unknown command '${name}'`)
    seen.push(args.join(' '))
    return hotkeys(args[0])
  }
  const server = createServer((socket) => {
    socket.on('error', () => {})
    socket.on('data', (chunk) => {
      for (const command of String(chunk)
        .toLowerCase()
        .split(/\*\d+\r\n/)
        .slice(1)) {
        socket.write(encode(answer(command.split('\r\n').filter((_, index) => index % 2))), 'latin1')
      }
    })
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  return { url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`, seen }
}

const session = (active: number): Reply[] =>
  Object.entries({
    'tracking-active': active,
    'sample-ratio': 1,
    'selected-slots': [[0, 16383]],
    'all-commands-all-slots-us': 1000,
    'collection-duration-ms': 2000,
    'by-cpu-time-us': ['item:1', 600, 'b\xff', 100],
    'by-net-bytes': ['item:1', 8000],
  }).flat() as Reply[]

const duration = '100ms'

test('on Redis, runs a session that ends by itself, and leaves none behind', async () => {
  let started = false
  const { url, seen } = await mock((subcommand) => {
    started ||= subcommand === 'start'
    return subcommand !== 'get' ? 'OK' : started ? [session(1)] : null
  })
  const { source, hotKeys, cost } = await top(url, { duration })
  expect(seen).toEqual(['get', 'start metrics 2 cpu net count 64 duration 2', 'get', 'stop', 'reset'])
  expect([source, cost]).toEqual(['hotkeys', expect.stringContaining('CPU time')])
  expect(hotKeys).toMatchObject([
    { key: 'item:1', share: 0.6, bytesPerSec: 4000, perSec: null, readsPerSec: null, db: null },
    { key: '"b\\xff"', share: 0.1 },
  ])
})

test("on Redis, reads someone else's session without ending it", async () => {
  const { url, seen } = await mock(() => session(1))
  expect((await top(url, { duration })).hotKeys[0].key).toBe('item:1')
  expect(new Set(seen)).toEqual(new Set(['get']))
})

test("on Redis, does not discard an earlier session's results", async () => {
  const { url, seen } = await mock(() => [session(0)])
  await expect(top(url, { duration, source: 'hotkeys' })).rejects.toThrow(/HOTKEYS RESET/)
  expect(seen).toEqual(['get'])
})

test('on Valkey, reads the last window', async () => {
  const { url, seen } = await mock(() => [['key', 'item:1', 'db', 2, 'qps', 4000]])
  const { hotKeys } = await top(url, { duration })
  expect(hotKeys).toMatchObject([{ key: 'item:1', db: 2, perSec: 4000, share: 0.4, writesPerSec: null }])
  expect(new Set(seen)).toEqual(new Set(['get']))
})

test('on Valkey, an empty list is not taken to mean that nothing is hot', async () => {
  const { url } = await mock(() => [])
  await expect(top(url, { duration })).rejects.toThrow(/hotkeys-top-k is 0.*MONITOR/)
})
