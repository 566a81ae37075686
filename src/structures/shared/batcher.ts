import { afterIo } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import type { Backend } from './backend.ts'

/** Calls on one structure that may be unanswered at once. */
const MAX_UNANSWERED = 1_000_000

/** One result for each item, in order. An Error rejects that call alone, and a promise settles it later. */
export type Outcome<Result> = Result | Error | Promise<Result>

interface Batch<Item, Result> {
  items: Item[]
  resolvers: ((result: Result | Promise<Result>) => void)[]
}

/** Merges the calls made in one turn of the event loop. Each settles only once its batch has been answered. */
export class Batcher<Item, Result> {
  private readonly backend: Backend
  private readonly maxItems: number
  private readonly send: (items: Item[]) => Promise<readonly Outcome<Result>[]>
  private batch: Batch<Item, Result> | undefined
  private unanswered = 0

  constructor(
    backend: Backend,
    maxItems: number,
    send: (items: Item[]) => Promise<readonly Outcome<Result>[]>,
  ) {
    this.backend = backend
    this.maxItems = maxItems
    this.send = send
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve) => {
      this.backend.assertOpen()
      if (this.unanswered >= MAX_UNANSWERED) {
        const message = `${MAX_UNANSWERED} calls are waiting for Redis; await some before making more`
        throw new HeatsinkError('BUSY', message)
      }
      this.unanswered++
      const { items, resolvers } = this.batch ?? this.open()
      resolvers.push(resolve)
      if (items.push(item) >= this.maxItems) this.flush()
    })
  }

  /** Sends the gathered calls now. Call it before a read, so that the read comes after them. */
  flush(): void {
    if (!this.batch) return
    const { items, resolvers } = this.batch
    this.batch = undefined
    this.backend.gathering.delete(this)
    void this.backend.finish(async () => {
      try {
        const outcomes = await this.send(items)
        for (const [at, resolve] of resolvers.entries()) {
          const outcome = outcomes[at] as Outcome<Result>
          resolve(outcome instanceof Error ? Promise.reject(outcome) : outcome)
        }
      } catch (error) {
        const failed = Promise.reject(error)
        for (const resolve of resolvers) resolve(failed)
      }
      this.unanswered -= items.length
    })
  }

  private open(): Batch<Item, Result> {
    this.batch = { items: [], resolvers: [] }
    this.backend.gathering.add(this)
    afterIo(() => this.flush())
    return this.batch
  }
}
