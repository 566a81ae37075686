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
