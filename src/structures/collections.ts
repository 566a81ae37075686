import type { Engine } from '../engine/engine.ts'
import { type Key, MAX_KEY_LENGTH, toKey } from '../redis/key.ts'
import { Collection } from './buckets/collection.ts'
import type { Kind } from './buckets/layout.ts'
import { SplitHash } from './hash/hash.ts'
import { SplitSet } from './set/set.ts'
import { type Backend, backendOf } from './shared/backend.ts'
import { checkBuckets, checkOptions, checkText, invalid } from './shared/checks.ts'
import { Handles } from './shared/handles.ts'

export interface CollectionInput {
  /**
   * If the key does not exist, the first write creates it with this many buckets. One that exists keeps its
   * layout, which `heatsink split` changes. Without this option a new key is plain.
   */
  buckets?: number
}

/** Opens the hashes and sets of one sink. */
export class Collections {
  private readonly backend: Backend
  private readonly hashes = new Handles<SplitHash>()
  private readonly sets = new Handles<SplitSet>()

  constructor(engine: Engine) {
    this.backend = backendOf(engine)
  }

  /** A hash that works alike while its key is plain, split, or being split. */
  hash(key: string | Buffer, options?: CollectionInput): SplitHash {
    return this.open('hash', this.hashes, SplitHash, key, options)
  }

  /** A set that works alike while its key is plain, split, or being split. */
  set(key: string | Buffer, options?: CollectionInput): SplitSet {
    return this.open('set', this.sets, SplitSet, key, options)
  }

  private open<Handle extends object>(
    kind: Kind,
    handles: Handles<Handle>,
    Class: new (collection: Collection) => Handle,
    name: string | Buffer,
    options: CollectionInput | undefined,
  ): Handle {
    const { backend } = this
    backend.assertOpen()
    const buckets = checkBuckets(checkOptions(options, ['buckets'], `${kind}()`).buckets)
    const what = `The key of a ${kind}`
    const key: Key = backend.link.keyPrefix + (Buffer.isBuffer(name) ? toKey(name) : checkText(name, what))
    if (key.length > MAX_KEY_LENGTH) throw invalid(`${what} must be at most ${MAX_KEY_LENGTH} characters`)
    return handles.open(key, [buckets], () => new Class(new Collection(backend, kind, key, { buckets })))
  }
}
