import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import type { Backend } from '../shared/backend.ts'
import { Batcher } from '../shared/batcher.ts'
import { ByMember } from './by-member.ts'
import { ByRange } from './by-range.ts'
import { type Change, fail, merge } from './changes.ts'
import type { BoardSettings, Partitions } from './partitions.ts'

const MAX_ROUND = 8192

/** One board, or one period's. Its writes go in rounds, one after the other, so they keep their order. */
export class Board {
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
  }

  change(change: Change): Promise<number | null> {
    return this.changes.add(change)
  }

  /** Runs after the writes that were made before it. A board that has expired gives `empty`. */
  read<T>(empty: T, task: (partitions: Partitions) => Promise<T>): Promise<T> {
    return this.backend.accept(async () => {
      this.changes.flush()
      await this.lastTurn
      return Date.now() >= this.expiresAt ? empty : task(this.partitions)
    })
  }

  delete(): Promise<void> {
    return this.backend.accept(() => {
      this.changes.flush()
      return this.inTurn(() => this.partitions.delete())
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
