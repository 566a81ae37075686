import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import type { Policy } from '../policy/policy.ts'
import type { CommandSpec } from '../redis/commands.ts'
import { type Argument, detach, type Key, MAX_KEY_LENGTH, toKey } from '../redis/key.ts'
import { Counts } from './counts.ts'
import { type Group, Groups } from './groups.ts'
import { heatOf } from './heat.ts'
import { HeavyKeeper } from './heavy-keeper.ts'
import { TemplateInference } from './infer-template.ts'
import { type HotReason, KeyStats } from './key-stats.ts'
import { KeyTable } from './key-table.ts'
import { bytesFor, type Exchange, elementsIn } from './measure.ts'
import { TopMembers } from './members.ts'
import { Sampler } from './sampler.ts'

const WINDOW_MS = 1000
const SKETCH_WIDTH = 8192
const MAX_TEMPLATES = 200
const MAX_NODES = 1000
/** While fewer keys than this are followed, one sample is enough to be followed too. */
const OPEN_TABLE = 256
const ACCESSES_PER_CHECK = 8
const FORGET_AFTER_MS = 30_000
const FORGET_BIG_AFTER_MS = 600_000

export interface DetectorHost {
  nodeOf(key: Key): string
  heated(stats: KeyStats): void
  cooled(stats: KeyStats): void
  foundBig(stats: KeyStats): void
  measured(stats: KeyStats, exchange: Exchange, sentAt: number, now: number): void
}

/** Told the raw reply of a command that was sampled. */
export type ReplyObserver = (reply: unknown) => void

interface Sample {
  index: number
  key: Key
  /** Set for a key that was not followed, whose template gets the bytes of `weight` accesses. */
  template: Group | undefined
  weight: number
}

/**
 * Finds hot and big keys in fixed memory, in two tiers. A sample of all accesses goes through a sketch, and
 * keys that recur there enter a bounded table, where every access is counted. An access only counts; rates,
 * cooling and forgetting are worked out once a second.
 */
export class Detector {
  readonly keys: KeyTable = new KeyTable()
  readonly templates: Groups = new Groups(MAX_TEMPLATES)
  readonly nodes: Groups = new Groups(MAX_NODES)
  /** Exact since the start, bytes aside. Current after `advance`. */
  readonly totals: Counts = new Counts()
  private policy: Policy
  private readonly host: DetectorHost
  private readonly clock: Clock
  private readonly random: Random
  private readonly sketch: HeavyKeeper
  private readonly sampler: Sampler
  private inference = new TemplateInference()
  private rolledAt: number
  private busyInFleet: ReadonlyMap<Key, { hot: boolean }> = new Map()

  constructor(policy: Policy, host: DetectorHost, clock: Clock, random: Random) {
    this.policy = policy
    this.host = host
    this.clock = clock
    this.random = random
    this.sketch = new HeavyKeeper(SKETCH_WIDTH, random)
    this.sampler = new Sampler(clock, random)
    this.rolledAt = clock.now()
  }

  /** Counts a command that goes straight to Redis, or that a rule has `refused`. */
  record(
    spec: CommandSpec,
    args: readonly Argument[],
    keys: readonly Key[],
    refused = false,
  ): ReplyObserver | undefined {
    const write = spec.effect === 'write'
    let samples: Sample[] | undefined
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index] as Key
      const weight = this.sampler.next()
      const stats = this.keys.get(key) ?? (weight > 0 ? this.consider(key) : undefined)
      let template: Group | undefined
      if (stats) {
        const bytes = write ? stats.writeBytes : stats.readBytes
        stats.pending.addDirect(write, refused, 1)
        stats.pending.bytes += bytes ?? 0
        if (stats.hot) this.countMember(stats, spec, args)
        else if (stats.pending.accesses >= ACCESSES_PER_CHECK) this.check(stats, this.clock.now())
        if (weight === 0 && (bytes !== undefined || stats.pending.accesses > 1)) continue
      } else {
        this.totals.addDirect(write, refused, 1)
        if (weight === 0) continue
        template = this.countUnfollowed(key, write, refused, weight)
      }
      samples ??= []
      samples.push({ index, key, template, weight })
    }
    return samples && !refused ? this.observer(spec, args, keys.length, samples) : undefined
  }

  /** Counts an outcome of an access that has been recorded. */
  count(key: Key | undefined, outcome: 'degraded' | 'wouldRefuse'): void {
    const counts = (key === undefined ? undefined : this.keys.get(key)?.pending) ?? this.totals
    counts[outcome]++
  }

  /** Counts the member that a command names, for one access in four. */
  countMember(stats: KeyStats, spec: CommandSpec, args: readonly Argument[]): void {
    if (spec.memberAt === undefined || this.random() >= 0.25) return
    const member = args.at(spec.memberAt)
    if (member === undefined) return
    stats.members ??= new TopMembers()
    stats.members.add(toKey(member))
  }

  measured(stats: KeyStats, exchange: Exchange, keyIndex: number, sentAt: number, now: number): void {
    const write = exchange.spec.effect === 'write'
    stats.measured(write, bytesFor(exchange, keyIndex), elementsIn(exchange), now - sentAt, now)
    const wasBig = stats.big
    stats.big = this.isBig(stats.largestBytes, stats.elements)
    this.host.measured(stats, exchange, sentAt, now)
    if (!stats.big) return
    if (!wasBig) this.host.foundBig(stats)
    if (!stats.hot) this.check(stats, now)
  }

  /** Makes a key hot without waiting for traffic. False when there is no room for it. */
  pin(key: Key, reason: 'pinned' | 'warm'): boolean {
    const stats = this.keys.get(key) ?? this.follow(key, Number.POSITIVE_INFINITY)
    if (stats) this.heat(stats, reason, this.clock.now())
    return stats !== undefined
  }

  /** Lets a warm key cool like any other. */
  release(stats: KeyStats): void {
    if (stats.hot === 'warm') stats.hot = 'pinned'
  }

  /** These keys are followed from their first sample, and those that are hot in the fleet are hot here if used. */
  advise(keys: ReadonlyMap<Key, { hot: boolean }>): void {
    const now = this.clock.now()
    this.busyInFleet = keys
    for (const [key, { hot }] of keys) {
      const stats = hot ? this.keys.get(key) : undefined
      if (stats && !stats.hot && stats.pending.accesses + stats.meter.window.accesses > 0)
        this.heat(stats, 'fleet', now)
    }
  }

  templateNameOf(key: Key): string {
    const { policy } = this
    return policy.declaredTemplate(key) ?? policy.hiddenBy(key) ?? this.inference.infer(key)
  }

  setPolicy(policy: Policy): void {
    const naming = ({ settings }: Policy): string =>
      JSON.stringify([
        settings.templates,
        settings.rules.filter((rule) => rule.hide).map((rule) => rule.match),
      ])
    const renamed = naming(policy) !== naming(this.policy)
    this.policy = policy
    if (renamed) {
      // What was inferred may hold parts of names that are now hidden.
      this.templates.clear()
      this.inference = new TemplateInference()
    }
    const now = this.clock.now()
    for (const stats of this.keys.all()) stats.template = this.templateOf(stats.key, now)
    for (const stats of this.keys.trim(policy.settings.hot.maxKeys, now)) this.forget(stats)
  }

  /** Closes the window if it is due. */
  tick(now: number): void {
    this.sampler.adjust(now)
    if (now - this.rolledAt >= WINDOW_MS) this.advance(now)
  }

  /** Brings every figure up to date. */
  advance(now: number): void {
    for (const stats of this.keys.all()) this.collect(stats)
    if (now - this.rolledAt < WINDOW_MS) return
    this.rolledAt = now
    for (const stats of this.keys.all()) this.roll(stats, now)
    this.templates.roll(now)
    this.nodes.roll(now)
    this.sketch.age()
  }

  private consider(key: Key): KeyStats | undefined {
    if (this.busyInFleet.size > 0 && this.busyInFleet.has(key))
      return this.follow(key, Number.POSITIVE_INFINITY)
    const samples = this.sketch.add(key)
    return samples >= 2 || this.keys.size < OPEN_TABLE
      ? this.follow(key, samples * this.sampler.interval)
      : undefined
  }

  /** Takes a key into the table, if need be in place of one with fewer accesses a second. */
  private follow(key: Key, perSecond: number): KeyStats | undefined {
    if (key.length > MAX_KEY_LENGTH) return undefined
    const now = this.clock.now()
    while (!this.keys.hasRoom(key, this.policy.settings.hot.maxKeys)) {
      const victim = this.keys.colderThan(perSecond, now)
      if (!victim) return undefined
      this.forget(victim)
    }
    const stats = new KeyStats(detach(key), this.templateOf(key, now), this.nodeOf(key, now), now)
    this.keys.add(stats)
    return stats
  }

  private forget(stats: KeyStats): void {
    this.collect(stats)
    this.keys.delete(stats)
    if (stats.hot) this.cool(stats)
  }

  private countUnfollowed(key: Key, write: boolean, refused: boolean, weight: number): Group {
    const now = this.clock.now()
    const template = this.templateOf(key, now)
    template.meter.window.addDirect(write, refused, weight)
    this.nodeOf(key, now).meter.window.addDirect(write, refused, weight)
    return template
  }

  private observer(
    spec: CommandSpec,
    args: readonly Argument[],
    keyCount: number,
    samples: Sample[],
  ): ReplyObserver {
    const sentAt = this.clock.now()
    return (reply) => {
      const now = this.clock.now()
      const exchange = { spec, args, keyCount, reply }
      for (const { index, key, template, weight } of samples) {
        let stats = this.keys.get(key)
        if (template) {
          const bytes = bytesFor(exchange, index)
          template.meter.window.bytes += bytes * weight
          if (this.isBig(bytes, elementsIn(exchange))) stats ??= this.follow(key, Number.POSITIVE_INFINITY)
        }
        if (stats) this.measured(stats, exchange, index, sentAt, now)
      }
    }
  }

  private collect(stats: KeyStats): void {
    const { pending } = stats
    if (pending.isEmpty) return
    stats.meter.window.add(pending)
    stats.template.meter.window.add(pending)
    stats.node.meter.window.add(pending)
    this.totals.add(pending)
    stats.collected += pending.accesses
    stats.tally?.add(pending)
    pending.scale(0)
  }

  private check(stats: KeyStats, now: number): void {
    const limits = this.policy.settings.hot
    const jumped =
      stats.pending.accesses >= ACCESSES_PER_CHECK && stats.burstPerSecond(now) >= limits.perSecond
    this.collect(stats)
    const reason = jumped ? 'rate' : heatOf(stats, limits, 1, now)
    // A share is judged on whole windows only: in its first instants any key is all of the traffic.
    if (reason && reason !== 'share') this.heat(stats, reason, now)
  }

  private roll(stats: KeyStats, now: number): void {
    const limits = this.policy.settings.hot
    const used = stats.meter.window.accesses > 0
    if (used) {
      stats.usedAt = now
      stats.template = this.templateOf(stats.key, now)
      stats.node = this.nodeOf(stats.key, now)
      stats.members?.age()
      stats.routes?.age()
    }
    // A group lasts as long as a key that points to it, such as a warm key that nobody reads yet.
    stats.template.usedAt = stats.node.usedAt = now
    const inFleet = used && this.busyInFleet.get(stats.key)?.hot ? 'fleet' : undefined
    const reason = heatOf(stats, limits, stats.hot && stats.hot !== 'fleet' ? 0.5 : 1, now) ?? inFleet
    if (stats.hot === 'warm' || (stats.hot && used && this.policy.isPinned(stats.key))) stats.warmAt = now
    else if (reason) this.heat(stats, reason, now)
    else if (stats.hot && now - stats.warmAt >= limits.coolAfter) this.cool(stats)
    stats.meter.roll(now)
    if (!stats.hot && now - stats.usedAt > (stats.big ? FORGET_BIG_AFTER_MS : FORGET_AFTER_MS))
      this.forget(stats)
  }

  private heat(stats: KeyStats, reason: HotReason, now: number): void {
    const wasHot = stats.hot !== undefined
    stats.hot = reason
    stats.warmAt = now
    if (wasHot) return
    this.keys.hotCount++
    this.host.heated(stats)
  }

  private cool(stats: KeyStats): void {
    stats.hot = undefined
    stats.members = stats.routes = undefined
    this.keys.hotCount--
    this.host.cooled(stats)
  }

  private isBig(bytes: number, elements: number): boolean {
    const { big } = this.policy.settings
    return bytes >= big.bytes || elements >= big.elements
  }

  private templateOf(key: Key, now: number): Group {
    return this.templates.get(this.templateNameOf(key), now)
  }

  private nodeOf(key: Key, now: number): Group {
    return this.nodes.get(this.host.nodeOf(key), now)
  }
}
