import { InvalidArgumentError } from 'commander'
import type { Address } from '../inspect/connect/url.ts'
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

/** A commander parser for where to listen. A port alone means loopback. */
export function address(text: string): Address {
  const [, bracketed, host, port] = /^(?:(?:\[(.+)\]|([^:\s]*)):)?(\d{1,5})$/.exec(text.trim()) ?? []
  if (port && Number(port) <= 65_535) return { host: bracketed || host || '127.0.0.1', port: Number(port) }
  throw new InvalidArgumentError('Give host:port, such as 127.0.0.1:6380, or a port alone for loopback.')
}
