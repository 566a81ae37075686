import { fileURLToPath } from 'node:url'
import { launch } from '../../test/support/processes.ts'
import { startRedis } from '../../test/support/servers.ts'
import type { Bench } from '../harness/context.ts'
import { PRINT_PEAK } from '../harness/peak.ts'
import { type Case, figure, megabytes, millis, type Row } from '../harness/report.ts'
import type { HashClient, start as hashJob } from '../jobs/hash.ts'
import type { start as splitJob } from '../jobs/split.ts'
import { quantile } from '../load/numbers.ts'

const CLI = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))
const FILL = "for n = ARGV[1], ARGV[2] - 1 do redis.call('HSET', KEYS[1], 'f' .. n, n) end"
const FILL_STEP = 100_000
const LOGGED_MICROS = 1000

async function splitUnderWrites(bench: Bench, fields: number) {
  const key = 'bench:big'
  // Its own server, so that the slow log holds nothing else.
  const server = await startRedis({ args: ['--slowlog-max-len', '100000'] })
  try {
    for (let n = 0; n < fields; n += FILL_STEP)
      await server.call('eval', FILL, 1, key, n, Math.min(fields, n + FILL_STEP))
    const endpoint = { cluster: false, seeds: [{ host: server.host, port: server.port }] }
    const app = await bench.spawn<typeof splitJob>('split', { endpoint, key, fields })
    await server.call('config', 'set', 'slowlog-log-slower-than', LOGGED_MICROS)
    await server.call('slowlog', 'reset')

    const startedAt = performance.now()
    const tool = await launch(process.execPath, [
      '--import',
      PRINT_PEAK,
      CLI,
      'split',
      server.url,
      key,
      '--yes',
      '--json',
    ]).result
    const seconds = (performance.now() - startedAt) / 1000
    if (tool.code !== 0) throw new Error(`heatsink split failed: ${tool.stderr}`)
    const written = await app.stop()
    const slow = (await server.call<number[][]>('slowlog', 'get', 100_000)).map(
      ([, , micros = 0]) => micros / 1000,
    )
    return {
      ...written,
      fields,
      seconds,
      buckets: JSON.parse(tool.stdout).to as number,
      longestMs: slow.reduce((a, b) => Math.max(a, b), 0),
      over5: slow.filter((ms) => ms > 5).length,
      peakBytes: Number(/peak (\d+)/.exec(tool.stderr)?.[1]) * 1024,
      differences: await app.differences(),
    }
  } finally {
    await bench.stopChildren()
    await server.stop()
  }
}

const longest = (ms: number): string => (ms ? millis(ms) : `under ${millis(LOGGED_MICROS / 1000)}`)

const splitting: Case = {
  name: 'split',
  title: 'Splitting a hash under writes',
  async run(bench) {
    const small = await splitUnderWrites(bench, 10_000)
    const big = await splitUnderWrites(bench, bench.quick ? 300_000 : 3_000_000)
    const name = `Splitting a hash of ${figure(big.fields)} fields under writes`
    return {
      method:
        '`heatsink split --yes` with its default throttle and bucket count, while 16 callers set, delete and ' +
        "increment random fields through the sink. Command times are the slow log's, and cover both sides.",
      rows: [small, big].map((run) => ({
        Fields: figure(run.fields),
        Buckets: String(run.buckets),
        Time: `${figure(run.seconds)} s`,
        Writes: figure(run.writes),
        'Slowest write': millis(run.slowestMs),
        'Longest command': longest(run.longestMs),
        'Peak memory of the tool': megabytes(run.peakBytes),
      })),
      targets: [
        {
          name,
          goal: 'no command over 5 ms',
          measured: `${longest(big.longestMs)}, ${big.over5} over`,
          met: big.over5 === 0,
        },
        {
          name,
          goal: 'under 256 MB in the tool',
          measured: megabytes(big.peakBytes),
          met: big.peakBytes < 256e6,
        },
        {
          name,
          goal: 'equal to a model afterwards',
          measured: `${big.differences + small.differences} fields differ`,
          met: big.differences + small.differences === 0,
        },
      ],
    }
  },
}

const CLIENTS: Record<HashClient, string> = {
  ioredis: 'ioredis',
  autopipelined: 'ioredis, autopipelined',
  plain: '`sink.hash`, plain key',
  split: '`sink.hash`, 16 buckets',
}
const SHAPES = [
  { title: '1 caller', callers: 1, valueBytes: 16 },
  { title: '256 callers', callers: 256, valueBytes: 16 },
  { title: '256 callers, 4 KB values', callers: 256, valueBytes: 4096 },
]
const ROUND_MS = 250

const calls: Case = {
  name: 'hash-calls',
  title: 'Calls on a hash',
  async run(bench) {
    const { endpoint, nodes } = await bench.redis()
    const contenders = []
    for (const [client, label] of Object.entries(CLIENTS) as [HashClient, string][]) {
      const runner = await bench.spawn<typeof hashJob>('hash', { endpoint, client })
      await runner.run(64, 16, ROUND_MS)
      contenders.push({ runner, row: { Client: label } as Row, rates: [] as number[] })
    }
    for (const { title, callers, valueBytes } of SHAPES) {
      for (let round = 0; round < bench.repeats(3); round++)
        for (const { runner, rates } of contenders)
          rates.push(await runner.run(callers, valueBytes, ROUND_MS))
      for (const { row, rates } of contenders) row[title] = `${figure(quantile(rates.splice(0), 0.5))}/s`
    }
    const [node] = nodes
    await node?.call('unlink', ...(await node.call<string[]>('keys', '*bench:hash:*')))
    return {
      method: 'Each caller sets a field and reads it back, on one server. The median of interleaved rounds.',
      rows: contenders.map(({ row }) => row),
    }
  },
}

export const cases = [splitting, calls]
