import type { Clock } from '../base/clock.ts'
import type { Argument, Key } from '../redis/key.ts'
import { type Answer, type Capabilities, MEMBER_TTL } from './capabilities.ts'
import type { Read } from './read.ts'
import type { Warnings } from './warnings.ts'

/** Sends a command to the key's primary, with the key as its first argument. */
export type Ask = (name: string, rest: readonly Argument[]) => Promise<unknown>

export interface Reading {
  replies: PromiseSettledResult<unknown>[]
  /** Milliseconds from the moment of sending for which the replies hold; zero if they already do not. */
  ttl: number
}

/** Whether members of a type can expire by themselves on a key's server. */
export interface Expiring {
  type: keyof typeof MEMBER_TTL
  answer: Answer
}

const MISSING = -2

/** Asks about the first type among the reads that can have such members. */
export async function expiringType(
  { capabilities, clock, warnings }: { capabilities: Capabilities; clock: Clock; warnings: Warnings },
  key: Key,
  reads: Iterable<Read>,
): Promise<Expiring | undefined> {
  for (const { form } of reads) {
    const { type } = form.spec.read
    if (type === 'other') continue
    const answer = await capabilities.probe(type, key, clock.now()).result
    if (answer === 'denied') warnings.once('ttl-denied')
    return { type, answer }
  }
  return undefined
}

/** Whether `readWithLifetime` can tell how long the reply holds. */
export function isBounded({ form }: Read, expiring: Expiring | undefined): boolean {
  const { type, covers } = form.spec.read
  if (type !== expiring?.type) return type === 'other'
  // To bound a count, every member's TTL would have to be read: far more work than the count itself.
  return expiring.answer === 'no' || (expiring.answer === 'yes' && covers !== 'count')
}

/**
 * Makes reads of one key and finds out how long their replies can live. Expiry sends no prompt invalidation,
 * so this is the only guard against serving an expired value. The TTL is taken on both sides of the reads,
 * since another client may replace the key between two commands. Rejects if a TTL cannot be had.
 */
export async function readWithLifetime(
  ask: Ask,
  together: (task: () => void) => void,
  reads: readonly Read[],
  expiring: Expiring | undefined,
): Promise<Reading> {
  const commands = expiring?.answer === 'yes' ? MEMBER_TTL[expiring.type] : undefined
  const covering = (covers: string): Read[] =>
    reads.filter(({ form }) => form.spec.read.type === expiring?.type && form.spec.read.covers === covers)
  const memberTtls = async (members: readonly Argument[]): Promise<number[]> => {
    if (!commands || members.length === 0) return []
    const ttls = await ask(commands.ttl, [commands.keyword, String(members.length), ...members])
    return Array.isArray(ttls) ? ttls.map(Number) : [MISSING]
  }

  let pending!: Promise<[unknown, number[], unknown, PromiseSettledResult<unknown>[], unknown]>
  together(() => {
    pending = Promise.all([
      ask('pttl', []),
      // Before the reads, so that a member that expires in between is not taken for one without a TTL.
      memberTtls(covering('named').flatMap(({ args }) => args.slice(1))),
      commands && covering('all').length > 0 ? ask(commands.list, []) : [],
      Promise.allSettled(reads.map(({ form, args }) => ask(form.spec.name, args.slice(1)))),
      ask('pttl', []),
    ])
  })
  const [before, named, members, replies, after] = await pending
  const listed = await memberTtls(members as Argument[])

  const keyTtls = [Number(before), Number(after)]
  const changed = (keyTtls[0] === MISSING) !== (keyTtls[1] === MISSING) || listed.includes(MISSING)
  const ttl = [...keyTtls, ...named, ...listed].reduce(
    (least, ms) => (ms >= 0 && ms < least ? ms : least),
    Number.POSITIVE_INFINITY,
  )
  // Redis counts in whole milliseconds, and its clock may have been about to tick.
  return { replies, ttl: changed ? 0 : Math.max(ttl - 1, 0) }
}
