import type { Script } from '../../redis/script.ts'
import type { Backend } from '../shared/backend.ts'
import { sumOf } from '../shared/groups.ts'
import type { Layout } from '../shared/layout.ts'
import { bucketOf } from '../shared/placement.ts'
import { GIVE, LIFT_CEILING, OFFER, RECALL_GIFTS, SCAN_LEDGER, SET_CEILING, SURVEY, TAKE } from './scripts.ts'

export interface Order {
  id: string
  units: number
}

/** Won, released earlier, taken earlier with different units, sold out, or short in this bucket only. */
export type Verdict = 'w' | 'r' | 'd' | 'o' | 's'

/** Orders in one command. */
export const MAX_ORDERS = 1000

const COUNTS = ['left', 'taken', 'supplied', 'offered', 'added', 'released', 'epoch', 'seals'] as const

export type Counts = Record<(typeof COUNTS)[number], number>

/** All that a sender has ever sent to one bucket, by sender. */
export type Credits = Map<number, number>

export interface Shelf extends Counts {
  /** What it has been sent but has not yet received. */
  credits: Credits
  /** With those units. */
  holds: number
  /** All that a receiver has had from it, by receiver, where that is more than it was seen to send. */
  forgotten: Map<number, number>
  ceiling: number
}

/** Moves between buckets play no part in this, so they cannot make it miss a unit. */
export function remainingOf(survey: readonly Counts[]): number {
  return Math.max(
    0,
    sumOf(survey, ({ offered, taken }) => offered - taken),
  )
}

/**
 * The buckets of one stock, and the steps that span them.
 *
 * Units move by two running totals: the sender's `out:<receiver>` and the receiver's `in:<sender>`. Their
 * difference is in transit, and any process may deliver it any number of times, so a crash strands nothing.
 *
 * A bucket's `ceiling` says that the whole stock is no larger, which answers a sold-out take on the spot. No
 * new unit may be sold while a ceiling stands:
 *
 * 1. To set ceilings: read each `epoch`; seal every bucket and count again; write them where the epoch is unchanged.
 * 2. To supply a sealed bucket: record the units; lift every ceiling and raise its epoch; offer the units.
 *
 * Units recorded before the seal are seen by the second count, and no ceiling is set. Units recorded after it
 * raise every epoch after it was read, so the ceiling is refused or lifted.
 *
 * A failover can take some buckets back in time. One may then forget units that it sent, which exist twice, or
 * keep a ceiling that was lifted. A survey mends both, by steps that are harmless if it only saw a race.
 */
export class Shelves {
  readonly layout: Layout
  readonly count: number
  private readonly backend: Backend

  constructor(backend: Backend, layout: Layout) {
    this.backend = backend
    this.layout = layout
    this.count = layout.keys.length
  }

  homeOf(id: string): number {
    return bucketOf(id, this.count)
  }

  /** Receives the credits and serves the orders in one step, so that no rival gets in between. */
  async take(bucket: number, orders: readonly Order[], credits?: Credits): Promise<ArrayLike<Verdict>> {
    const args = [String(credits?.size ?? 0)]
    for (const [sender, total] of credits ?? []) args.push(String(sender), String(total))
    for (const { id, units } of orders) args.push(`o:${id}`, String(units))
    return String(await this.run(TAKE, bucket, args)) as ArrayLike<string> as ArrayLike<Verdict>
  }

  /** `gifts` are units by receiver. Returns the running total for each, in order. */
  async give(bucket: number, gifts: ReadonlyMap<number, number>): Promise<number[]> {
    return numbers(await this.run(GIVE, bucket, [...gifts].flat().map(String)))
  }

  /** Reads every bucket, after putting on sale any units that a supplier has recorded but not offered. */
  async survey(): Promise<Shelf[]> {
    let first = await this.read(false)
    if (first.some(({ forgotten }) => forgotten.size > 0)) {
      await Promise.all(
        first.map(
          ({ forgotten }, bucket) =>
            forgotten.size > 0 && this.run(RECALL_GIFTS, bucket, [...forgotten].flat().map(String)),
        ),
      )
      first = await this.read(false)
    }
    const remaining = remainingOf(first)
    if (first.every(({ supplied, offered, ceiling }) => supplied === offered && ceiling >= remaining))
      return first
    await this.offer(new Map(first.entries()))
    return this.read(false)
  }

  /** The most that remains, now known to every bucket, or `undefined` if units have come in since `survey`. */
  async setCeiling(survey: readonly Shelf[]): Promise<number | undefined> {
    const again = await this.read(true)
    if (again.some(({ supplied }, bucket) => supplied !== survey[bucket]?.offered)) return undefined
    const ceiling = remainingOf(again)
    await Promise.all(
      survey.map(({ epoch }, bucket) => this.run(SET_CEILING, bucket, [`${epoch}`, `${ceiling}`])),
    )
    return ceiling
  }

  /** Runs ADD or RELEASE for an entry of the ledger, puts the units on sale, and returns the script's result. */
  async supply(script: Script, kind: 'a' | 'o', id: string, argument: string): Promise<number> {
    const bucket = this.homeOf(id)
    const args = [String(Math.floor(Number.MAX_SAFE_INTEGER / this.count)), `${kind}:${id}`, argument]
    let reply = await this.run(script, bucket, ['0', ...args])
    if (!Array.isArray(reply)) {
      // If this process dies after recording the units, the next take meets no ceiling and finds them.
      await this.liftCeilings()
      reply = await this.run(script, bucket, ['1', ...args])
    }
    const [result = 0, supplied = 0, offered = 0, seals = 0] = numbers(reply)
    if (supplied > offered) await this.offer(new Map([[bucket, { supplied, offered, seals }]]))
    return result
  }

  async entryOf(orderId: string): Promise<string | undefined> {
    const reply = await this.run(SURVEY, this.homeOf(orderId), ['0', `o:${orderId}`], true)
    return (reply as (Buffer | null)[])[0]?.toString()
  }

  /** One page of a bucket's ledger, as fields and values in turn, and the cursor of the next. */
  async scan(bucket: number, cursor: string): Promise<[next: string, entries: string[]]> {
    const [next, entries] = (await this.run(SCAN_LEDGER, bucket, [cursor], true)) as [Buffer, Buffer[]]
    return [String(next), entries.map(String)]
  }

  private async offer(buckets: Map<number, Pick<Counts, 'supplied' | 'offered' | 'seals'>>): Promise<void> {
    await this.liftCeilings()
    const due = [...buckets].filter(([, { supplied, offered }]) => supplied > offered)
    await Promise.all(
      due.map(([bucket, { supplied, seals }]) => this.run(OFFER, bucket, [`${supplied}`, `${seals}`])),
    )
  }

  private async liftCeilings(): Promise<void> {
    await Promise.all(this.layout.keys.map((_, bucket) => this.run(LIFT_CEILING, bucket, [])))
  }

  private async read(seal: boolean): Promise<Shelf[]> {
    const { keys } = this.layout
    const transfers = seal ? [] : keys.flatMap((_, peer) => [`out:${peer}`, `in:${peer}`])
    const args = [seal ? '1' : '0', ...COUNTS, ...transfers, 'ceiling']
    const replies = await Promise.all(keys.map((_, bucket) => this.run(SURVEY, bucket, args, !seal)))
    const rows = replies.map(numbers)
    return rows.map((row, bucket) => {
      const counts = Object.fromEntries(COUNTS.map((name, at) => [name, row[at]])) as Counts
      const ceiling = Number((replies[bucket] as unknown[]).at(-1) ?? Number.POSITIVE_INFINITY)
      const shelf: Shelf = {
        ...counts,
        credits: new Map(),
        holds: counts.left,
        forgotten: new Map(),
        ceiling,
      }
      for (let peer = 0; !seal && peer < rows.length; peer++) {
        const [total = 0, received = 0] = (rows[peer] as number[]).slice(
          COUNTS.length + 2 * bucket,
          COUNTS.length + 2 * bucket + 2,
        )
        if (received > (row[COUNTS.length + 2 * peer] ?? 0)) shelf.forgotten.set(peer, received)
        const due = total - (row[COUNTS.length + 2 * peer + 1] ?? 0)
        if (due <= 0) continue
        shelf.credits.set(peer, total)
        shelf.holds += due
      }
      return shelf
    })
  }

  private run(script: Script, bucket: number, args: readonly string[], readOnly = false): Promise<unknown> {
    const { id, keys } = this.layout
    return this.backend.eval(script, [keys[bucket] as string], [id, ...args], readOnly)
  }
}

function numbers(reply: unknown): number[] {
  return (reply as (Buffer | null)[]).map((value) => Number(String(value ?? 0)))
}
