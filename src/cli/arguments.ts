import { InvalidArgumentError } from 'commander'
import { type Duration, parseDuration } from '../policy/units.ts'

/** A commander parser that gives milliseconds. */
export function durationBetween(shortest: Duration, longest: Duration): (text: string) => number {
  const milliseconds = (text: string) => parseDuration(text) ?? Number.NaN
  return (text) => {
    const ms = milliseconds(text)
    if (ms >= milliseconds(shortest) && ms <= milliseconds(longest)) return Math.round(ms)
    throw new InvalidArgumentError(`Give a time from ${shortest} to ${longest} with its unit, such as 5s.`)
  }
}

/** A commander parser for a whole number. */
export function wholeBetween(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`)
  }
}
