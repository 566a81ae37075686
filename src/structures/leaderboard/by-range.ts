import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { allParts } from '../buckets/parts.ts'
import { patient, type Sender } from '../buckets/sender.ts'
import type { Backend } from '../shared/backend.ts'
import { backOff } from '../shared/backoff.ts'
import { groupBy } from '../shared/groups.ts'
import { type Layout, StoredLayout } from '../shared/layout.ts'
import { bucketOf } from '../shared/placement.ts'
import { hasCode } from '../shared/script-errors.ts'
import { argumentsOf, type Change, inScripts, recordReplies } from './changes.ts'
import { chainedPage, type Item, type Place, placesOf, query, sizeOf, type View } from './order.ts'
import { type BoardSettings, gatherScores, type Partitions } from './partitions.ts'
import { APPLY, BEGIN_READ, END_READ, FORGET, QUERY, RECORD } from './range-scripts.ts'

const SCORES = ':scores'
/** Never exists, so a migrating slot refuses the script whole, and not once it has emptied the sorted set. */
const ABSENT = ':absent'
const MAX_READ_ATTEMPTS = 100
const MAX_WRITE_ATTEMPTS = 2500
/** A reader that dies holds up writes for at most this long. */
const MAX_PAUSE_MS = 1000
/** How far a board may outgrow its cap before it is trimmed, and the most that one trim removes. */
const CAP_SLACK = 64
const MAX_TRIM = 10_000

type Journal = [done: number, entries: Buffer[]]
type Step = [range: number, stamp: string, member: string, score: string]

/**
 * A board with one sorted set for each range of scores.
 *
 * A member's score is decided in its home bucket, found by its hash, which in the same step notes in a journal
 * what the sorted sets must do. Any process may carry out a journal, and each set applies each entry once and
 * in order. So a member that crosses a boundary ends up in one set, whoever crashes or races.
 *
 * A read of several sets first carries out the journals, and holds only if no member has left a set by its
 * end. If one has, it reads again with writes paused. The pause gives progress; the check gives the answer.
 */
export class ByRange implements Partitions {
  private readonly backend: Backend
  private readonly sender: Sender
  private readonly layout: StoredLayout
  private readonly boundaries: string
  private readonly cap: number | undefined

  constructor(backend: Backend, { name, ranges = [], cap, expiresAt }: BoardSettings) {
    this.backend = backend
    this.sender = patient(backend)
    this.boundaries = JSON.stringify(ranges)
    this.cap = cap
    this.layout = new StoredLayout(backend, {
      type: 'leaderboard',
      name,
      // Where a board that is split by member has its marker, so that each form notices the other.
      recordKey: backend.link.keyPrefix + name,
      buckets: undefined,
      defaultBuckets: () => ranges.length + 1,
      settings: { ranges, cap: cap ?? null },
      suffixes: [SCORES],
      expiresAt,
    })
  }

  async apply(changes: readonly Change[]): Promise<void> {
    await this.write(changes)
    // The changes are stored, and the next write trims again.
    if (this.cap !== undefined) await this.trim(this.cap).catch(noop)
  }

  async scores(members: readonly string[]): Promise<Map<string, number>> {
    return (await this.layout.read((layout) => this.scoresIn(layout, members))) ?? new Map()
  }

  async places(members: readonly string[]): Promise<Map<string, Place>> {
    return (
      (await this.read(async (view, layout) => placesOf(view, await this.scoresIn(layout, members)))) ??
      new Map()
    )
  }

  async page(offset: number, count: number): Promise<Item[]> {
    // The highest range is right by itself, whoever is on the way in or out.
    const top = await this.layout.read((layout) =>
      query(this.viewOf(layout), layout.keys.length - 1, undefined, offset, count),
    )
    if (!top || top.items.length === count) return top?.items ?? []
    return (await this.read((view) => chainedPage(view, offset, count))) ?? []
  }

  async size(): Promise<number> {
    return (await this.read(sizeOf)) ?? 0
  }

  delete(): Promise<void> {
    return this.layout.delete()
  }

  private async write(changes: readonly Change[]): Promise<void> {
    await this.layout.write((layout) => {
      const due = changes.filter(({ outcome }) => outcome === undefined)
      const groups = groupBy(due, ({ member }) => bucketOf(member, layout.keys.length))
      const isRetried = (error: unknown) => hasCode(error, 'BUCKET_LOST')
      return allParts(
        [...groups].map(([home, group]) =>
          inScripts(group, (some) => this.record(layout, home, some), isRetried),
        ),
      )
    })
  }

  private async record(layout: Layout, home: number, changes: readonly Change[]): Promise<void> {
    const args = [layout.id, this.boundaries, ...argumentsOf(changes)]
    for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
      const reply = await this.backend.evalOnce(RECORD, [layout.keys[home] as string], args, this.sender)
      const [replies, journal] = reply as [Buffer[] | null, Journal]
      await this.carryOut(layout, home, journal)
      if (replies) return recordReplies(changes, replies)
      await backOff(Math.min(attempt, 3), this.backend.engine.random)
    }
    throw new HeatsinkError('BUSY', 'Readers kept the leaderboard paused, so nothing was written; try again')
  }

  private async carryOut({ id, keys }: Layout, home: number, [done, entries]: Journal): Promise<void> {
    if (entries.length === 0) return
    const steps = entries.flatMap((entry) => JSON.parse(String(entry)) as Step[])
    await allParts(
      [...groupBy(steps, ([range]) => range)].map(([range, group]) =>
        this.sender.eval(
          APPLY,
          [...keysOf(keys, range), keys[range] + ABSENT],
          [id, String(home), ...group.flatMap(([, ...args]) => args)],
        ),
      ),
    )
    await this.sender.eval(FORGET, [keys[home] as string], [id, String(Number(done) + entries.length)])
  }

  private async trim(cap: number): Promise<void> {
    const size = await this.layout.read((layout) => sizeOf(this.viewOf(layout)))
    if ((size ?? 0) <= cap + CAP_SLACK) return
    const excess = await this.page(cap, MAX_TRIM)
    await this.write(
      excess.map(({ member, score }) => ({ op: 'drop', member: String(member), value: score })),
    )
  }

  private read<T>(task: (view: View, layout: Layout) => Promise<T>): Promise<T | undefined> {
    return this.layout.read(async (layout) => {
      for (let attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
        const pauseMs = Math.min(MAX_PAUSE_MS, 100 * attempt)
        const before = await allParts(layout.keys.map((_, home) => this.begin(layout, home, pauseMs, [])))
        const result = await task(this.viewOf(layout), layout)
        const unchanged = await allParts(
          before.map(async ({ departures, paused }, home) => {
            const after = await this.sender.eval(
              END_READ,
              [layout.keys[home] as string],
              [layout.id, paused],
              paused === '0',
            )
            return Number(after) === departures
          }),
        )
        if (unchanged.every(Boolean)) return result
        if (attempt > 0) await backOff(attempt, this.backend.engine.random)
      }
      throw new HeatsinkError(
        'BUSY',
        'Members kept crossing ranges while the leaderboard was read; try again',
      )
    })
  }

  private async begin(layout: Layout, home: number, pauseMs: number, members: readonly string[]) {
    const args = [layout.id, String(pauseMs), ...members]
    const reply = await this.sender.eval(BEGIN_READ, [layout.keys[home] as string], args, pauseMs === 0)
    const [departures, paused, scores, journal] = reply as [number, number, unknown[], Journal]
    await this.carryOut(layout, home, journal)
    return { departures: Number(departures), paused: String(paused), scores }
  }

  private scoresIn(layout: Layout, members: readonly string[]): Promise<Map<string, number>> {
    return gatherScores(
      members,
      layout.keys.length,
      async (home, group) => (await this.begin(layout, home, 0, group)).scores,
    )
  }

  private viewOf({ id, keys }: Layout): View {
    return {
      parts: keys.length,
      run: (range, args) => this.sender.eval(QUERY, keysOf(keys, range), [id, ...args], true),
    }
  }
}

function keysOf(keys: readonly string[], range: number): string[] {
  return [keys[range] as string, keys[range] + SCORES]
}
