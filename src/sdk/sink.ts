import { EventEmitter } from 'node:events'
import type { Clock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import type { Random } from '../base/random.ts'
import { Engine } from '../engine/engine.ts'
import type { Emit, Events } from '../engine/events.ts'
import type { HotKeyReport, MemberReport, Stats, TemplateReport } from '../engine/report-types.ts'
import type { WarmResult, WarmTarget } from '../engine/warmer.ts'
import type { PolicyInput } from '../policy/input.ts'
import { Policy } from '../policy/policy.ts'
import { watchPolicyFile } from '../policy/watch.ts'
import { type Key, parseKey, toKey } from '../redis/key.ts'
import type { Adapter } from './adapter.ts'
import { type MetricsRegistry, registerMetrics } from './metrics.ts'
import { keyArgument, listArgument, type WarmItem, warmTarget } from './warm-items.ts'

/** Tests replace these. */
export interface Environment {
  clock: Clock
  random: Random
}

/** Heatsink on one client. The application goes on using the client; this is for looking and steering. */
export class Sink extends EventEmitter<Events> {
  readonly #adapter: Adapter
  readonly #engine: Engine
  readonly #cleanUps: (() => void)[] = []

  /** @internal Use `attach`. */
  constructor(adapter: Adapter, source: Policy | string, environment: Environment, onClose: () => void) {
    super()
    this.#adapter = adapter
    const policy = typeof source === 'string' ? this.#watch(source, environment.clock) : source
    this.#engine = new Engine({ link: adapter.link, policy, ...environment, emit: this.#emitLater })
    this.#cleanUps.push(
      adapter.install(this.#engine, () => void this.close()),
      onClose,
    )
  }

  /** The top 100 candidates: hot keys first, and the busiest first among those. */
  hotKeys(): HotKeyReport[] {
    return this.#engine.reports.hotKeys()
  }

  /** The 100 biggest of the big keys that this client has used lately. */
  bigKeys(): HotKeyReport[] {
    return this.#engine.reports.bigKeys()
  }

  /**
   * The ten most used fields or members of a hot collection. `key` is named as in `hotKeys()`. Members are
   * data, so they are given here only, and never in events, metrics or other reports.
   */
  hotMembers(key: string | Buffer): MemberReport[] {
    const name = keyArgument(key, 'hotMembers')
    return this.#engine.reports.members(typeof name === 'string' ? parseKey(name) : toKey(name))
  }

  /** Traffic by key template, busiest first. */
  templates(): TemplateReport[] {
    return this.#engine.reports.templates()
  }

  stats(): Stats {
    return this.#engine.reports.stats()
  }

  /** Runs `task` with every read in it answered by Redis, never from memory. */
  exact<T>(task: () => T | PromiseLike<T>): Promise<T> {
    if (typeof task !== 'function') {
      const message =
        'exact() takes a function, so that the read is made inside it: sink.exact(() => redis.get(key))'
      return Promise.reject(new HeatsinkError('INVALID_ARGUMENT', message))
    }
    return this.#engine.reader.exactness.run(task)
  }

  /**
   * Loads keys into memory now and keeps them there, traffic or not, until `unwarm`. Keys are named as they are
   * given to the client, without its `keyPrefix`, and need a rule with `maxStale`.
   */
  async warm(keys: Iterable<WarmItem>): Promise<WarmResult> {
    this.#assertOpen()
    const targets = listArgument(keys, 'warm').map((item): WarmTarget => warmTarget(item, this.#adapter))
    return this.#engine.warmer.load(targets)
  }

  /** Lets these warm keys, or all of them, cool like any other. */
  unwarm(keys?: Iterable<string | Buffer>): void {
    const stored = (key: unknown): Key => toKey(this.#adapter.prefixed(keyArgument(key, 'unwarm')))
    this.#engine.warmer.release(keys === undefined ? undefined : listArgument(keys, 'unwarm').map(stored))
  }

  /** Replaces the whole policy. If it is invalid this throws, and the old one stays. */
  setPolicy(policy: PolicyInput): void {
    this.#assertOpen()
    this.#apply(new Policy(policy))
  }

  /** While on, every command goes straight to Redis, whatever the policy says. */
  bypass(on = true): void {
    if (typeof on !== 'boolean') throw new HeatsinkError('INVALID_ARGUMENT', 'bypass() takes true or false')
    this.#engine.setBypass(on)
  }

  /** Adds Heatsink's metrics to a prom-client registry. `client` is a label that tells several sinks apart. */
  registerMetrics(registry: MetricsRegistry, options: { client?: string } = {}): void {
    this.#assertOpen()
    const client = typeof options === 'object' ? (options?.client ?? 'default') : undefined
    if (typeof client !== 'string' || client === '') {
      const message = `The client label must be text: registerMetrics(registry, { client: 'sessions' })`
      throw new HeatsinkError('INVALID_ARGUMENT', message)
    }
    this.#cleanUps.push(registerMetrics(registry, client, this.#engine))
  }

  /** Restores the client and leaves it open. Reads under way are still answered. */
  async close(): Promise<void> {
    if (!this.#engine.closed) this.#engine.close()
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp()
  }

  #watch(file: string, clock: Clock): Policy {
    const { policy, stop } = watchPolicyFile(file, clock, {
      changed: (next) => this.#apply(next),
      accepted: () => this.#engine.warnings.withdraw('policy-refused'),
      refused: ({ message }) => {
        const remedy = 'Fix the file. Until then the previous policy stays in force.'
        this.#engine.warnings.raise({ code: 'policy-refused', message, remedy })
      },
    })
    this.#cleanUps.push(stop)
    return policy
  }

  #apply(policy: Policy): void {
    this.#engine.setPolicy(policy)
    this.#emitLater('policy')
  }

  #assertOpen(): void {
    if (this.#engine.closed)
      throw new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
  }

  readonly #emitLater: Emit = (name, ...args) => {
    queueMicrotask(() => {
      const heard = (this as EventEmitter).emit(name, ...args)
      if (heard || name !== 'warning') return
      const [{ code, message, remedy }] = args as Events['warning']
      process.emitWarning(`${message} ${remedy}`, { type: 'HeatsinkWarning', code })
    })
  }
}
