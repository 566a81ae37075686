import { isDeepStrictEqual } from 'node:util'
import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import { Detector, type DetectorHost } from '../detect/detector.ts'
import type { KeyStats } from '../detect/key-stats.ts'
import type { Exchange } from '../detect/measure.ts'
import type { Policy } from '../policy/policy.ts'
import { findDeadRule } from '../policy/review.ts'
import type { Rule } from '../policy/schema.ts'
import { type CommandSpec, keysOf } from '../redis/commands.ts'
import type { Argument, Key } from '../redis/key.ts'
import type { Advice } from './advice.ts'
import { Capabilities } from './capabilities.ts'
import { Commands } from './commands.ts'
import { Copies } from './copies/copies.ts'
import type { Emit } from './events.ts'
import { Filler } from './filler.ts'
import { HotKey } from './hot-key.ts'
import { HotKeys } from './hot-keys.ts'
import type { Link } from './link.ts'
import { TICK_MS, type TrackerState } from './node-tracker.ts'
import { Degrader } from './overload/degrader.ts'
import { Gate } from './overload/gate.ts'
import { HeavyCommands } from './overload/heavy-commands.ts'
import { LastKnown } from './overload/last-known.ts'
import { OwnWrites } from './own-writes.ts'
import { Reader } from './reader.ts'
import { Reports } from './reports.ts'
import { Routes } from './routes.ts'
import { Scopes } from './scopes.ts'
import { Session } from './session.ts'
import { Sharing } from './sharing.ts'
import { Store } from './store.ts'
import { Telemetry } from './telemetry.ts'
import { Tracking, type TrackingHost } from './tracking.ts'
import { Warmer } from './warmer.ts'
import { Warnings } from './warnings.ts'

const TICKS_PER_SWEEP = 1000 / TICK_MS

export interface EngineOptions {
  link: Link
  policy: Policy
  clock: Clock
  random: Random
  emit: Emit
  /** Other servers, by the names that rules use for them. */
  dedicated?: ReadonlyMap<string, Link>
}

/** Call once, when a command has been answered (`ok`, with the raw reply) or has failed. */
export type Settled = (ok: boolean, raw?: unknown) => void

/**
 * Decides what happens to the commands of one connection. An adapter offers it each read through `reader`,
 * and tells it of every command that goes on to Redis through `issued`. This class wires the parts together
 * and keeps them in step with the policy and the connection.
 */
export class Engine implements DetectorHost, TrackingHost {
  policy: Policy
  closed = false
  advice: ReadonlyMap<Key, Advice> = new Map()
  /** Told of each command that may write, just before it leaves. What it returns is told of the outcome. */
  onWrite:
    | ((spec: CommandSpec, args: readonly Argument[], keys: readonly Key[]) => (() => void) | undefined)
    | undefined
  readonly link: Link
  readonly clock: Clock
  readonly detector: Detector
  readonly hotKeys: HotKeys
  readonly warnings: Warnings
  readonly session: Session
  readonly writes: OwnWrites = new OwnWrites()
  readonly capabilities: Capabilities
  readonly tracking: Tracking
  readonly store: Store
  readonly sharing: Sharing
  readonly filler: Filler
  readonly reader: Reader
  readonly warmer: Warmer
  readonly reports: Reports
  readonly dedicated: ReadonlyMap<string, Link>
  readonly random: Random
  readonly emit: Emit
  readonly scopes: Scopes = new Scopes(() => this.reader.turns.slowDown())
  readonly telemetry: Telemetry
  readonly commands: Commands = new Commands(this)
  readonly copies: Copies = new Copies(this)
  readonly routes: Routes
  readonly gate: Gate
  readonly degrader: Degrader = new Degrader(this)
  readonly lastKnown: LastKnown = new LastKnown(this)
  readonly heavyCommands: HeavyCommands = new HeavyCommands(this)
  private readonly stopTicking: () => void
  private switchedOff = false
  private ticks = 0

  constructor({ link, policy, clock, random, emit, dedicated = new Map() }: EngineOptions) {
    this.link = link
    this.policy = policy
    this.clock = clock
    this.random = random
    this.emit = emit
    this.dedicated = dedicated
    this.telemetry = new Telemetry(clock)
    this.routes = new Routes(this, dedicated)
    this.detector = new Detector(policy, this, clock, random)
    this.hotKeys = new HotKeys(link.keyPrefix)
    this.warnings = new Warnings((warning) => emit('warning', warning))
    this.session = new Session(link)
    this.capabilities = new Capabilities(link)
    this.tracking = new Tracking(link, this, this.warnings)
    this.store = new Store(policy.settings.cache)
    this.sharing = new Sharing(this)
    this.filler = new Filler(this)
    this.reader = new Reader(this)
    this.warmer = new Warmer(this)
    this.reports = new Reports(this)
    this.gate = new Gate(this)
    this.setPolicy(policy)
    this.stopTicking = clock.every(TICK_MS, () => this.tick())
  }

  get bypassed(): boolean {
    return !this.reader.enabled
  }

  /** The application issued a command that goes to Redis. Flush the waiting reads first. */
  issued(spec: CommandSpec, args: readonly Argument[]): Settled | undefined {
    const { effect } = spec
    if (spec.blocks) this.sharing.secure()
    if (effect === 'none') return undefined
    if (spec.name === 'keys' && this.reader.enabled) this.heavyCommands.keysCommand(this.clock.now())
    const keys = keysOf(spec, args)
    if (effect !== 'read') this.sharing.secure(effect === 'write' || effect === 'unknown' ? keys : undefined)
    const written = effect === 'read' ? undefined : this.change(spec, args, keys)
    const counted = (effect === 'read' || effect === 'write') && this.reader.enabled
    const observer = counted ? this.detector.record(spec, args, keys) : undefined
    if (!observer) return written
    return (ok, raw) => {
      written?.()
      if (ok) observer(raw)
    }
  }

  /** The client is sending a command that it had held back, or sending it again. */
  reissued(spec: CommandSpec, args: readonly Argument[]): Settled | undefined {
    return spec.effect === 'none' || spec.effect === 'read'
      ? undefined
      : this.change(spec, args, keysOf(spec, args))
  }

  /** Settles every waiting read's place in the order, before commands that cannot be inspected one by one. */
  barrier(): void {
    this.sharing.flush()
    this.sharing.secure()
  }

  /** The connection to one node, or to all, is gone. What replaces it may lead to other data. */
  disconnected(node?: string): void {
    this.invalidated(null)
    this.session.end(node)
    this.tracking.close(node)
    this.capabilities.reset()
    this.sharing.reset()
    this.commands.reset()
    this.gate.disconnected()
    if (node === undefined) this.writes.reset()
  }

  /** Throws, and changes nothing, if the policy would move a route. */
  setPolicy(policy: Policy): void {
    this.routes.validate(policy)
    const layersOnly = policy !== this.policy && policy.own === this.policy.own
    const keeps = keepsMemory(this.policy, policy)
    this.policy = policy
    this.lastKnown.setPolicy(policy)
    this.reconfigure(keeps)
    this.store.resize(policy.settings.cache)
    this.detector.setPolicy(policy)
    for (const hot of this.hotKeys.all()) {
      const rule = policy.ruleFor(hot.key)
      // In a storm, a change for one key must not send the reads of all others back to Redis.
      if (keeps && isDeepStrictEqual(rule, hot.rule)) {
        hot.rule = rule
        continue
      }
      this.store.evict(hot)
      this.apply(hot, rule)
    }
    if (layersOnly) return
    const dead = findDeadRule(policy.own.settings.rules, this.link.keyPrefix)
    if (dead) this.warnings.raise({ code: 'rule-unreachable', ...dead })
    else this.warnings.withdraw('rule-unreachable')
  }

  advise(advice: ReadonlyMap<Key, Advice>): void {
    this.advice = advice
    this.detector.advise(advice)
  }

  setBypass(on: boolean): void {
    this.switchedOff = on
    this.reconfigure()
  }

  setDegraded(glob: string, on: boolean): void {
    this.degrader.switch(glob, on)
    this.gate.configure(this.policy, this.reader.enabled)
  }

  close(): void {
    this.gate.close()
    this.closed = true
    this.reconfigure()
    this.stopTicking()
  }

  invalidated(key: Key | null): void {
    if (key === null) {
      for (const hot of this.hotKeys.all()) this.store.evict(hot)
      this.copies.changedAll()
      return
    }
    const hot = this.hotKeys.get(key)
    if (!hot) return
    this.store.evict(hot)
    hot.spread?.changed()
  }

  trackingChanged(node: string, state: TrackerState): void {
    this.emit('tracking', { node, state })
  }

  nodeOf(key: Key): string {
    return this.link.nodeOf(key)
  }

  heated(stats: KeyStats): void {
    const hot = new HotKey(stats, this.link.clustered)
    this.apply(hot, this.policy.ruleFor(stats.key))
    this.hotKeys.add(hot)
    this.emit('hot', this.reports.key(stats))
  }

  cooled(stats: KeyStats): void {
    const hot = this.hotKeys.get(stats.key) as HotKey
    this.store.evict(hot)
    this.apply(hot, undefined)
    this.hotKeys.delete(hot)
    this.emit('cool', this.reports.key(stats))
  }

  foundBig(stats: KeyStats): void {
    this.emit('big', this.reports.key(stats))
  }

  measured(stats: KeyStats, { spec, args }: Exchange, sentAt: number, now: number): void {
    this.telemetry.record('redis', now - sentAt)
    this.heavyCommands.measured(stats, spec, args, now)
  }

  private apply(hot: HotKey, rule: Rule | undefined): void {
    hot.apply(rule)
    this.copies.apply(hot)
  }

  private change(
    spec: CommandSpec,
    args: readonly Argument[],
    keys: readonly Key[],
  ): (() => void) | undefined {
    if (spec.effect === 'transaction') {
      this.session.opening(spec.name, args)
      this.reader.turns.slowDown()
      return undefined
    }
    const told = this.onWrite?.(spec, args, keys)
    if (!this.policy.caches) return told
    const ended = this.evictWritten(spec, keys)
    if (!told) return ended
    return () => {
      ended()
      told()
    }
  }

  private evictWritten(spec: CommandSpec, keys: readonly Key[]): () => void {
    const changed = spec.effect === 'everything' ? [null] : keys
    for (const key of changed) this.invalidated(key)
    const end = this.writes.begin(changed)
    if (!this.lastKnown.inUse && this.copies.size === 0) return end
    const forget = (): void => {
      for (const key of changed) this.lastKnown.forget(key)
    }
    forget()
    // Again at the end, since a read that was sent in between may have overtaken the write.
    return () => {
      end()
      forget()
      this.copies.written(changed)
    }
  }

  private reconfigure(keepMemory = false): void {
    this.barrier()
    if (!keepMemory) this.invalidated(null)
    this.reader.enabled = !this.closed && !this.switchedOff && !this.policy.settings.bypass
    this.reader.pins = this.reader.enabled && this.policy.settings.rules.some((rule) => rule.pin)
    if (!this.reader.enabled || !this.policy.caches) this.tracking.close()
    if (!this.reader.enabled) this.capabilities.reset()
    this.gate.configure(this.policy, this.reader.enabled)
  }

  private tick(): void {
    const now = this.clock.now()
    this.detector.tick(now)
    this.tracking.tick(this.store.entries > 0 || this.copies.size > 0)
    this.copies.tick(now)
    this.warmer.refresh(now)
    if (++this.ticks % TICKS_PER_SWEEP !== 0) return
    this.capabilities.tick(now)
    this.telemetry.tick(now)
    this.store.dropExpired(now)
    this.hotKeys.sweep(this.store.entries)
    for (const report of this.reports.newSuggestions(now)) this.emit('suggestion', report)
  }
}

/** What is in memory under one policy is still right under the next, for a key whose own rule is the same. */
function keepsMemory({ settings: before }: Policy, { settings, caches }: Policy): boolean {
  return caches && settings.bypass === before.bypass && isDeepStrictEqual(settings.cache, before.cache)
}
