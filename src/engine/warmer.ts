import type { Clock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import { noop } from '../base/noop.ts'
import type { Detector } from '../detect/detector.ts'
import type { Policy } from '../policy/policy.ts'
import { type Argument, type Key, MAX_KEY_LENGTH, toArgument } from '../redis/key.ts'
import type { Filler } from './filler.ts'
import type { HotKey } from './hot-key.ts'
import type { HotKeys } from './hot-keys.ts'
import { type Form, type Link, request } from './link.ts'
import { TICK_MS } from './node-tracker.ts'
import type { Read } from './read.ts'
import type { Reader } from './reader.ts'
import { nameFor } from './reports.ts'
import type { Session } from './session.ts'

/** A key to keep warm. Without a form, its whole value is loaded with the usual command for its type. */
export interface WarmTarget {
  key: Key
  form?: Form
  rest?: readonly Argument[]
}

type Holder = 'application' | 'server'

export interface WarmResult {
  /** How many are in memory now. */
  loaded: number
  /** Those that are not, and why. */
  skipped: { key: string; reason: string }[]
}

export interface WarmerParts {
  link: Link
  clock: Clock
  policy: Policy
  detector: Detector
  hotKeys: HotKeys
  session: Session
  filler: Filler
  reader: Reader
}

const WHOLE_VALUE: Record<string, { read: string; rest?: string[]; count?: string }> = {
  none: { read: 'get' },
  string: { read: 'get' },
  hash: { read: 'hgetall', count: 'hlen' },
  set: { read: 'smembers', count: 'scard' },
  list: { read: 'lrange', rest: ['0', '-1'], count: 'llen' },
  zset: { read: 'zrange', rest: ['0', '-1'], count: 'zcard' },
}

const REASONS = {
  rewritten: 'it changed while it was being loaded; Heatsink keeps trying',
  full: 'it does not fit in the cache; raise cache.maxBytes or cache.maxEntries',
  refused: 'Redis refused the read or its TTL; check its arguments, the type of the key and the ACL',
  'member-ttl': 'its members may expire by themselves, and this read cannot be bounded',
}
const AT_ONCE = 64
const ATTEMPTS = 3

/** Loads known hot keys before their traffic, and refreshes them whether or not anyone reads them. */
export class Warmer {
  private readonly parts: WarmerParts
  private readonly warm = new Set<Read>()
  /** The reads that were chosen by their key's type, which may change: a key can be created after it is warmed. */
  private readonly guessed = new WeakMap<Read, { retryAt: number }>()
  /** Who wants each key warm. It cools once nobody does. */
  private readonly holders = new Map<Key, Set<Holder>>()

  constructor(parts: WarmerParts) {
    this.parts = parts
  }

  async load(targets: readonly WarmTarget[], holder: Holder = 'application'): Promise<WarmResult> {
    this.validate(targets)
    for (const { key } of targets) this.holders.set(key, (this.holders.get(key) ?? new Set()).add(holder))
    const result: WarmResult = { loaded: 0, skipped: [] }
    for (let at = 0; at < targets.length; at += AT_ONCE) {
      const batch = targets.slice(at, at + AT_ONCE)
      const reasons = await Promise.all(batch.map((target) => this.loadOne(target)))
      for (const [index, reason] of reasons.entries()) {
        if (!reason) result.loaded++
        else
          result.skipped.push({ key: nameFor((batch[index] as WarmTarget).key, this.parts.policy), reason })
      }
    }
    return result
  }

  /** Lets these keys, or all, cool like any other. */
  release(keys: readonly Key[] = [...this.holders.keys()], holder: Holder = 'application'): void {
    for (const key of keys) {
      const holders = this.holders.get(key)
      if (holders?.delete(holder) && holders.size === 0) this.holders.delete(key)
    }
    for (const read of this.warm) {
      if (this.holders.has(read.owner.key)) continue
      read.warm = false
      this.warm.delete(read)
      this.parts.detector.release(read.owner.stats)
    }
  }

  refresh(now: number): void {
    if (this.warm.size === 0 || !this.parts.reader.isOpen()) return
    for (const read of this.warm) {
      if (now < read.retryAt && read.owner.obstacle === 'refused') this.guessAgain(read)
      if (read.owner.maxStale > 0 && now + TICK_MS >= read.freshUntil) this.parts.filler.want(read, now)
    }
  }

  /** Asks for the type once after each refusal. */
  private guessAgain(read: Read): void {
    const handled = this.guessed.get(read)
    if (!handled || handled.retryAt === read.retryAt) return
    handled.retryAt = read.retryAt
    this.choose(read.owner.key).then((chosen) => {
      if (typeof chosen === 'string' || this.formFor(chosen) === read.form || !this.warm.delete(read)) return
      read.warm = false
      this.keep(chosen, true)
    }, noop)
  }

  private validate(targets: readonly WarmTarget[]): void {
    const { policy } = this.parts
    const refuse = (problem: string): never => {
      throw new HeatsinkError('WARM_FAILED', `Nothing was warmed: ${problem}`)
    }
    for (const { key } of targets) {
      if (key.length > MAX_KEY_LENGTH)
        refuse(`a key is longer than the limit of ${MAX_KEY_LENGTH} characters`)
      if (policy.ruleFor(key)?.maxStale !== undefined) continue
      refuse(`${JSON.stringify(nameFor(key, policy))} is not under a rule with maxStale, which memory needs`)
    }
    const keys = new Set([...this.holders.keys(), ...targets.map(({ key }) => key)])
    const { maxKeys } = policy.settings.hot
    // The other half stays free for detection.
    if (2 * keys.size > maxKeys)
      refuse(`${keys.size} warm keys need hot.maxKeys of ${2 * keys.size}, not ${maxKeys}`)
  }

  /** Resolves to the reason why the key is not in memory, if it is not. */
  private async loadOne(target: WarmTarget): Promise<string | undefined> {
    const { filler, reader, clock } = this.parts
    const { key } = target
    // Either question also waits for the client to connect.
    const chosen = target.form ? await this.ask(key, 'type').then(() => target) : await this.choose(key)
    if (typeof chosen === 'string') return chosen
    if (!this.holders.has(key)) return 'it was released while it was being loaded'
    const read = this.keep(chosen, !target.form)
    if (!read) return 'too many keys or distinct reads are hot; raise hot.maxKeys'
    if (!reader.enabled) return 'Heatsink is bypassed'
    if (read.owner.rule?.local === false) return 'its rule has local: false'
    if (read.owner.maxStale === 0) return 'its rule only observes'
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      await filler.load(read)
      if (clock.now() < read.validUntil) return undefined
      if (read.owner.obstacle && read.owner.obstacle !== 'rewritten') break
      // A round trip lets the application's own write or transaction finish.
      await this.ask(key, 'type')
    }
    return REASONS[read.owner.obstacle ?? 'rewritten']
  }

  /** The read that gives the key's whole value, or the reason why there is none. */
  private async choose(key: Key): Promise<WarmTarget | string> {
    const { link, policy } = this.parts
    const type = String(await this.ask(key, 'type'))
    const whole = WHOLE_VALUE[type]
    if (!whole) return `a ${type} cannot be cached`
    const elements = whole.count ? Number(await this.ask(key, whole.count)) : 0
    if (elements >= policy.settings.big.elements)
      return `it has ${elements} elements; name the read to warm instead`
    return { key, form: link.formOf(whole.read), rest: whole.rest }
  }

  private formFor({ form }: WarmTarget): Form | undefined {
    return (form && this.parts.link.asCalled?.(form)) ?? form
  }

  private keep(target: WarmTarget, guessed: boolean): Read | undefined {
    const { detector, hotKeys } = this.parts
    const { key, rest = [] } = target
    const form = this.formFor(target)
    const read = form && detector.pin(key, 'warm') && hotKeys.readOf(hotKeys.get(key) as HotKey, form, rest)
    if (!read) return undefined
    read.warm = true
    this.warm.add(read)
    if (guessed) this.guessed.set(read, { retryAt: 0 })
    return read
  }

  private ask(key: Key, name: string): Promise<unknown> {
    if (this.parts.session.inMulti) {
      throw new HeatsinkError('WARM_FAILED', 'Keys cannot be warmed while the client is inside MULTI')
    }
    return request(this.parts.link, 'queued', key, name, [toArgument(key)])
  }
}
