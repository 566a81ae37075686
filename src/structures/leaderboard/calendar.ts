import { shown } from '../../policy/fields.ts'
import { invalid } from '../shared/checks.ts'

export const PERIODS = ['day', 'week', 'month'] as const
export type Period = (typeof PERIODS)[number]

export interface Span {
  /** `2030-01-31`, `2030-W05` (ISO 8601, from Monday) or `2030-01`. */
  label: string
  /** The first instant of the next period, in Unix milliseconds. */
  end: number
}

const DAY_MS = 86_400_000
const LONGEST_PERIOD_MS = 33 * DAY_MS

/** The days, weeks or months of one time zone. */
export class Calendar {
  private readonly period: Period
  private readonly format: Intl.DateTimeFormat
  private last: (Span & { from: number }) | undefined

  constructor(period: Period, timeZone: string) {
    this.period = period
    try {
      this.format = new Intl.DateTimeFormat('en-US', {
        timeZone,
        year: 'numeric',
        month: 'numeric',
        day: 'numeric',
      })
    } catch {
      throw invalid(
        `The option "timeZone" must be a name such as "UTC" or "Asia/Tokyo", but is ${shown(timeZone)}`,
      )
    }
  }

  spanAt(time: number): Span {
    if (this.last && this.last.from <= time && time < this.last.end) return this.last
    const label = this.labelAt(time)
    // A search needs no rules for days of 23 or 25 hours, or for a midnight that never happens.
    let [inside, end] = [time, time + LONGEST_PERIOD_MS]
    while (end - inside > 1) {
      const middle = Math.floor((inside + end) / 2)
      if (this.labelAt(middle) === label) inside = middle
      else end = middle
    }
    this.last = { label, end, from: time }
    return this.last
  }

  private labelAt(time: number): string {
    const parts = this.format.formatToParts(time)
    const part = (name: string) => Number(parts.find(({ type }) => type === name)?.value)
    const date = new Date(Date.UTC(part('year'), part('month') - 1, part('day')))
    if (this.period !== 'week') return date.toISOString().slice(0, this.period === 'day' ? 10 : 7)
    // A week belongs to the year of its Thursday.
    date.setUTCDate(date.getUTCDate() + 4 - (date.getUTCDay() || 7))
    const year = date.getUTCFullYear()
    const week = Math.floor((date.getTime() - Date.UTC(year, 0, 1)) / (7 * DAY_MS)) + 1
    return `${year}-W${String(week).padStart(2, '0')}`
  }
}
