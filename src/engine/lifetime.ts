import type { Argument } from '../redis/key.ts'
import { MEMBER_TTL } from './capabilities.ts'
import type { Read } from './read.ts'

/** Sends a command to the key's primary, with the key as its first argument. */
export type Ask = (name: string, rest: readonly Argument[]) => Promise<unknown>

export interface Reading {
  replies: PromiseSettledResult<unknown>[]
  /** Milliseconds from the moment of sending for which the replies hold; zero if they already do not. */
  ttl: number
}

const MISSING = -2

/**
 * Makes reads of one key and finds out how long their replies can live. Expiry sends no prompt invalidation,
 * so this is the only guard against serving an expired value. The TTL is taken on both sides of the reads,
 * since another client may replace the key between two commands. `expiring` names the type whose members can
 * have TTLs of their own on this server. Rejects if a TTL cannot be had.
 */
export async function readWithLifetime(
  ask: Ask,
  together: (task: () => void) => void,
  reads: readonly Read[],
  expiring: keyof typeof MEMBER_TTL | undefined,
): Promise<Reading> {
  const commands = expiring && MEMBER_TTL[expiring]
  const covering = (covers: string): Read[] =>
    reads.filter(({ form }) => form.spec.read.type === expiring && form.spec.read.covers === covers)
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
