import { createHash } from 'node:crypto'
import { commandSpec } from '../../redis/commands.ts'
import { heavyOf } from '../../redis/heavy.ts'
import { type Key, toKey } from '../../redis/key.ts'
import { visible } from '../text.ts'
import { isScript, namedKeys } from '../top/tally.ts'
import type { Client, LatencyEvent, SlowEntry } from './evidence.ts'

export type SlowlogReply = [
  id: number,
  at: number,
  micros: number,
  args: Buffer[],
  from?: Buffer,
  name?: Buffer,
][]
export type LatencyReply = [event: string, at: number, latestMs: number, longestMs: number][]

/** How SLOWLOG ends an argument of over 128 bytes, and a command of over 32 arguments. */
const CUT_ARGUMENT = /\.\.\. \(\d+ more bytes\)$/
const CUT_COMMAND = /^\.\.\. \(\d+ more arguments\)$/
const KEPT_BYTES = 128

const isCut = (text: string) => Buffer.byteLength(text) > KEPT_BYTES && CUT_ARGUMENT.test(text)

/** Keeps the command and its keys, and drops every other argument. `now` is the server's, in seconds. */
export function parseSlowlog(reply: SlowlogReply, now: number, lastIdBefore: number): SlowEntry[] {
  return reply.flatMap(([id, at, micros, [command, ...rest], , client]) => {
    const typed = String(command).toLowerCase()
    const name = commandSpec(typed).name === typed || /^\w+\.[\w.]+$/.test(typed) ? typed : 'unknown'
    // Heatsink's own scans are bounded, and land here only when the host holds them up.
    if (String(client) === 'heatsink' && /^(eval|scan|object|info|client)/.test(name)) return []
    const args = rest.filter((arg) => !CUT_COMMAND.test(arg.toString('latin1')))
    const keys = namedKeys(name, args)
    return {
      name,
      ms: micros / 1000,
      secondsAgo: Math.max(Math.round(now - at), 0),
      current: id > lastIdBefore,
      keys: keys.filter((key) => !isCut(key)),
      cutKeys: keys.filter(isCut).map((key) => key.replace(CUT_ARGUMENT, '')),
      script: isScript(name) && args[0] ? scriptName(name, args[0]) : undefined,
      alternative: heavyOf(name, args)?.alternative,
    }
  })
}

/** A script's text may hold values, so it goes by its SHA-1, as in EVALSHA. */
function scriptName(name: string, first: Buffer): string | undefined {
  if (isCut(toKey(first))) return undefined
  return /^eval(_ro)?$/.test(name) ? createHash('sha1').update(first).digest('hex') : visible(toKey(first))
}

/** Gives a cut name back its end, where exactly one known key starts that way. */
export function completeKeys(entry: SlowEntry, known: Key[]): SlowEntry {
  const completed = { ...entry, keys: [...entry.keys], cutKeys: [] as Key[] }
  for (const cut of entry.cutKeys) {
    // The cut may have gone through a character.
    const start = cut.replace(/\p{Cs}+$/u, '')
    const [match, another] = new Set(
      known.filter((key) => key.length > start.length && key.startsWith(start)),
    )
    if (match && !another) completed.keys.push(match)
    else completed.cutKeys.push(cut)
  }
  return completed
}

export const parseLatency = (reply: LatencyReply, now: number): LatencyEvent[] =>
  reply.map(([name, at, ms]) => ({ name, ms, secondsAgo: Math.max(Math.round(now - at), 0) }))

export function parseClients(reply: string): Client[] {
  return (reply.match(/^id=.*/gm) ?? []).map((line) => {
    const field = (name: string) => new RegExp(`(?:^| )${name}=(\\S*)`).exec(line)?.[1] ?? ''
    const monitor = field('flags').includes('O')
    return {
      id: Number(field('id')),
      address: field('addr'),
      replica: !monitor && field('flags').includes('S'),
      monitor,
      command: field('cmd'),
      outputBytes: Number(field('omem')),
      idleSeconds: Number(field('idle')),
    }
  })
}
