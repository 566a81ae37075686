import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.ts'
import type { Policy } from '../../policy/policy.ts'
import type { Rule } from '../../policy/schema.ts'
import { type Argument, detach, type Key, toKey } from '../../redis/key.ts'
import { bytesOf, itemsOf } from '../../redis/size.ts'
import { readId } from '../hot-keys.ts'
import type { Form, Link } from '../link.ts'
import type { OwnWrites } from '../own-writes.ts'
import { copier } from '../replies.ts'

const OVERHEAD_BYTES = 300
const MAX_READS_PER_KEY = 1024

interface Known {
  /** Replies to reads sent before this time may be older than the application's own write. */
  since: number
  bytes: number
  replies: Map<string, { value: () => unknown; sentAt: number; bytes: number }>
}

export interface LastKnownParts {
  link: Link
  clock: Clock
  policy: Policy
  writes: OwnWrites
}

/**
 * The last reply to each read under `staleIfError`, hot or not. Unlike the cache it survives invalidations and
 * lost connections, which is when it is needed. The application's own write removes it.
 */
export class LastKnown {
  private readonly parts: LastKnownParts
  private keys: LRUCache<Key, Known> | undefined
  private since = 0

  constructor(parts: LastKnownParts) {
    this.parts = parts
  }

  get inUse(): boolean {
    return this.keys !== undefined
  }

  setPolicy({ settings }: Policy): void {
    const { maxBytes } = settings.cache
    if (!settings.rules.some(keepsLast)) this.keys = undefined
    else if (this.keys?.maxSize !== Math.ceil(maxBytes)) {
      this.keys = new LRUCache({ maxSize: Math.ceil(maxBytes) })
      this.since = this.parts.clock.now()
    }
  }

  remember(form: Form, args: readonly Argument[], raw: unknown, sentAt: number): void {
    if (!this.keys) return
    const get = this.getFor(form)
    if (get)
      for (const [index, key] of args.entries()) this.remember(get, [key], (raw as unknown[])[index], sentAt)
    if (form.spec.read.multiKey && (args.length > 1 || form.spec.name === 'mget')) return
    const key = toKey(args[0] as Argument)
    if (!keepsLast(this.parts.policy.ruleFor(key)) || this.parts.writes.affect(key)) return
    const previous = this.keys.get(key) ?? empty(0)
    const id = readId(form, args.slice(1))
    const old = previous.replies.get(id)
    if (sentAt < Math.max(previous.since, this.since, old?.sentAt ?? 0)) return
    if (!old && previous.replies.size >= MAX_READS_PER_KEY) return
    const bytes = OVERHEAD_BYTES + 2 * id.length + bytesOf(raw) + 32 * itemsOf(raw)
    previous.replies.set(old ? id : detach(id), { value: copier(form, raw, key), sentAt, bytes })
    // A new object, or the LRU would keep the old size.
    this.put(key, { ...previous, bytes: previous.bytes + bytes - (old?.bytes ?? 0) })
  }

  /** A function that gives a caller its own copy of the last reply, if the rule still allows it. */
  recall(form: Form, args: readonly Argument[], now: number): (() => unknown) | undefined {
    const key = toKey(args[0] as Argument)
    const rule = this.parts.policy.ruleFor(key)
    if (!rule || !keepsLast(rule)) return undefined
    const known = this.keys?.get(key)?.replies.get(readId(form, args.slice(1)))
    return known && now - known.sentAt < (rule.maxStale ?? 0) + (rule.staleIfError ?? 0)
      ? known.value
      : undefined
  }

  /** The application has written the key, or may have changed any. */
  forget(key: Key | null): void {
    if (!this.keys) return
    const now = this.parts.clock.now()
    if (key === null) {
      this.keys.clear()
      this.since = now
    } else if (this.keys.has(key) || keepsLast(this.parts.policy.ruleFor(key))) {
      this.put(key, empty(now))
    }
  }

  /** The GET that stands for each key of an MGET. */
  getFor(form: Form): Form | undefined {
    const get =
      form.spec.name === 'mget' ? this.parts.link.formOf(form.binary ? 'getBuffer' : 'get') : undefined
    return get?.isPlain() && form.isPlain() ? get : undefined
  }

  private put(key: Key, known: Known): void {
    this.keys?.set(this.keys.has(key) ? key : detach(key), known, { size: known.bytes + 2 * key.length })
  }
}

function keepsLast(rule: Rule | undefined): boolean {
  return rule?.staleIfError !== undefined && !rule.observe
}

function empty(since: number): Known {
  return { since, bytes: OVERHEAD_BYTES, replies: new Map() }
}
