import { LRUCache } from 'lru-cache'
import type { ScanWindow } from '../deployments/schemas.ts'

const DAY_MINUTES = 1440

const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 100,
  memoMethod: (timeZone) =>
    new Intl.DateTimeFormat('en-US', {
      timeZone,
      hourCycle: 'h23',
      year: 'numeric',
      month: 'numeric',
      day: 'numeric',
      hour: 'numeric',
      minute: 'numeric',
    }),
})

function minutesOf(timeOfDay: string): number {
  const [hours = 0, minutes = 0] = timeOfDay.split(':').map(Number)
  return hours * 60 + minutes
}

/**
 * The number of the local day on which the window that holds `at` opened, and undefined outside the window. It
 * goes by the wall clock, so an hour that a change of the clocks repeats belongs to the same day.
 */
export function windowAt({ from, to, timeZone }: ScanWindow, at: number): number | undefined {
  const parts = formats.memo(timeZone).formatToParts(at)
  const part = (name: string): number => Number(parts.find(({ type }) => type === name)?.value)
  const wall = Date.UTC(part('year'), part('month') - 1, part('day'), part('hour'), part('minute')) / 60_000
  const sinceOpening = wall - minutesOf(from)
  const length = (minutesOf(to) - minutesOf(from) + DAY_MINUTES) % DAY_MINUTES
  return sinceOpening % DAY_MINUTES < length ? Math.floor(sinceOpening / DAY_MINUTES) : undefined
}
