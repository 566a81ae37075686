import { crc32 } from 'node:zlib'
import type { Clock } from '../base/clock.ts'
import { type Argument, type Key, toKey } from '../redis/key.ts'
import { slotOf } from '../redis/slots.ts'
import type { Engine } from './engine.ts'
import type { HotKey } from './hot-key.ts'
import { type Form, type Link, request } from './link.ts'
import { protectedRead } from './overload/protected-read.ts'
import type { Read } from './read.ts'
import type { Scope } from './scopes.ts'
import { Turns } from './turns.ts'
import { ANY_PLACE, ORIGINAL } from './waiters.ts'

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
  private readonly engine: Engine
  private readonly clock: Clock
  /** The scopes of reads at the gate, by their arguments: it may let one pass in another caller's context. */
  private readonly gated = new WeakMap<readonly Argument[], Scope>()

  constructor(engine: Engine) {
    this.engine = engine
    this.clock = engine.clock
  }

  /** Reads of keys that are not hot must be offered too. */
  get seesAll(): boolean {
    return this.pins || this.engine.gate.active
  }

  /** Reads may be shared or cached now. */
  isOpen(): boolean {
    return this.enabled && this.engine.session.plain && this.engine.link.isReady()
  }

  /** `args` are as Redis would get them. A caller that `loads` can get the value elsewhere: see `protectedRead`. */
  offer(form: Form, args: readonly Argument[], loads = false): Promise<unknown> | undefined {
    if (!this.enabled) return undefined
    const mayBeCached = form.spec.name === 'mget' && this.engine.policy.caches
    const fromMemory = mayBeCached && this.offerMget(form, args, loads)
    if (fromMemory) return fromMemory
    const read = this.readOf(form, args)
    if (!read || this.isGuarded(read)) return this.throughGate(form, args, loads)
    const answer = this.answer(read, loads)
    if (answer) this.countMember(read)
    return answer
  }

  /** A read that the application asked of the sink, with every remedy that its own read would get. */
  read(form: Form, args: readonly Argument[], loads = false): Promise<unknown> {
    return (
      this.offer(form, args, loads) ??
      this.engine.commands
        .call(form.spec.name, ...args)
        .then((raw) => form.decode(raw, toKey(args[0] as Argument)))
    )
  }

  /** A read that has passed the gate, and that memory does not answer. `via` is where its keys live. */
  fromRedis(form: Form, args: readonly Argument[], via?: Link): Promise<unknown> {
    if (via) {
      const key = toKey(args[0] as Argument)
      return request(via, 'queued', key, form.spec.name, args).then((raw) =>
        (via.formOf(form.id) ?? form).decode(raw, key),
      )
    }
    const read = this.isOpen() && this.readOf(form, args)
    return read ? this.share(read, read.owner.spread && this.gated.get(args)) : this.forward(form, args)
  }

  /** The path of every hit. Whatever closes the gate also resets `fastUntil` or empties the cache. */
  answer(read: Read, loads = false): Promise<unknown> | undefined {
    if (read.freshUntil > 0) {
      const now = this.clock.now()
      if (now < read.freshUntil && now < this.turns.fastUntil) {
        countHit(read)
        return read.promise ?? Promise.resolve((read.value as () => unknown)())
      }
    }
    return this.answerSlowly(read, loads)
  }

  /** The whole reply from memory, for a read that cannot be shared. A miss starts a fill. Needs `isOpen`. */
  recall(form: Form, args: readonly Argument[], now: number): { value: unknown } | undefined {
    if (form.spec.name === 'mget') {
      const reads = this.cachedGets(form, args, now)
      return reads?.every((read) => read !== undefined) ? { value: reads.map(take) } : undefined
    }
    const read = this.readOf(form, args)
    if (!read || this.isGuarded(read) || !this.isCached(read, now)) return undefined
    this.countMember(read)
    return { value: take(read) }
  }

  /** Delivers an answer that was taken from memory. */
  deliver<T>(value: T, now: number): Promise<T> {
    const turn = this.turns.wait(now, !this.engine.scopes.anyExact && !this.engine.gate.holding.blocksAll)
    return turn ? turn.then(() => value) : Promise.resolve(value)
  }

  private hotKey(key: Key): HotKey | undefined {
    const { hotKeys, policy, detector } = this.engine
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
    return this.engine.hotKeys.readOf(hot, form, rest)
  }

  private countMember(read: Read): void {
    this.engine.detector.countMember(read.owner.stats, read.form.spec, read.args)
  }

  private answerSlowly(read: Read, loads: boolean): Promise<unknown> | undefined {
    const open = this.isOpen()
    if (open && read.owner.rule?.maxStale !== undefined) {
      const now = this.clock.now()
      if (this.isCached(read, now)) return this.deliver(take(read), now)
    }
    const gated = this.throughGate(read.form, read.args, loads)
    return gated ?? (open ? this.share(read, read.owner.spread && this.engine.scopes.current()) : undefined)
  }

  /** Under WATCH or inside MULTI, a read meets the gate as any other command does. */
  private throughGate(form: Form, args: readonly Argument[], loads: boolean): Promise<unknown> | undefined {
    const { gate, session } = this.engine
    const call = gate.active && session.plain && form.keepsArguments() && gate.callFor(form.spec, args)
    if (!call) return undefined
    const scope = this.engine.scopes.current()
    if (!scope) return protectedRead(this.engine, form, call, loads)
    const own = { ...call, args: [...call.args] }
    this.gated.set(own.args, scope)
    return protectedRead(this.engine, form, own, loads)
  }

  private isGuarded({ owner, form, args }: Read): boolean {
    const { gate } = this.engine
    return owner.rule?.guard !== undefined && !gate.allowsFromMemory(gate.describe(form.spec, args))
  }

  private share(read: Read, scope: Scope | undefined): Promise<unknown> {
    read.uses++
    return this.engine.sharing.join(read, read.owner.spread && read.cacheable ? seatFor(scope) : ORIGINAL)
  }

  /** Sends a read on the application's behalf, counted and ordered as if it had issued it. */
  private async forward(form: Form, args: readonly Argument[]): Promise<unknown> {
    const { link, sharing, lastKnown } = this.engine
    const key = toKey(args[0] as Argument)
    sharing.flush()
    const settled = this.engine.issued(form.spec, args)
    const sentAt = this.clock.now()
    const raw = await request(link, 'queued', key, form.spec.name, args)
    settled?.(true, raw)
    lastKnown.remember(form, args, raw, sentAt)
    return form.decode(raw, key)
  }

  /** Takes what it can from memory, and asks Redis for the other keys in one MGET. */
  private offerMget(form: Form, args: readonly Argument[], loads: boolean): Promise<unknown> | undefined {
    if (!this.isOpen()) return undefined
    const now = this.clock.now()
    const reads = this.cachedGets(form, args, now)
    if (!reads) return undefined
    const values = reads.map((read) => read && take(read))
    if (!reads.includes(undefined)) return this.deliver(values, now)
    const missing = args.filter((_, index) => !reads[index])
    const rest = this.throughGate(form, missing, loads) ?? this.fromRedis(form, missing)
    return (rest as Promise<unknown[]>).then((fresh) => {
      let taken = 0
      return values.map((value, index) => (reads[index] ? value : fresh[taken++]))
    })
  }

  /** For each key of an MGET, its cached GET if there is one. Undefined if there is none at all. */
  private cachedGets(mget: Form, args: readonly Argument[], now: number): (Read | undefined)[] | undefined {
    const { link, hotKeys } = this.engine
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
    if (hot.maxStale + hot.observedStale === 0 || !read.cacheable || !this.mayUseMemory()) return false
    read.uses++
    if (hot.observedStale > 0) {
      if (now < read.observedUntil) hot.counts.observed++
      else read.observedUntil = now + hot.observedStale
      hot.holds = true
      return false
    }
    if (now >= read.freshUntil && !this.engine.degrader.isDegraded(hot.key, hot.rule))
      this.engine.filler.want(read, now)
    return now < read.validUntil
  }

  private mayUseMemory(): boolean {
    const { scopes, gate } = this.engine
    return !scopes.current()?.exact && !gate.holding.blocksAll
  }
}

function seatFor(scope: Scope | undefined): number {
  if (scope?.exact) return ORIGINAL
  return scope?.seed === undefined ? ANY_PLACE : crc32(scope.seed)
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
