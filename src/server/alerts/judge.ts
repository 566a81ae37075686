import { compileGlob } from '../../policy/glob.ts'
import { millisecondsOf } from '../http/fields.ts'
import { nameOf, type Reading, type Subject } from './readings.ts'
import type { AlertSettings, Condition, Metric, Severity } from './schemas.ts'
import { higher } from './severity.ts'

/** A condition, ready to be judged. */
export interface Check {
  condition: Condition
  sustainMs: number
  applies(subject: Subject): boolean
}

/** The accesses a second that a rise is measured from. Null is unknown. */
export interface Reference {
  previous: number | null
  usual: number | null
}

/** What has fired holds until its figure is this far under its threshold, so that it does not flap. */
const MARGIN = 0.8
const ABSORBED_MARGIN = 0.96

export function checkOf(condition: Condition, { sustain }: AlertSettings): Check {
  const matches = compileGlob(condition.match ?? '*')
  const exceptions = (condition.except ?? []).map(compileGlob)
  return {
    condition,
    sustainMs: millisecondsOf(condition.sustain ?? sustain),
    applies(subject) {
      const name = nameOf(subject)
      return subject.on === condition.on && matches(name) && !exceptions.some((excepts) => excepts(name))
    },
  }
}

export function isRelative(condition: Condition): boolean {
  return (
    condition.on === 'key' &&
    [...condition.all, ...condition.any].some(
      ({ metric }) => metric === 'risePercent' || metric === 'overUsualPercent',
    )
  )
}

function figureOf(metric: Metric, { metrics }: Reading, { previous, usual }: Reference): number {
  if (metric !== 'risePercent' && metric !== 'overUsualPercent') return metrics[metric] ?? 0
  const from = metric === 'risePercent' ? previous : usual
  return from === null ? 0 : ((metrics.accessesPerSec ?? 0) / Math.max(from, 1) - 1) * 100
}

/** Undefined if it does not hold by figures that may be too low. */
export function holds(
  condition: Condition,
  reading: Reading,
  reference: Reference,
  fired: boolean,
): boolean | undefined {
  const unsure = reading.doubtful ? undefined : false
  if (condition.on === 'finding')
    return reading.level ? condition.level === 'warning' || reading.level === 'critical' : unsure
  const test = ({ metric, over }: { metric: Metric; over: number }): boolean | undefined =>
    figureOf(metric, reading, reference) > over * (fired ? MARGIN : 1) ||
    (metric === 'storedBytes' ? false : unsure)
  const any = condition.any.map(test)
  const all = condition.all.map(test)
  if (any.length > 0) all.push(any.includes(true) || (any.includes(undefined) ? undefined : false))
  return all.includes(false) ? false : all.includes(undefined) ? undefined : true
}

/** `current` is the alert's severity so far, which is left less readily than it was reached. */
export function severityOf(
  reading: Reading,
  conditions: Condition[],
  { steps, absorbedPercent }: AlertSettings,
  current: Severity | null,
): Severity {
  const { accessesPerSec = 0, redisPerSec = 0 } = reading.metrics
  const enough = absorbedPercent * (current === 'info' ? ABSORBED_MARGIN : 1)
  // One part in a hundred of a million a second is no small matter.
  if (reading.absorbed * 100 >= enough && redisPerSec < steps.warning) return 'info'
  const step = (['emergency', 'critical', 'warning'] as const).find(
    (level) => accessesPerSec >= steps[level] * (level === current ? MARGIN : 1),
  )
  const own: Severity = reading.level ?? step ?? 'minor'
  return conditions.reduce<Severity>((most, { severity }) => higher(most, severity ?? most), own)
}
