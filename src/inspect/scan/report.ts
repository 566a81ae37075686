import { printSize } from '../../base/print.ts'
import { printKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { showKey } from '../text.ts'
import type { Census } from './census.ts'
import { gradeOf } from './grade.ts'
import type { FailLimits, Plan } from './options.ts'
import { remediesFor } from './remedies.ts'
import { SAMPLES } from './sizing.ts'
import type { KeptKey } from './top-keys.ts'
import type { NodeUsage, ReportedKey, ScanReport } from './types.ts'

/** What a live or an offline scan hands over. */
export interface Outcome {
  census: Census
  source: string
  /** Set for a live scan. */
  url?: string
  at: number
  /** By the index that the census knows them by. */
  nodes: Omit<NodeUsage, 'keys' | 'bytes'>[]
  /** Whether every size is an estimate. */
  estimated: boolean
  gaps: string[]
  notes: string[]
  resume?: string
}

export function buildReport(outcome: Outcome, plan: Plan): ScanReport {
  const { census, gaps, notes } = outcome
  const { top, thresholds } = plan
  const templates = census.templates.list()

  const describe = (kept: KeptKey): ReportedKey => {
    const { db, key, type, elements, bytes, expiresAt, idleSeconds, frequency } = kept
    const grade = gradeOf(kept, thresholds)
    return {
      db,
      key: printKey(key),
      type,
      elements: elements ?? null,
      bytes,
      estimated: outcome.estimated || (type !== 'string' && (elements ?? Number.POSITIVE_INFINITY) > SAMPLES),
      grade,
      template: census.templates.nameOf(key),
      node: outcome.nodes[kept.source]?.node ?? '',
      slot: census.options.slots ? slotOf(key) : undefined,
      expiresAt: expiresAt ?? null,
      idleSeconds,
      frequency,
      remedies: grade === 'fine' ? [] : remediesFor(kept, outcome.url, thresholds),
    }
  }
  const biggest = census.biggest.list().map(describe)
  const longest = census.longest.list().map(describe)
  const expiryBunches = census.expiries.bunches(outcome.at).map(({ group, ...bunch }) => {
    const found = group === undefined ? undefined : census.templates.groups[group]
    return { ...bunch, template: found && census.templates.finalName(found) }
  })
  if (census.expiries.dropped)
    notes.push('Expiry times were too scattered to search all of them for bunches.')

  return {
    format: 'heatsink-scan/1',
    source: outcome.source,
    match: plan.match ?? null,
    at: outcome.at,
    keys: census.keys,
    bytes: census.bytes,
    complete: gaps.length === 0,
    gaps,
    notes,
    resume: outcome.resume,
    thresholds,
    bigKeys: census.bigKeys,
    biggest,
    longest,
    hottest: census.hottest.list().map(describe),
    templates,
    types: census.types.list().map(([type, usage]) => ({ type, ...usage })),
    dbs: census.dbs.list().map(([db, usage]) => ({ db, ...usage })),
    nodes: outcome.nodes
      .map((node, index) => ({ ...node, ...census.sources.of(index) }))
      .sort((a, b) => b.bytes - a.bytes),
    slots: census.slots
      .list()
      .slice(0, top)
      .map(([slot, usage]) => ({ slot, ...usage })),
    noTtl: {
      keys: templates.reduce((sum, { noTtlKeys }) => sum + noTtlKeys, 0),
      bytes: templates.reduce((sum, { noTtlBytes }) => sum + noTtlBytes, 0),
      biggest: census.biggestNoTtl.list().map(describe),
    },
    expiryBunches: expiryBunches.slice(0, top),
    failures: failuresOf(census, biggest[0], longest[0], plan.limits),
  }
}

function failuresOf(
  census: Census,
  biggest: ReportedKey | undefined,
  longest: ReportedKey | undefined,
  limits: FailLimits,
) {
  const { grade, bytes, elements } = limits
  const failures: string[] = []
  const graded = grade === 'huge' ? census.hugeKeys : census.bigKeys
  if (grade && graded) failures.push(`${graded} ${graded === 1 ? 'key is' : 'keys are'} ${grade}.`)
  if (bytes && biggest && biggest.bytes > bytes) {
    failures.push(`${showKey(biggest.key)} takes ${printSize(biggest.bytes)}, over ${printSize(bytes)}.`)
  }
  if (elements && longest?.elements && longest.elements > elements) {
    failures.push(`${showKey(longest.key)} has ${longest.elements} elements, over ${elements}.`)
  }
  return failures
}

/** The keys of every ranking, each once, biggest first. */
export function listedKeys(report: Pick<ScanReport, 'biggest' | 'longest'>, ...more: ReportedKey[][]) {
  const all = [report.biggest, report.longest, ...more].flat()
  const unique = new Map(all.map((key) => [JSON.stringify([key.node, key.db, key.key]), key]))
  return [...unique.values()].sort((a, b) => b.bytes - a.bytes)
}
