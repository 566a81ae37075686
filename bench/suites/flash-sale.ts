import type { Bench } from '../harness/context.ts'
import { type Case, figure, type Row } from '../harness/report.ts'
import type { Remedy, start } from '../jobs/flash-sale.ts'

const PROCESSES = 4
const CALLERS = 64
const WARM_UP_MS = 2000
const REMEDIES: Remedy[] = ['attach', 'maxStale', 'fetch', 'counter', 'stock']

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

async function sale(bench: Bench, remedies: Remedy[]): Promise<Row> {
  const { nodes, endpoint } = await bench.cluster()
  const shops = await Promise.all(
    Array.from({ length: PROCESSES }, () => bench.spawn<typeof start>('flash-sale', { endpoint, remedies })),
  )
  const run = (ms: number) => Promise.all(shops.map((shop) => shop.saturate(ms, CALLERS)))
  const cpuSeconds = async () =>
    (await Promise.all(nodes.map((node) => node.info('cpu')))).map(
      (info) => Number(info.used_cpu_sys) + Number(info.used_cpu_user),
    )
  try {
    const warmUp = await run(WARM_UP_MS)
    const before = await cpuSeconds()
    const ms = bench.repeats(5) * 2000
    const outcomes = await run(ms)
    const cpu = (await cpuSeconds()).map((after, node) => after - (before[node] ?? 0))
    const requests = sum(outcomes.map(({ calls }) => calls))
    const made = requests + sum(warmUp.map(({ calls }) => calls))
    const counted = await shops[0]?.views()
    if (counted !== made) throw new Error(`Redis counted ${counted} of ${made} views`)
    return {
      Step: remedies.length > 0 ? `+ \`${remedies.at(-1)}\`` : 'bare',
      'Requests/s': figure(sum(outcomes.map(({ calls, ms }) => (calls / ms) * 1000))),
      'CPU of the busiest node, ms per 1,000 requests': figure((Math.max(...cpu) / requests) * 1e6),
      'Database queries/s': figure((sum(outcomes.map(({ queries }) => queries)) / ms) * 1000),
    }
  } finally {
    await bench.stopChildren()
    await Promise.all(nodes.map((node) => node.call('flushall')))
  }
}

export const cases: Case[] = [
  {
    name: 'flash-sale',
    title: 'A flash sale, one remedy at a time',
    async run(bench) {
      const rows: Row[] = []
      for (let taken = 0; taken <= REMEDIES.length; taken++)
        rows.push(await sale(bench, REMEDIES.slice(0, taken)))
      const method = `${PROCESSES} processes with ${CALLERS} callers each, on three primaries. A request reads a 4 KB product that expires every 2 s and takes 50 ms to load, and counts a view. One in ten places an order. Each step keeps the remedies before it, and must count every view.`
      return { method, rows }
    },
  },
]
