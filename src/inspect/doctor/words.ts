import { printCount } from '../../base/print.ts'
import { type Key, printKey } from '../../redis/key.ts'
import { matchFor, shellQuote, showKey } from '../text.ts'
import type { Evidence } from './evidence.ts'

export const count = printCount
export const percent = (share: number) =>
  share > 0 && share < 0.005 ? 'under 1%' : `${Math.round(Math.min(share, 1) * 100)}%`
export const time = (ms: number) =>
  ms < 1000 ? `${Number(ms.toPrecision(3))} ms` : `${(ms / 1000).toFixed(1)} s`
export const times = (calls: number) => (Math.round(calls) === 1 ? 'once' : `${count(calls)} times`)
export const nameOf = (key: Key) => showKey(printKey(key))

export const NO_MORE_NODES = 'Do not add nodes or reshard: a key stays on one node, so its load only moves.'

/** A policy with one rule, which matches this key and no other. Nothing if no rule can name the key. */
export function ruleFor(key: Key, ...fields: string[]): string | undefined {
  const quoted = matchFor(key)
  if (!quoted) return undefined
  return ['rules:', `  - match: ${quoted}`, ...fields.map((field) => `    ${field}`)].join('\n')
}

export const heatsink = (command: string, url: string, ...rest: string[]) =>
  ['heatsink', command, ...[url, ...rest].map(shellQuote)].join(' ')

export function redisCli({ url }: Evidence, address: string, ...words: string[]): string {
  const at = address.lastIndexOf(':')
  const host = address.slice(0, at).replace(/^\[|\]$/g, '')
  const tls = url.startsWith('rediss') ? ['--tls'] : []
  return ['redis-cli', ...tls, '-h', host, '-p', address.slice(at + 1), ...words].map(shellQuote).join(' ')
}
