import { millisecondsOf } from '../http/fields.ts'
import { type Check, holds, isRelative, type Reference, severityOf } from './judge.ts'
import type { Reading } from './readings.ts'
import type { Alert, AlertSettings, Severity } from './schemas.ts'
import { higher, lower, rank } from './severity.ts'

/** One condition on one subject. Times are sums of seconds observed, so an outage counts towards nothing. */
export interface Timer {
  name: string
  incident: boolean
  fired: boolean
  heldMs: number
  calmMs: number
  blindMs: number
}

/** The course of one subject's conditions. It is plain data, and is stored with the alert. */
export interface Track {
  timers: Timer[]
  /** Null unless it is firing. */
  severity: Severity | null
  /** The severity that it has been heading for, and for how long. */
  shift: { to: Severity; ms: number } | null
  /** Kept from the start of a surge, which would otherwise become its own previous window. */
  pinned: (Reference & { ageMs: number; calmMs: number }) | null
  /** Why the last condition to end did so. */
  resolution: Alert['resolution']
}

export interface Observation {
  reading: Reading
  reference: Reference
  /** Those that apply to the subject. */
  checks: Check[]
  settings: AlertSettings
  /** Since the observation before. */
  elapsedMs: number
}

export const NO_TRACK: Track = { timers: [], severity: null, shift: null, pinned: null, resolution: null }

/** A longer silence starts the wait again. */
const PENDING_BLIND_MS = 5000
export const NO_DATA_MS = 600_000
/** After this a surge is the new normal. */
const PINNED_MS = 600_000
const RISE_MS = 10_000
const EASE_MS = 300_000

export function isIdle({ timers, pinned }: Track): boolean {
  return timers.length === 0 && pinned === null
}

export function advance(track: Track, observation: Observation): Track {
  const { reading, checks, settings, elapsedMs } = observation
  const recoverMs = millisecondsOf(settings.recover)
  const reference = track.pinned ?? observation.reference
  const timers: Timer[] = []
  const holding: Check[] = []
  let { resolution } = track
  const keepUnlessOver = (timer: Timer, calmed: Alert['resolution']): void => {
    const blindLimit = timer.fired ? NO_DATA_MS : PENDING_BLIND_MS
    if (timer.calmMs < recoverMs && timer.blindMs < blindLimit) timers.push(timer)
    else if (timer.fired) resolution = timer.blindMs < blindLimit ? calmed : 'no-data'
  }

  for (const check of checks) {
    const { name, incident } = check.condition
    const old = track.timers.find((timer) => timer.name === name)
    const verdict = holds(check.condition, reading, reference, old?.fired ?? false)
    if (verdict) {
      const heldMs = old ? Math.min(old.heldMs + elapsedMs, check.sustainMs) : 0
      timers.push({
        name,
        incident,
        fired: old?.fired || heldMs >= check.sustainMs,
        heldMs,
        calmMs: 0,
        blindMs: 0,
      })
      holding.push(check)
    } else if (old && verdict === undefined) {
      keepUnlessOver({ ...old, calmMs: 0, blindMs: old.blindMs + elapsedMs }, 'recovered')
    } else if (old?.fired) {
      keepUnlessOver({ ...old, calmMs: old.calmMs + elapsedMs, blindMs: 0 }, 'recovered')
    }
  }
  for (const old of track.timers) {
    if (old.fired && !checks.some(({ condition }) => condition.name === old.name))
      keepUnlessOver({ ...old, calmMs: old.calmMs + elapsedMs }, 'condition-removed')
  }

  // An alert waits for a condition that is about to fire, rather than end and start again.
  const firing = timers.some(({ fired }) => fired) || (track.severity !== null && holding.length > 0)
  const pinned = repin(track.pinned, holding, observation)
  if (!firing) return { timers, severity: null, shift: null, pinned, resolution }
  const fired = holding
    .map(({ condition }) => condition)
    .filter(({ name }) => timers.some((timer) => timer.fired && timer.name === name))
  const wanted = fired.length > 0 ? severityOf(reading, fired, settings, track.severity) : undefined
  return { timers, pinned, resolution, ...shifted(track, wanted, observation) }
}

function repin(pinned: Track['pinned'], holding: Check[], observation: Observation): Track['pinned'] {
  const { reading, reference, checks, settings, elapsedMs } = observation
  const surging = holding.some(({ condition }) => isRelative(condition))
  if (!pinned) return surging ? { ...reference, ageMs: 0, calmMs: 0 } : null
  const ageMs = pinned.ageMs + elapsedMs
  const calmMs = surging ? 0 : pinned.calmMs + (reading.doubtful ? 0 : elapsedMs)
  const lifeMs = PINNED_MS + Math.max(0, ...checks.map(({ sustainMs }) => sustainMs))
  return ageMs < lifeMs && calmMs < millisecondsOf(settings.recover) ? { ...pinned, ageMs, calmMs } : null
}

/** Severity moves only as far as the figures have stayed for a while: briefly upwards, and longer downwards. */
function shifted(
  { severity, shift }: Track,
  wanted: Severity | undefined,
  { reading, settings, elapsedMs }: Observation,
): Pick<Track, 'severity' | 'shift'> {
  if (severity === null) return { severity: wanted ?? 'minor', shift: null }
  if (wanted === undefined || wanted === severity) return { severity, shift: null }
  const rising = rank(wanted) > rank(severity)
  if (!rising && reading.doubtful && wanted !== 'info') return { severity, shift: null }
  const sameWay =
    shift && rank(shift.to) > rank(severity) === rising && (shift.to === 'info') === (wanted === 'info')
  const next = sameWay
    ? { to: (rising ? lower : higher)(shift.to, wanted), ms: shift.ms + elapsedMs }
    : { to: wanted, ms: 0 }
  const waitMs = rising
    ? Math.min(RISE_MS, millisecondsOf(settings.sustain))
    : wanted === 'info'
      ? millisecondsOf(settings.recover)
      : EASE_MS
  return next.ms >= waitMs ? { severity: next.to, shift: null } : { severity, shift: next }
}
