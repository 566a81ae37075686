import type { Argument, Key } from '../redis/key.ts'
import type { HotKey } from './hot-key.ts'
import type { Form } from './link.ts'

/** One distinct read of a hot key: a form with all of its arguments. It is also the cache entry for its reply. */
export class Read {
  readonly id: string
  readonly form: Form
  /** As sent to Redis, beginning with the key. */
  readonly args: readonly Argument[]
  readonly owner: HotKey
  /** Every key that it reads. */
  readonly keys: readonly Key[]
  /** A read of several keys is shared, but never cached as a whole. */
  readonly cacheable: boolean
  /** The reply is a string, number or null, so callers can share one promise for it. */
  readonly immutable: boolean
  /** Calls since the last sweep. */
  uses = 0
  /** The size of the last reply. */
  bytes = 0

  /** What Redis last answered. Only reads that are known to succeed are merged with others. */
  last: 'unknown' | 'value' | 'nil' = 'unknown'
  replies = 0

  /** The cached reply may be served before this time. */
  validUntil = 0
  /** Until this time it needs no refresh either. Never after `validUntil`. */
  freshUntil = 0
  /** Gives the cached reply. Set exactly while it is stored. */
  value: (() => unknown) | undefined = undefined
  /** The stored reply, if it is immutable. */
  promise: Promise<unknown> | undefined = undefined
  storedBytes = 0
  misses = 0
  /** After a fill that failed, no new one starts before this time. */
  retryAt = 0
  /** Refreshed even when nobody asks. */
  warm = false
  /** When a reply cached by a rule in observe mode would have run out. */
  observedUntil = 0

  constructor(id: string, form: Form, args: readonly Argument[], owner: HotKey, keys: readonly Key[]) {
    this.id = id
    this.form = form
    this.args = args
    this.owner = owner
    this.keys = keys
    this.cacheable = keys.length === 1 && form.spec.name !== 'mget'
    this.immutable = form.spec.read.scalar && !form.binary && form.isPlain()
  }
}
