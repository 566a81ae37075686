import type { CommandSpec } from '../redis/commands.ts'
import type { Argument } from '../redis/key.ts'
import { bytesOf, itemsOf } from '../redis/size.ts'

/** A command with its raw reply. */
export interface Exchange {
  spec: CommandSpec
  args: readonly Argument[]
  keyCount: number
  reply: unknown
}

/** The payload that belongs to one of the command's keys, in both directions. */
export function bytesFor({ spec, args, keyCount, reply }: Exchange, keyIndex: number): number {
  if (spec.name === 'mget' && Array.isArray(reply)) return bytesOf(reply[keyIndex])
  if (spec.name === 'mset' || spec.name === 'msetnx') return bytesOf(args[2 * keyIndex + 1])
  // A script's text is not its keys' data.
  const sent = spec.effect === 'write' ? bytesOf(args.slice(spec.name === 'eval' ? 2 : 1)) : 0
  return Math.round((sent + bytesOf(reply)) / keyCount)
}

/** How many elements the reply shows the key to hold, at least. */
export function elementsIn({ spec, args, reply }: Exchange): number {
  if (spec.countsElements) return Number(reply) || 0
  if (!spec.read || spec.read.multiKey || spec.memberAt !== undefined) return 0
  const flatPairs =
    Array.isArray(reply) && !Array.isArray(reply[0]) && /^withscores$/i.test(String(args.at(-1)))
  return itemsOf(reply) / (spec.name === 'hgetall' || flatPairs ? 2 : 1)
}
