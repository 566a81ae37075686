import { availableParallelism } from 'node:os'
import { DemoError } from './error.ts'
import { COPIES_RULE, MODES, RULE, SALES_PER_SEC, STORM_PER_SEC } from './plan.ts'
import type { DemoListener, DemoReport, RunReport } from './report.ts'
import { SALE_KEY, withShop } from './shop.ts'
import { measureCalm, runStorm, type Stage } from './storm.ts'

export interface DemoOptions {
  /** Of each storm. */
  durationMs: number
  listener: DemoListener
  signal: AbortSignal
}

/** Whether it resolves or rejects, its servers, processes and files are gone by then. */
export function runDemo({ durationMs, listener, signal: interrupt }: DemoOptions): Promise<DemoReport> {
  const stopping = new AbortController()
  const { signal } = stopping
  interrupt.addEventListener('abort', () => stopping.abort(interrupt.reason))
  const onError = (error: Error) =>
    stopping.abort(new DemoError(`The private cluster failed: ${error.message}`))

  return withShop({ onStep: (message) => listener.onStep(message), signal }, async (shop) => {
    const hotNode = await shop.cluster.primaryOf(SALE_KEY)
    return measure({ ...shop, hotNode, durationMs, listener, signal, onError })
  })
}

async function measure(stage: Stage): Promise<DemoReport> {
  const { hotNode, durationMs, listener } = stage
  const info = await hotNode.info('server')
  const bytes = await hotNode.call<number>('strlen', SALE_KEY)
  const calmBystanders = await measureCalm(stage)

  const runs: RunReport[] = []
  for (const mode of MODES) {
    const run = await runStorm(stage, mode)
    listener.onRun(run)
    runs.push(run)
  }
  return {
    server: info.valkey_version ? `Valkey ${info.valkey_version}` : `Redis ${info.redis_version}`,
    cores: availableParallelism(),
    durationMs,
    hotKey: {
      key: SALE_KEY,
      bytes,
      port: hotNode.port,
      offeredPerSec: STORM_PER_SEC,
      writesPerSec: SALES_PER_SEC,
    },
    rule: RULE,
    copiesRule: COPIES_RULE,
    calmBystanders,
    runs,
  }
}
