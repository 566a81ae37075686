import { noop } from '../../base/noop.ts'
import type { Key } from '../../redis/key.ts'
import type { Collection } from '../buckets/collection.ts'
import type { Plan } from './members.ts'

/** Commands on one key that may be under way together. */
interface Turn {
  /** Absent if nothing may join. One `Collection` keeps the order of the calls that are made on it. */
  collection: Collection | undefined
  /** It holds a removal, which must see whether it emptied the key before anything is added. */
  removes: boolean
  starts: Promise<unknown>
  ends: Promise<unknown>
}

/** Keeps translated commands in their order on each key. */
export class Turns {
  /** The latest turn of each key that has commands under way. */
  private readonly latest = new Map<Key, Turn>()

  get busy(): boolean {
    return this.latest.size > 0
  }

  has(key: Key): boolean {
    return this.latest.has(key)
  }

  /** Resolves when what has begun on these keys, or on all, has ended. */
  ended(keys: readonly Key[] = [...this.latest.keys()]): Promise<unknown> {
    return Promise.all(keys.map((key) => this.latest.get(key)?.ends))
  }

  alone<T>(keys: readonly Key[], task: () => Promise<T>): Promise<T> {
    return this.run(keys, this.next(keys, undefined), task)
  }

  /** Joins the key's latest turn if it can, so that commands that arrive together share scripts. */
  together<T>(key: Key, collection: Collection, { effect }: Plan, task: () => Promise<T>): Promise<T> {
    if (effect === 'surveys') return this.alone([key], task)
    const last = this.latest.get(key)
    const joins = last?.collection === collection && !(last.removes && effect === 'adds')
    const turn = joins ? last : this.next([key], collection)
    turn.removes ||= effect === 'removes'
    return this.run([key], turn, task)
  }

  private next(keys: readonly Key[], collection: Collection | undefined): Turn {
    const starts = this.ended(keys)
    const turn = { collection, removes: false, starts, ends: starts }
    for (const key of keys) this.latest.set(key, turn)
    return turn
  }

  private run<T>(keys: readonly Key[], turn: Turn, task: () => Promise<T>): Promise<T> {
    const result = turn.starts.then(task)
    const ends: Promise<void> = Promise.all([turn.ends, result.then(noop, noop)]).then(() => {
      for (const key of keys) if (this.latest.get(key)?.ends === ends) this.latest.delete(key)
    })
    turn.ends = ends
    return result
  }
}
