import { looksLikeUrl } from '../connect/url.ts'
import { compareScans, readReport } from './compare.ts'
import type { Dump } from './offline.ts'
import { planOf, refuse, type ScanOptions } from './options.ts'
import { buildReport } from './report.ts'
import type { ScanReport } from './types.ts'

/** Finds the big keys of a deployment, from its URL, or of one or more RDB dumps. It changes nothing. */
export async function scan(source: string | Dump | Dump[], options: ScanOptions = {}): Promise<ScanReport> {
  const plan = planOf(options)
  const sources = Array.isArray(source) ? source : [source]
  const isSource = (each: Dump) => (typeof each === 'string' ? each.trim() : each?.[Symbol.asyncIterator])
  if (!sources.length || !sources.every(isSource))
    refuse('Give a Redis URL, or the path or stream of an RDB file.')
  const url = sources.find((each): each is string => typeof each === 'string' && looksLikeUrl(each))
  if (url && sources.length > 1)
    refuse('Give one URL, or only files. One node of a cluster stands for all of it.')
  // First, so that a wrong path does not cost a whole scan.
  const before = typeof plan.compare === 'string' ? await readReport(plan.compare) : plan.compare

  // Loaded apart, so that reading a dump does not wait for a Redis client to load.
  const outcome = url
    ? await (await import('./live.ts')).scanLive(url, plan)
    : await (await import('./offline.ts')).scanDumps(sources, plan)
  const report = buildReport(outcome, plan)
  return before ? { ...report, comparison: compareScans(before, report) } : report
}
