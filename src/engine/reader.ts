import type { Clock } from '../base/clock.ts'
import type { Detector } from '../detect/detector.ts'
import type { Policy } from '../policy/policy.ts'
import { type Argument, type Key, toKey } from '../redis/key.ts'
import { slotOf } from '../redis/slots.ts'
import { Exactness } from './exactness.ts'
import type { Filler } from './filler.ts'
import type { HotKey } from './hot-key.ts'
import type { HotKeys } from './hot-keys.ts'
import type { Form, Link } from './link.ts'
import type { Read } from './read.ts'
import type { Session } from './session.ts'
import type { Sharing } from './sharing.ts'
import { Turns } from './turns.ts'

export interface ReaderParts {
  link: Link
  clock: Clock
  policy: Policy
  detector: Detector
  hotKeys: HotKeys
  session: Session
  sharing: Sharing
  filler: Filler
  forward(form: Form, args: readonly Argument[]): Promise<unknown>
}

const NO_ARGUMENTS: readonly Argument[] = []

/**
 * Answers reads of hot keys, from memory or by sharing. A method that returns `undefined` has done and
 * counted nothing, and the read goes to Redis like any other command.
 */
export class Reader {
  enabled = true
  /** Some rule pins keys, so a key that is not hot yet may be by the time it has been looked up. */
  pins = false
  readonly turns: Turns = new Turns()
  readonly exactness: Exactness = new Exactness(() => this.turns.slowDown())
  private readonly parts: ReaderParts
  private readonly clock: Clock

  constructor(parts: ReaderParts) {
    this.parts = parts
    this.clock = parts.clock
  }

  /** Reads may be shared or cached now. */
  isOpen(): boolean {
    return this.enabled && this.parts.session.plain && this.parts.link.isReady()
  }

  /** `args` are as Redis would get them. */
  offer(form: Form, args: readonly Argument[]): Promise<unknown> | undefined {
    if (!this.enabled) return undefined
    const fromMemory = form.spec.name === 'mget' && this.parts.policy.caches && this.offerMget(form, args)
    if (fromMemory) return fromMemory
    const read = this.readOf(form, args)
    const answer = read && this.answer(read)
    if (answer) this.countMember(read)
    return answer
  }

  /** The path of every hit. Whatever closes the gate also resets `fastUntil` or empties the cache. */
  answer(read: Read): Promise<unknown> | undefined {
    if (read.freshUntil > 0) {
      const now = this.clock.now()
      if (now < read.freshUntil && now < this.turns.fastUntil) {
        countHit(read)
        return read.promise ?? Promise.resolve((read.value as () => unknown)())
      }
    }
    return this.answerSlowly(read)
  }

  /** The whole reply from memory, for a read that cannot be shared. A miss starts a fill. Needs `isOpen`. */
  recall(form: Form, args: readonly Argument[], now: number): { value: unknown } | undefined {
    if (form.spec.name === 'mget') {
      const reads = this.cachedGets(form, args, now)
      return reads?.every((read) => read !== undefined) ? { value: reads.map(take) } : undefined
    }
    const read = this.readOf(form, args)
    if (!read || !this.isCached(read, now)) return undefined
    this.countMember(read)
    return { value: take(read) }
  }

  /** Delivers an answer that was taken from memory. */
  deliver<T>(value: T, now: number): Promise<T> {
    const turn = this.turns.wait(now, !this.exactness.inUse)
    return turn ? turn.then(() => value) : Promise.resolve(value)
  }

  private hotKey(key: Key): HotKey | undefined {
    const { hotKeys, policy, detector } = this.parts
    const hot = hotKeys.get(key)
    if (hot || !this.pins || !policy.isPinned(key)) return hot
    return detector.pin(key, 'pinned') ? hotKeys.get(key) : undefined
  }

  /** Undefined unless every key that the read names is hot. */
  private readOf(form: Form, args: readonly Argument[]): Read | undefined {
    const hot = args[0] === undefined ? undefined : this.hotKey(toKey(args[0]))
    if (!hot) return undefined
    const rest = args.length > 1 ? args.slice(1) : NO_ARGUMENTS
    if (form.spec.read.multiKey && !rest.every((key) => this.hotKey(toKey(key)))) return undefined
    return this.parts.hotKeys.readOf(hot, form, rest)
  }

  private countMember(read: Read): void {
    this.parts.detector.countMember(read.owner.stats, read.form.spec, read.args)
  }

  private answerSlowly(read: Read): Promise<unknown> | undefined {
    if (!this.isOpen()) return undefined
    if (read.owner.rule?.maxStale !== undefined) {
      const now = this.clock.now()
      if (this.isCached(read, now)) return this.deliver(take(read), now)
    }
    read.uses++
    return this.parts.sharing.join(read)
  }

  /** Takes what it can from memory, and asks Redis for the other keys in one MGET. */
  private offerMget(form: Form, args: readonly Argument[]): Promise<unknown> | undefined {
    if (!this.isOpen()) return undefined
    const now = this.clock.now()
    const reads = this.cachedGets(form, args, now)
    if (!reads) return undefined
    const values = reads.map((read) => read && take(read))
    if (!reads.includes(undefined)) return this.deliver(values, now)
    const missing = args.filter((_, index) => !reads[index])
    const read = this.readOf(form, missing)
    const rest = read ? this.answerSlowly(read) : this.parts.forward(form, missing)
    return (rest as Promise<unknown[]>).then((fresh) => {
      let taken = 0
      return values.map((value, index) => (reads[index] ? value : fresh[taken++]))
    })
  }

  /** For each key of an MGET, its cached GET if there is one. Undefined if there is none at all. */
  private cachedGets(mget: Form, args: readonly Argument[], now: number): (Read | undefined)[] | undefined {
    const { link, hotKeys } = this.parts
    const hots = args.map((key) => this.hotKey(toKey(key)))
    const first = hots.find((hot) => hot?.rule?.maxStale !== undefined)
    const get = first && link.formOf(mget.binary ? 'getBuffer' : 'get')
    if (!get?.isPlain() || !mget.isPlain()) return undefined
    // Redis refuses an MGET across slots, and so must memory.
    const slotAt = (key: Argument, index: number): number => hots[index]?.slot ?? slotOf(toKey(key))
    if (link.clustered && args.some((key, index) => slotAt(key, index) !== first?.slot)) return undefined
    const reads = hots.map((hot) => {
      const read = hot && hotKeys.readOf(hot, get, NO_ARGUMENTS)
      return read && this.isCached(read, now) ? read : undefined
    })
    return reads.some(Boolean) ? reads : undefined
  }

  /** Also starts the fill or refresh that the read needs. */
  private isCached(read: Read, now: number): boolean {
    const hot = read.owner
    if (hot.rule?.maxStale === undefined || !read.cacheable || this.exactness.applies()) return false
    read.uses++
    if (hot.observedStale > 0) {
      if (now < read.observedUntil) hot.counts.observed++
      else read.observedUntil = now + hot.observedStale
      hot.holds = true
      return false
    }
    if (now >= read.freshUntil) this.parts.filler.want(read, now)
    return now < read.validUntil
  }
}

function countHit(read: Read): void {
  const hot = read.owner
  const { counts } = hot
  read.uses++
  hot.hits++
  counts.reads++
  counts.cached++
  counts.bytes += read.bytes
}

/** A caller's own copy of the cached reply. */
function take(read: Read): unknown {
  countHit(read)
  return (read.value as () => unknown)()
}
