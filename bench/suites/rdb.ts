import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createReadStream, statSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { fileURLToPath } from 'node:url'
import { type RdbKey, readRdb } from '../../src/inspect/rdb/read.ts'
import { fillShapes, save } from '../../test/rdb/shapes.ts'
import { startRedis } from '../../test/support/servers.ts'
import type { Server } from '../harness/context.ts'
import { PRINT_PEAK } from '../harness/peak.ts'
import { type Case, figure, megabytes, millis, percent, type Report, times } from '../harness/report.ts'
import { findRedisTool } from '../harness/tools.ts'
import { fillLarge, fillMixed, hugeHash, hugeString, LARGE_KEYS, manyKeys } from '../load/dumps.ts'
import { quantile } from '../load/numbers.ts'

const COMMAND = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))
const LIBRARY = new URL('../../dist/inspect.mjs', import.meta.url).href

async function withServer<Result>(use: (server: Server) => Promise<Result>): Promise<Result> {
  const server = await startRedis()
  try {
    return await use(server)
  } finally {
    await server.stop()
  }
}

type Source = Iterable<Buffer> | AsyncIterable<Buffer>

/** Runs a program to its end, which must be a success. */
async function run(program: string, args: string[], { input = [] as Source, env = process.env } = {}) {
  const startedAt = performance.now()
  const child = spawn(program, args, { env })
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
    // A program that reads no input may close the pipe first.
    pipeline(input, child.stdin).catch(() => {}),
  ])
  assert.equal(code, 0, stderr || stdout)
  return { ms: performance.now() - startedAt, stdout, stderr }
}

async function timeScan(keys: number, args: string[], input?: Source) {
  const result = await run(process.execPath, args, { input })
  const report = JSON.parse(result.stdout)
  assert.deepEqual([report.keys, report.complete], [keys, true])
  return { ...result, report }
}

const scanArgs = (file: string) => [COMMAND, 'scan', file, '--json']
const libraryArgs = (file: string) => [
  '--input-type=module',
  '--eval',
  `import { scan } from '${LIBRARY}'; console.log(JSON.stringify(await scan(${JSON.stringify(file)})))`,
]

const time: Case = {
  name: 'rdb-time',
  title: 'Scanning a dump',
  async run(bench) {
    const { program, env } = await findRedisTool('check-rdb')
    const rounds = bench.repeats(5)
    const report: Required<Report> = {
      method: `Wall time of a whole process, start-up included, on a dump in the page cache. The median of ${rounds} interleaved rounds.`,
      rows: [],
      targets: [],
    }
    const dumps = [
      { name: '1,000 mixed keys', fill: fillMixed, count: 1000, keys: 1000 },
      { name: '1M mixed keys', fill: fillMixed, count: 1e6, keys: 1e6, target: true },
      { name: `1M elements in ${LARGE_KEYS} keys`, fill: fillLarge, count: 1e6, keys: LARGE_KEYS },
    ]
    for (const { name, fill, count, keys, target } of dumps) {
      await withServer(async (server) => {
        await fill(server, count)
        const file = await save(server)
        const contenders = [
          async () => (await run(program, [file], { env })).ms,
          async () => (await timeScan(keys, scanArgs(file))).ms,
          async () => (await timeScan(keys, scanArgs('-'), createReadStream(file))).ms,
          async () => (await timeScan(keys, libraryArgs(file))).ms,
        ]
        const samples = contenders.map((): number[] => [])
        for (let round = 0; round < rounds; round++) {
          for (const [index, contender] of contenders.entries()) samples[index].push(await contender())
        }
        const [checker, command, piped, library] = samples.map((ms) => quantile(ms, 0.5))
        report.rows.push({
          Dump: `${name}, ${megabytes(statSync(file).size)}`,
          'redis-check-rdb': millis(checker),
          'heatsink scan <file>': millis(command),
          'heatsink scan -': millis(piped),
          'scan() from the library': millis(library),
        })
        if (!target) return
        report.targets.push({
          name: `Offline scan, ${name}`,
          goal: 'within 2x the time of redis-check-rdb',
          measured: `${times(command / checker)} its time`,
          met: command <= 2 * checker,
        })
      })
    }
    return report
  },
}

const memory: Case = {
  name: 'rdb-memory',
  title: 'Memory while scanning a dump',
  async run(bench) {
    const share = bench.repeats(10) / 10
    const [keys, bytes] = [share * 1e7, share * 1e9]
    const report: Required<Report> = {
      method:
        'Peak resident memory of `heatsink scan -`, reading a generated dump from a pipe. The time includes waiting for the generator.',
      rows: [],
      targets: [],
    }
    for (const [name, count, dump] of [
      [`${figure(keys)} keys`, keys, manyKeys(keys)],
      [`one hash of ${megabytes(bytes)}`, 1, hugeHash(bytes)],
      [`one string of ${megabytes(bytes)}`, 1, hugeString(bytes)],
    ] as const) {
      const { ms, stderr } = await timeScan(count, ['--import', PRINT_PEAK, ...scanArgs('-')], dump)
      const peak = Number(/peak (\d+)/.exec(stderr)?.[1]) * 1024
      report.rows.push({ Dump: name, 'Peak memory': megabytes(peak), Time: millis(ms) })
      report.targets.push({
        name: `Offline scan, ${name}`,
        goal: 'under 256 MB',
        measured: megabytes(peak),
        met: peak < 256e6,
      })
    }
    return report
  },
}

const estimates: Case = {
  name: 'rdb-estimates',
  title: 'Memory estimates from a dump',
  run: (bench) =>
    withServer(async (server) => {
      await fillShapes(server, [1, 3, 10, 50, 130, 300, 520, 700, 1000, 1500, 3000, bench.repeats(50) * 1000])
      await fillMixed(server, 1000)
      const keys: RdbKey[] = []
      await readRdb(createReadStream(await save(server)), (key) => keys.push(key))
      const sized = await Promise.all(
        keys.map(async (key) => ({
          ...key,
          actual: await server.call<number>('memory', 'usage', key.key, 'samples', 0),
        })),
      )
      const errorsOf = (some: typeof sized) => some.map(({ bytes, actual }) => Math.abs(bytes / actual - 1))
      const worst = Math.max(...errorsOf(sized))
      return {
        method:
          'Each estimate against `MEMORY USAGE ... SAMPLES 0` on the running server that saved the dump, for keys of many sizes and every encoding.',
        rows: [...new Set(sized.map(({ type }) => type))].sort().map((type) => {
          const errors = errorsOf(sized.filter((key) => key.type === type))
          return {
            Type: type,
            Keys: figure(errors.length),
            'Median error': percent(quantile(errors, 0.5)),
            'Worst error': percent(Math.max(...errors)),
          }
        }),
        targets: [
          {
            name: 'Offline memory estimates',
            goal: 'within 15% of MEMORY USAGE',
            measured: `${percent(worst)} for the worst key`,
            met: worst <= 0.15,
          },
        ],
      }
    }),
}

export const cases = [time, memory, estimates]
