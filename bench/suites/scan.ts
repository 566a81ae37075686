import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { startRedis } from '../../test/support/servers.ts'
import type { Server } from '../harness/context.ts'
import { type Case, figure, millis, type Report, times } from '../harness/report.ts'
import { findRedisTool } from '../harness/tools.ts'
import { quantile } from '../load/numbers.ts'

const CLI = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))
const FILL_BATCH = 100_000
const SMALL = 1000

const FILL = `
  local value = string.rep('v', 100)
  for i = tonumber(ARGV[1]), tonumber(ARGV[2]) do
    local kind = i % 10
    if kind < 4 then redis.call('set', 'product:' .. i .. ':detail', value)
    elseif kind < 6 then redis.call('set', 'session:' .. i, value, 'ex', 3600 + i % 7200)
    elseif kind == 6 then redis.call('hset', 'user:' .. i, 'name', 'n', 'city', 'c', 'age', i % 90)
    elseif kind == 7 then redis.call('rpush', 'queue:' .. i, 'a', 'b', 'c')
    elseif kind == 8 then redis.call('sadd', 'tags:' .. i, 'a', 'b', 'c')
    else redis.call('zadd', 'rank:' .. i, '1', 'a', '2', 'b') end
    if i % 100000 == 6 then for field = 1, 20000 do redis.call('hset', 'user:' .. i, field, value) end end
  end`

async function withKeys<T>(keys: number, run: (server: Server) => Promise<T>): Promise<T> {
  const server = await startRedis()
  try {
    for (let first = 0; first < keys; first += FILL_BATCH) {
      await server.call('eval', FILL, 0, first, Math.min(keys, first + FILL_BATCH) - 1)
    }
    return await run(server)
  } finally {
    await server.stop()
  }
}

const run = (program: string, args: string[], env = process.env) =>
  promisify(execFile)(program, args, { env, maxBuffer: 1 << 28 })

function check({ keys, complete }: { keys: number; complete: boolean }, expected: number): void {
  if (keys !== expected || !complete) throw new Error(`The scan saw ${keys} of ${expected} keys.`)
}

async function scanByCommand(server: Server, keys: number, ...flags: string[]): Promise<void> {
  check(JSON.parse((await run(process.execPath, [CLI, 'scan', server.url, '--json', ...flags])).stdout), keys)
}

/** Median milliseconds for each contender, in turns. */
async function race(keys: number, rounds: number) {
  const redisCli = await findRedisTool('cli')
  const { scan } = await import('redis-heatsink/inspect')
  return withKeys(keys, async (server) => {
    const contenders = [
      () => run(redisCli.program, ['-h', server.host, '-p', `${server.port}`, '--memkeys'], redisCli.env),
      () => scanByCommand(server, keys, '--no-throttle'),
      async () => check(await scan(server.url, { throttle: false }), keys),
    ]
    const timings = contenders.map((): number[] => [])
    for (let round = 0; round < rounds; round++) {
      for (const [index, contender] of contenders.entries()) {
        const start = performance.now()
        await contender()
        timings[index]?.push(performance.now() - start)
      }
    }
    const [peer, command, library] = timings.map((all) => quantile(all, 0.5)) as [number, number, number]
    return { keys, peer, command, library }
  })
}

/** The latencies of one client that sends a GET about every millisecond, until `work` ends. */
async function latenciesDuring(server: Server, work: Promise<unknown>): Promise<number[]> {
  const latencies: number[] = []
  let running = true
  const ended = work.finally(() => {
    running = false
  })
  ended.catch(() => {})
  while (running) {
    const start = performance.now()
    await server.call('get', 'product:1:detail')
    latencies.push(performance.now() - start)
    // Without a rest, the quick replies between two batches would crowd the slow ones out of the p99.
    await new Promise((resolve) => setTimeout(resolve, 1))
  }
  await ended
  return latencies
}

const sizeFor = (quick: boolean) => (quick ? 200_000 : 1_000_000)

export const cases: Case[] = [
  {
    name: 'scan-live',
    title: 'Scanning a live server, unthrottled',
    async run({ quick }): Promise<Report> {
      const small = await race(SMALL, 3)
      const large = await race(sizeFor(quick), 1)
      const ratio = large.peer / large.command
      return {
        method:
          'Strings, hashes, lists, sets and sorted sets, with one hash of 20,000 fields in every 100,000 keys. ' +
          'Commands are timed from start to exit. Heatsink also reads TTLs, counts elements and adds up templates.',
        rows: [small, large].map(({ keys, peer, command, library }) => ({
          Keys: figure(keys),
          '`redis-cli --memkeys`': millis(peer),
          '`heatsink scan`': millis(command),
          '`scan()`': millis(library),
          'Command against redis-cli': times(peer / command),
        })),
        targets: [
          {
            name: `Live scan of ${figure(large.keys)} keys`,
            goal: 'at least 2.5x `redis-cli --memkeys`',
            measured: times(ratio),
            met: ratio >= 2.5,
          },
        ],
      }
    },
  },
  {
    name: 'scan-throttled',
    title: 'What a throttled scan costs another client',
    run: ({ quick }) =>
      withKeys(sizeFor(quick), async (server) => {
        const idle = await latenciesDuring(server, new Promise((resolve) => setTimeout(resolve, 2000)))
        const start = performance.now()
        const busy = await latenciesDuring(server, scanByCommand(server, sizeFor(quick)))
        const scanMs = performance.now() - start
        const rise = quantile(busy, 0.99) - quantile(idle, 0.99)
        return {
          method: `One client sends a GET about every millisecond, while \`heatsink scan\` reads ${figure(sizeFor(quick))} keys with its defaults. The scan took ${millis(scanMs)}.`,
          rows: Object.entries({ 'No scan': idle, 'During the scan': busy }).map(([When, latencies]) => ({
            When,
            p50: millis(quantile(latencies, 0.5)),
            p99: millis(quantile(latencies, 0.99)),
            Worst: millis(quantile(latencies, 1)),
          })),
          targets: [
            {
              name: "Another client's p99 during a throttled scan",
              goal: 'rises by under 2 ms',
              measured: millis(rise),
              met: rise < 2,
            },
          ],
        }
      }),
  },
]
