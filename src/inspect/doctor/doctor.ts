import { setMaxListeners } from 'node:events'
import * as z from 'zod/mini'
import { type Duration, parseDuration } from '../../policy/units.ts'
import { connect, type Deployment } from '../connect/connect.ts'
import { parseRedisUrl, printUrl } from '../connect/url.ts'
import type { LiveSource } from '../top/heat.ts'
import { callback, checkOptions, timeBetween, type WatchOptions } from '../top/options.ts'
import { pause } from '../top/sampler.ts'
import type { Evidence } from './evidence.ts'
import { Examination, type Plan, type Step } from './examination.ts'
import { type DoctorReport, judge } from './judge.ts'
import { IS_BUSY, IS_FULL } from './judges/connections.ts'
import { addressIn, explainRefusal } from './refusal.ts'

export interface DoctorOptions extends WatchOptions {
  /** How far back SLOWLOG and LATENCY entries count. Default: `5m`. */
  since?: Duration
  /** Called as each step begins. */
  onStep?(step: Step): void
}

const FIELDS = {
  duration: z.prefault(timeBetween('100ms', '1m'), '3s'),
  since: z.prefault(timeBetween('1s', '30d'), '5m'),
  onStep: callback,
}
/** Only MONITOR tells reads from writes, and both from whole-collection commands. */
const MOST_TELLING_FIRST: LiveSource[] = ['monitor', 'hotkeys', 'lfu']
const SCAN_MS = 3000
/** After the watch, whatever a node has not answered by then is reported as skipped. */
const GRACE_MS = 5000

/** Watches every node behind a URL for a few seconds, and says what is wrong, worst first. */
export async function doctor(url: string, options: DoctorOptions = {}): Promise<DoctorReport> {
  return judge(await gatherEvidence(url, options))
}

/** What `doctor` judges. A caller that examines on a schedule can ask for less. */
export async function gatherEvidence(
  url: string,
  options: DoctorOptions,
  lighter?: Pick<Plan, 'sources' | 'scanMs'>,
): Promise<Evidence> {
  const { duration: durationMs, since: sinceMs, source } = checkOptions('doctor', options, FIELDS)
  // Every db is examined, and a remedy names its key's own.
  const printable = printUrl({ ...parseRedisUrl(url), db: undefined })
  const { timeout = '5s' } = options
  let deployment: Deployment
  try {
    deployment = await connect(url, { ...options, timeout })
  } catch (error) {
    return refusalAsEvidence(printable, error as Error)
  }

  const stopping = new AbortController()
  const finished = new AbortController()
  const stop = () => stopping.abort()
  setMaxListeners(0, stopping.signal)
  options.signal?.addEventListener('abort', stop)
  if (options.signal?.aborted) stop()
  try {
    const begun = new Set<Step>()
    const onStep = (step: Step) => {
      if (!begun.has(step)) options.onStep?.(step)
      begun.add(step)
    }
    const cluster = deployment.kind === 'cluster'
    const sources = source === 'auto' ? MOST_TELLING_FIRST : [source]
    const plan = {
      durationMs,
      sinceMs,
      sources,
      scanMs: SCAN_MS,
      cluster,
      signal: stopping.signal,
      onStep,
      ...lighter,
    }
    const examinations = deployment.shards
      .flatMap(({ primary, replicas }) => [primary, ...replicas])
      .map((node) => new Examination(node, plan))
    onStep('watching')
    const overdue = pause(durationMs + GRACE_MS, finished.signal)
    const silent = pause(parseDuration(timeout) ?? 0, finished.signal)
    // A node that has not answered once within the timeout is not waited for.
    const limitFor = ({ evidence }: Examination) => silent.then(() => (evidence.fault ? undefined : overdue))
    await Promise.all(examinations.map((each) => Promise.race([each.run(), limitFor(each), overdue])))
    return {
      url: printable,
      cluster,
      nodes: examinations.map(({ evidence }) => evidence),
      skipped: examinations.flatMap(({ skipped }) => skipped),
    }
  } finally {
    options.signal?.removeEventListener('abort', stop)
    stop()
    finished.abort()
    deployment.close()
  }
}

/** A server that turns the doctor away for one of these reasons has told it what is wrong. */
async function refusalAsEvidence(url: string, error: Error): Promise<Evidence> {
  const fault = await explainRefusal(error.message)
  const address = addressIn(fault)
  if (!address || !(IS_BUSY.test(fault) || IS_FULL.test(fault))) throw error
  return {
    url,
    cluster: false,
    nodes: [{ address, role: 'primary', fault, seconds: 0, sizes: [] }],
    skipped: [{ check: 'every check', node: address, reason: fault }],
  }
}
