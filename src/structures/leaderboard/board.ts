import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Backend } from '../shared/backend.ts'
import { Batcher } from '../shared/batcher.ts'
import { ByMember } from './by-member.ts'
import { ByRange } from './by-range.ts'
import { type Change, fail, merge } from './changes.ts'
import type { Item, Place } from './order.ts'
import type { BoardSettings, Partitions } from './partitions.ts'

const MAX_ROUND = 8192
/** Ranking a member among ties takes a search, so these keep each script short. */
const MAX_SCORES = 256
const MAX_PLACES = 64

/**
 * One board, or one period's. Its writes go in rounds, one after the other, so they keep their order. Reads
 * that are made together share commands, since each of them has to ask every part.
 */
export class Board {
  readonly scores: Batcher<string, number | undefined>
  readonly places: Batcher<string, Place | undefined>
  /** Equal pages share one result, which must not be changed. */
  readonly pages: Batcher<{ offset: number; count: number }, Item[]>
  private readonly backend: Backend
  private readonly partitions: Partitions
  private readonly expiresAt: number
  private readonly changes: Batcher<Change, number | null>
  private lastTurn: Promise<void> = Promise.resolve()

  constructor(backend: Backend, settings: BoardSettings) {
    this.backend = backend
    this.partitions = settings.ranges ? new ByRange(backend, settings) : new ByMember(backend, settings)
    this.expiresAt = settings.expiresAt ?? Number.POSITIVE_INFINITY
    this.changes = new Batcher(backend, MAX_ROUND, async (calls) => {
      const { merged, outcomes } = merge(calls)
      await this.inTurn(() => this.apply(merged)).catch((error) => fail(merged, error))
      return outcomes()
    })
    this.scores = this.byMember(MAX_SCORES, (members) => this.partitions.scores(members))
    this.places = this.byMember(MAX_PLACES, (members) => this.partitions.places(members))
    this.pages = new Batcher(backend, MAX_ROUND, async (pages) => {
      const started = new Map<string, Promise<Item[]>>()
      return pages.map(({ offset, count }) => {
        const id = `${offset} ${count}`
        const page = started.get(id) ?? this.read([], () => this.partitions.page(offset, count))
        started.set(id, page)
        return page
      })
    })
  }

  change(change: Change): Promise<number | null> {
    return this.changes.add(change)
  }

  size(): Promise<number> {
    return this.backend.accept(() => this.read(0, () => this.partitions.size()))
  }

  delete(): Promise<void> {
    return this.backend.accept(() => {
      this.changes.flush()
      return this.inTurn(() => this.partitions.delete())
    })
  }

  /** Runs after the writes that were made before it. A board that has expired gives `empty`. */
  private read<T>(empty: T, task: () => Promise<T>): Promise<T> {
    return this.backend.finish(async () => {
      this.changes.flush()
      await this.lastTurn
      return Date.now() >= this.expiresAt ? empty : task()
    })
  }

  private byMember<T>(
    max: number,
    task: (members: string[]) => Promise<Map<string, T>>,
  ): Batcher<string, T | undefined> {
    return new Batcher(this.backend, max, async (members) => {
      const found = await this.read(new Map<string, T>(), () => task(members))
      return members.map((member) => found.get(member))
    })
  }

  private apply(changes: readonly Change[]): Promise<void> {
    if (Date.now() < this.expiresAt) return this.partitions.apply(changes)
    throw new HeatsinkError(
      'OUT_OF_RANGE',
      'The board of that period has expired; a longer "retention" keeps it',
    )
  }

  private inTurn(task: () => Promise<void>): Promise<void> {
    const turn = this.lastTurn.then(task)
    this.lastTurn = turn.catch(noop)
    return turn
  }
}
