import { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { isDeepStrictEqual } from 'node:util'
import type { DoctorReport, Finding } from '../../src/inspect/doctor/public.ts'
import type { TopReport } from '../../src/inspect/top/public.ts'
import { launch } from '../../test/support/processes.ts'
import { Stage } from '../../test/support/stage.ts'
import { type Case, figure, megabytes, millis } from '../harness/report.ts'
import {
  CLUSTER_INCIDENTS,
  HEALTHY,
  type Incident,
  KEY_INCIDENTS,
  SERVER_INCIDENTS,
} from '../load/incidents.ts'

const CLI = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))
const LIMIT_MS = 10_000

const describe = ({ kind, key, hot }: Partial<Finding>) =>
  [kind, key, hot && '(hot)'].filter(Boolean).join(' ')

async function examine({ name, cause, stage: begin }: Incident) {
  const stage = new Stage()
  try {
    const url = await begin(stage)
    const startedAt = performance.now()
    const { code, stdout, stderr } = await launch(process.execPath, [CLI, 'doctor', url, '--json']).result
    const ms = performance.now() - startedAt
    if (code !== 0) throw new Error(`The doctor failed on "${name}": ${stderr}`)
    const { findings, skipped }: DoctorReport = JSON.parse(stdout)
    const [first] = findings
    // Finding nothing counts only if every check ran.
    const right = cause
      ? isDeepStrictEqual({ ...first, ...cause }, first)
      : findings.length + skipped.length === 0
    return { name, findings, right, ms }
  } finally {
    await stage.close()
  }
}

function staged(name: string, title: string, incidents: Incident[], atOnce: number): Case {
  const healthy = incidents === HEALTHY
  return {
    name,
    title,
    async run() {
      const results: Awaited<ReturnType<typeof examine>>[] = []
      const queue = incidents.entries()
      const worker = async () => {
        for (const [index, incident] of queue) results[index] = await examine(incident)
      }
      await Promise.all(Array.from({ length: atOnce }, worker))
      const right = results.filter((result) => result.right).length
      const slowest = Math.max(...results.map(({ ms }) => ms))
      return {
        method:
          `Each is staged on servers of its own, ${atOnce} at a time${healthy ? '' : ', beside an even load'}. ` +
          'The time is that of `heatsink doctor <url> --json` with its defaults, from start to exit.',
        rows: results.map(({ name, findings, right, ms }) => ({
          Staged: name,
          'Findings, worst first': findings.map(describe).join(', ') || 'none',
          Right: right ? 'yes' : '**no**',
          Time: millis(ms),
        })),
        targets: [
          {
            name: title,
            goal: `${healthy ? 'no finding' : 'the right cause first'} in every one, within 10 s`,
            measured: `${right} of ${results.length}, the slowest in ${millis(slowest)}`,
            met: right === results.length && slowest <= LIMIT_MS,
          },
        ],
      }
    },
  }
}

/** A tenth of the commands go to one key, and the rest each to a key of their own. */
function* monitorLog(lines: number) {
  for (let from = 0; from < lines; from += 1000) {
    const line = (_: unknown, offset: number) => {
      const index = from + offset
      const command = index % 10 ? `"set" "item:${index}" "some \\"value\\""` : '"get" "item:hot"'
      return `${(1.7e9 + index / 1e5).toFixed(6)} [0 127.0.0.1:50000] ${command}\n`
    }
    yield Array.from({ length: 1000 }, line).join('')
  }
}

const savedLog: Case = {
  name: 'top-log',
  title: 'Reading a saved MONITOR log',
  async run(bench) {
    const { top } = await import(new URL('../../dist/inspect.mjs', import.meta.url).href)
    const rows = []
    for (const lines of [1000, bench.quick ? 100_000 : 1_000_000]) {
      const chunks: Buffer[] = []
      for (const chunk of monitorLog(lines)) chunks.push(Buffer.from(chunk))
      const startedAt = performance.now()
      const { hotKeys }: TopReport = await top(Readable.from(chunks))
      const ms = performance.now() - startedAt
      if (hotKeys[0]?.key !== 'item:hot' || hotKeys[0].share !== 0.1)
        throw new Error('The hot key was missed.')
      const bytes = chunks.reduce((sum, { length }) => sum + length, 0)
      rows.push({
        Lines: figure(lines),
        Size: megabytes(bytes),
        Time: millis(ms),
        'Lines/s': figure((lines * 1000) / ms),
      })
    }
    return { method: '`top` on a stream in which nine lines in ten name a key that has not been seen.', rows }
  },
}

export const cases: Case[] = [
  staged('doctor-keys', 'Doctor: keys and commands', KEY_INCIDENTS, 2),
  staged('doctor-server', 'Doctor: the server and its clients', SERVER_INCIDENTS, 2),
  staged('doctor-cluster', 'Doctor: clusters', CLUSTER_INCIDENTS, 2),
  staged('doctor-healthy', 'Doctor: healthy servers', HEALTHY, 1),
  savedLog,
]
