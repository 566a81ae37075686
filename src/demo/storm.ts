import { setTimeout as sleep } from 'node:timers/promises'
import { App } from './app.ts'
import { loadBetween, type Reading, readNodes } from './meter.ts'
import { BYSTANDERS_PER_SEC, type Mode, SALES_PER_SEC, type StormFigures } from './plan.ts'
import type { DemoListener, RunReport } from './report.ts'
import type { PrivateServer } from './servers/server.ts'
import { SALE_KEY, type Shop, salePage } from './shop.ts'
import { type Latency, Traffic } from './traffic.ts'

/** What every run shares. */
export interface Stage extends Shop {
  hotNode: PrivateServer
  durationMs: number
  listener: DemoListener
  signal: AbortSignal
  /** Aborts `signal` with the error. */
  onError: (error: Error) => void
}

const CALM_MS = 1000

/** Reads the carts on the hot node while `work` runs. */
async function withBystanders<T>(stage: Stage, work: () => Promise<T>): Promise<[T, Latency]> {
  const { neighbour, carts, signal, onError } = stage
  const read = (n: number) => neighbour.hgetall(carts[n % carts.length] as string)
  const traffic = new Traffic({ perSecond: BYSTANDERS_PER_SEC, read, onError })
  // The reads still waiting at the end are the slow ones, so they have to be counted.
  const result = await work().finally(() => traffic.stop())
  signal.throwIfAborted()
  return [result, traffic.latency]
}

export async function measureCalm(stage: Stage): Promise<Latency> {
  const [, latency] = await withBystanders(stage, () => sleep(CALM_MS, undefined, { signal: stage.signal }))
  return latency
}

/** Each node's reads of the sale key or of a copy of it. */
async function countReads(nodes: PrivateServer[]): Promise<number[]> {
  const calls = await Promise.all(nodes.map((node) => node.commandCalls()))
  return calls.map(({ get = 0, hget = 0 }) => get + hget)
}

/** Runs the flash sale once, against a new application process. */
export async function runStorm(stage: Stage, mode: Mode): Promise<RunReport> {
  const { cluster, hotNode, durationMs, signal, onError } = stage
  const app = new App({ seeds: cluster.seeds, mode, durationMs }, signal)
  let sold = 0
  const sales = setInterval(
    () => stage.neighbour.set(SALE_KEY, salePage(++sold)).catch(onError),
    1000 / SALES_PER_SEC,
  )
  try {
    await app.next()
    const [readsBefore, before] = await Promise.all([countReads(cluster.nodes), readNodes(cluster.nodes)])
    app.startStorm()
    const [figures, bystanders] = await withBystanders(stage, () => follow(stage, app, mode, before))
    const [readsAfter, after] = await Promise.all([countReads(cluster.nodes), readNodes(cluster.nodes)])
    const reads = readsAfter.map((count, index) => count - (readsBefore[index] as number))

    const { p50Ms, p99Ms, detectMs, absorbMs } = figures
    const perSec = (count: number) => (count * 1000) / figures.elapsedMs
    return {
      mode,
      readsPerSec: perSec(figures.reads),
      turnedAwayPerSec: perSec(figures.turnedAway),
      redisReadsPerSec: perSec(reads.reduce((sum, count) => sum + count)),
      hotNodeReadsPerSec: perSec(reads[cluster.nodes.indexOf(hotNode)] as number),
      hotKey: { p50Ms, p99Ms },
      bystanders,
      detectMs,
      absorbMs,
      nodes: loadBetween(before, after),
    }
  } finally {
    clearInterval(sales)
    await app.stop()
  }
}

/** Passes on the running averages until the storm ends. */
async function follow(stage: Stage, app: App, mode: Mode, before: Reading[]): Promise<StormFigures> {
  for (;;) {
    const message = await app.next()
    if (message.type === 'done') return message.figures
    if (message.type !== 'progress') continue
    stage.listener.onProgress({
      mode,
      done: Math.min(1, message.elapsedMs / stage.durationMs),
      readsPerSec: (message.reads * 1000) / message.elapsedMs,
      hotPort: stage.hotNode.port,
      nodes: loadBetween(before, await readNodes(stage.cluster.nodes)),
    })
  }
}
