import type { Notice, Told } from '../delivery/notice.ts'
import { newId } from '../storage/ids.ts'
import { idOf, type Reading, type Subject } from './readings.ts'
import type { Alert } from './schemas.ts'
import { rank } from './severity.ts'
import { advance, NO_TRACK, type Observation, type Track } from './track.ts'
import { endedSummary, firingSummary } from './words.ts'

/** What is stored beside an alert, so that any server can carry on with it. */
export interface Memory {
  track: Track
  /** By channel. */
  told: Record<string, Told>
  startedAt: number
  beforePerSec: number | null
  protectedAt: number | null
  /** How long ago a drill last aimed at it. Null if none has. */
  sinceDrillMs: number | null
  /** Whether it keeps its incident open. */
  involved: boolean
  /** Whether that incident's timeline says that it was protected. */
  protectionNoted: boolean
}

/** A subject that some condition holds for, or did lately. */
export interface Case extends Memory {
  id: string
  subject: Subject
  alert: Alert | null
  reading?: Reading
}

const PROTECTED_SHARE = 0.5
/** A key that is still hot this long after a drill has real traffic. */
const AFTER_DRILL_MS = 30_000

export function newCase({ on, key, node, finding }: Subject): Case {
  const subject = { on, key, node, finding }
  return { id: idOf(subject), subject, alert: null, track: NO_TRACK, ...beginning(0, null) }
}

function beginning(startedAt: number, beforePerSec: number | null): Omit<Memory, 'track'> {
  return {
    told: {},
    startedAt,
    beforePerSec,
    protectedAt: null,
    sinceDrillMs: null,
    involved: false,
    protectionNoted: false,
  }
}

/** The case a moment later. Its alert is `resolved` for that one moment, and null after it. */
export function follow(
  old: Case,
  seen: Observation,
  deployment: string,
  drilled: boolean,
  now: number,
): Case {
  const { reading, elapsedMs } = seen
  const open = old.alert?.state === 'firing' ? old.alert : null
  const underWay = open !== null || old.track.timers.length > 0
  const next = {
    ...old,
    reading,
    ...(!underWay && beginning(now, (old.track.pinned ?? seen.reference).previous)),
  }
  // A drill takes no alert over that was firing before it.
  if (drilled && (!open || open.drill)) next.sinceDrillMs = 0
  else if (next.sinceDrillMs !== null) next.sinceDrillMs += elapsedMs
  // The drill's own agent leaves with it, which is no loss of data.
  const drillOver = open?.drill && !drilled
  next.track = advance(old.track, drillOver ? { ...seen, reading: { ...reading, doubtful: false } } : seen)
  if (reading.absorbed >= PROTECTED_SHARE || reading.refusedPerSec >= 1) next.protectedAt ??= now

  const { severity, resolution } = next.track
  if (severity !== null)
    next.alert = refreshed(open ?? raised(next, severity, deployment, now), next, reading)
  else next.alert = open && ended(open, open.drill ? 'recovered' : resolution, reading, now)
  return next
}

function raised(from: Case, severity: Alert['severity'], deployment: string, now: number): Alert {
  return {
    id: newId(now),
    deployment,
    ...from.subject,
    state: 'firing',
    severity,
    conditions: [],
    summary: '',
    remedy: null,
    drill: from.sinceDrillMs !== null,
    silenced: false,
    noData: false,
    startedAt: from.startedAt,
    firedAt: now,
    resolvedAt: null,
    resolution: null,
    beforePerSec: from.beforePerSec,
    peak: null,
    latest: null,
    incidentId: null,
  }
}

function loadOf({ on, metrics, doubtful, live }: Reading): Alert['latest'] {
  if (on !== 'key' || (doubtful && !live)) return null
  return {
    accessesPerSec: Math.round(metrics.accessesPerSec ?? 0),
    redisPerSec: Math.round(metrics.redisPerSec ?? 0),
  }
}

function refreshed(alert: Alert, { track, sinceDrillMs }: Case, reading: Reading): Alert {
  const fired = track.timers.filter((timer) => timer.fired)
  const holding = fired.filter(({ calmMs, blindMs }) => calmMs + blindMs === 0).map(({ name }) => name)
  const latest = loadOf(reading)
  const peak = latest && {
    accessesPerSec: Math.max(latest.accessesPerSec, alert.peak?.accessesPerSec ?? 0),
    redisPerSec: Math.max(latest.redisPerSec, alert.peak?.redisPerSec ?? 0),
  }
  return {
    ...alert,
    severity: track.severity ?? alert.severity,
    conditions: [...new Set([...alert.conditions, ...holding])],
    noData: holding.length === 0 && fired.some(({ blindMs }) => blindMs > 0),
    latest,
    peak: peak ?? alert.peak,
    ...(holding.length > 0 && {
      node: reading.node,
      summary: firingSummary(reading, holding, alert.beforePerSec),
      remedy: reading.remedy ?? null,
      drill: alert.drill && (sinceDrillMs ?? 0) < AFTER_DRILL_MS,
    }),
  }
}

function ended(open: Alert, resolution: Alert['resolution'], reading: Reading, now: number): Alert {
  const alert: Alert = { ...open, state: 'resolved', resolvedAt: now, resolution, latest: loadOf(reading) }
  return { ...alert, summary: endedSummary(alert) }
}

/**
 * What a channel must hear now, given what it was last told. So an alert that outlasts a silence, or is older
 * than the channel, is announced late, and a channel that heard of an alert always hears of its end.
 */
export function newsOf(alert: Alert, previous: Told | undefined, wanted: boolean): Notice | undefined {
  if (alert.state === 'resolved') return previous && { event: 'resolved', alert, previous }
  const change = previous ? rank(alert.severity) - rank(previous.severity) : 0
  if (previous?.drill !== alert.drill) return wanted ? { event: 'firing', alert, previous } : undefined
  if (change > 0) return wanted ? { event: 'escalated', alert, previous } : undefined
  if (change === 0 || alert.silenced) return undefined
  return { event: alert.severity === 'info' ? 'absorbed' : 'eased', alert, previous }
}
