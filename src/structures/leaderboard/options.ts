import { shown } from '../../policy/fields.ts'
import type { Duration } from '../../policy/units.ts'
import {
  checkBuckets,
  checkDuration,
  checkInteger,
  checkOptions,
  inexact,
  invalid,
} from '../shared/checks.ts'
import { PERIODS, type Period } from './calendar.ts'

const MAX_BOUNDARIES = 63

export interface LeaderboardOptions {
  /** Splits a new board by member into this many buckets, 8 by default. A board that exists keeps its form. */
  buckets?: number
  /** Splits by score instead: the lowest score of each range but the first, in rising order. */
  ranges?: readonly number[]
  /** Shows only the best so many members, and lets the rest be dropped. */
  cap?: number
  /** Starts a new board each day, week or month. It needs a `timeZone`. */
  period?: Period
  /** Such as `UTC` or `Asia/Tokyo`. */
  timeZone?: string
  /** How long a period's board is kept after the period ends, such as `30d`. By default, until it is deleted. */
  retention?: Duration
}

export interface Settings {
  buckets: number | undefined
  ranges: readonly number[] | undefined
  cap: number | undefined
  periods: { period: Period; timeZone: string; retentionMs: number | undefined } | undefined
}

export function checkLeaderboardOptions(options: LeaderboardOptions | undefined): Settings {
  const known = ['buckets', 'ranges', 'cap', 'period', 'timeZone', 'retention'] as const
  const given = checkOptions(options, known, 'leaderboard()')
  const { buckets, ranges, cap } = given
  if (buckets !== undefined && ranges !== undefined)
    throw invalid('A leaderboard is split by member ("buckets") or by score ("ranges"); pass only one')
  return {
    buckets: checkBuckets(buckets),
    ranges: ranges === undefined ? undefined : checkRanges(ranges),
    cap: cap === undefined ? undefined : checkInteger(cap, 'The option "cap"', 1),
    periods: checkPeriods(given),
  }
}

export function checkScore(score: unknown, what: string): number {
  if (typeof score !== 'number' || !Number.isFinite(score)) throw invalid(`${what} must be a finite number`)
  if (Math.abs(score) > Number.MAX_SAFE_INTEGER) throw inexact(what)
  return score
}

function checkRanges(ranges: unknown): number[] {
  const scores = Array.isArray(ranges)
    ? Array.from(ranges, (score) => checkScore(score, 'Each boundary in "ranges"'))
    : []
  const rising = scores.every((score, at) => score > (scores[at - 1] ?? Number.NEGATIVE_INFINITY))
  if (rising && scores.length > 0 && scores.length <= MAX_BOUNDARIES) return scores
  throw invalid(`The option "ranges" must list 1 to ${MAX_BOUNDARIES} rising scores, such as [100, 1000]`)
}

function checkPeriods({ period, timeZone, retention }: LeaderboardOptions): Settings['periods'] {
  if (period === undefined) {
    if (timeZone === undefined && retention === undefined) return undefined
    throw invalid(`The options "timeZone" and "retention" need a "period": ${PERIODS.join(', ')}`)
  }
  if (!PERIODS.includes(period))
    throw invalid(`The option "period" must be one of ${PERIODS.join(', ')}, but is ${shown(period)}`)
  if (typeof timeZone !== 'string')
    throw invalid(
      'A "period" needs a "timeZone", such as "UTC", so that every process agrees on when it ends',
    )
  return {
    period,
    timeZone,
    retentionMs: retention === undefined ? undefined : checkDuration(retention, 'The option "retention"'),
  }
}
