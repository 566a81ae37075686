import { setMaxListeners } from 'node:events'
import * as z from 'zod/mini'
import { HeatsinkError } from '../../base/errors.ts'
import { TemplateInference } from '../../detect/infer-template.ts'
import { count } from '../../policy/fields.ts'
import { connect } from '../connect/connect.ts'
import { looksLikeUrl } from '../connect/url.ts'
import { type LiveSource, MAX_LISTED } from './heat.ts'
import { readLog } from './log.ts'
import { callback, checkOptions, timeBetween, type WatchOptions } from './options.ts'
import { isProxy, topOfProxy } from './proxy.ts'
import { reportOf, type TopReport, unnamedNote } from './report.ts'
import { pause } from './sampler.ts'
import { reasonFor, roundsOf, Watcher } from './watcher.ts'

export interface TopOptions extends WatchOptions {
  /** How many keys and templates to list, up to 1,000. Default: 20. */
  top?: number
  /** Called about once a second with the last few seconds. */
  onUpdate?(report: TopReport): void
}

const FIELDS = {
  duration: z.prefault(timeBetween('100ms', '1h'), '3s'),
  top: z.prefault(count(1, MAX_LISTED), 20),
  onUpdate: callback,
}
const CHEAPEST_FIRST: LiveSource[] = ['hotkeys', 'monitor', 'lfu']
const LIVE_ROUNDS = 3

/** The hottest keys and templates behind a Redis URL, or in a MONITOR log given as a path or a stream. */
export async function top(
  target: string | AsyncIterable<Uint8Array | string>,
  options: TopOptions = {},
): Promise<TopReport> {
  const { duration, top: limit, source } = checkOptions('top', options, FIELDS)
  const { signal, onUpdate } = options
  if (typeof target !== 'string' || !looksLikeUrl(target)) {
    if (options.duration === undefined && source === 'auto') return readLog(target, limit, signal)
    const fix = 'Leave them out to read a log, or give a URL such as redis://host:port.'
    throw new HeatsinkError('INVALID_ARGUMENT', `A duration and a source apply only to a live server. ${fix}`)
  }

  const deployment = await connect(target, options)
  const inference = new TemplateInference()
  const watchers = deployment.shards
    .flatMap(({ primary, replicas }) => [primary, ...replicas])
    .map((node) => new Watcher(node, source === 'auto' ? CHEAPEST_FIRST : [source], inference))
  const faults = new Map<Watcher, string>()
  const report = (rounds?: number): TopReport => {
    const measured = watchers.flatMap((watcher) => {
      const heat = faults.has(watcher) && rounds ? undefined : watcher.heat(rounds)
      return heat ? { node: watcher.node.address, heat } : []
    })
    const found = reportOf(measured, limit, inference)
    const notes = [
      ...[...faults].map(([{ node }, reason]) => `${node.address} was not measured throughout. ${reason}`),
      ...new Set(watchers.flatMap((watcher) => (faults.has(watcher) ? [] : passedOver(watcher)))),
      ...unnamedNote(watchers.reduce((sum, { unnamed }) => sum + unnamed, 0)),
    ]
    return { ...found, complete: faults.size === 0, notes: [...notes, ...found.notes] }
  }

  try {
    const node = deployment.kind === 'standalone' && deployment.shards[0]?.primary
    if (node && source === 'auto' && (await isProxy(node)))
      return await topOfProxy(node, duration, limit, options)
    const rounds = roundsOf(duration)
    // Every node waits on the signal.
    if (signal) setMaxListeners(2 * watchers.length + 10, signal)
    const endsAt = performance.now() + duration
    // Each node keeps its own pace, so one that hangs does not hold up the rest.
    const watch = async (watcher: Watcher) => {
      for (const ms of rounds) {
        const fault = await watcher.round(ms, signal).then((ok) => (ok ? '' : watcher.refusals), reasonFor)
        if (fault) faults.set(watcher, fault)
        else if (watcher === watchers.find((other) => !faults.has(other))) onUpdate?.(report(LIVE_ROUNDS))
        if (signal?.aborted || performance.now() > endsAt || (fault && !watcher.heat(1))) return
        if (fault) await pause(ms, signal)
      }
    }
    await Promise.all(watchers.map(watch))
    if (watchers.some((watcher) => watcher.heat(1))) return report()
    const reason = [...faults.values()][0]
    if (!watchers[0]?.passedOver.size)
      throw new HeatsinkError('CONNECT_FAILED', `No node answered. ${reason}`)
    const fix = 'Allow one of them for this user, as with +monitor, or give a saved MONITOR log.'
    throw new HeatsinkError('DENIED', `No source of hot keys works here. ${reason}. ${fix}`)
  } finally {
    deployment.close()
  }
}

const passedOver = (watcher: Watcher) =>
  [...watcher.passedOver].map(([source, reason]) => `${source.toUpperCase()} was not used: ${reason}.`)
