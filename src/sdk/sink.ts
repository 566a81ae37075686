import { EventEmitter } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { Agent } from '../agent/agent.ts'
import type { ServerSettings } from '../agent/options.ts'
import type { Clock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import type { Random } from '../base/random.ts'
import { Engine } from '../engine/engine.ts'
import type { Emit, Events } from '../engine/events.ts'
import type { Link } from '../engine/link.ts'
import { type MetricsRegistry, registerMetrics } from '../engine/metrics.ts'
import type { Fallback } from '../engine/overload/degrader.ts'
import { Gateway } from '../engine/overload/gateway.ts'
import type { HotKeyReport, MemberReport, Stats, TemplateReport } from '../engine/report-types.ts'
import type { Scope } from '../engine/scopes.ts'
import type { Tracer } from '../engine/telemetry.ts'
import type { WarmResult, WarmTarget } from '../engine/warmer.ts'
import { Loaders } from '../loader/loaders.ts'
import { ReadThrough } from '../loader/read-through.ts'
import type { PolicyInput } from '../policy/input.ts'
import { Policy } from '../policy/policy.ts'
import { watchPolicyFile } from '../policy/watch.ts'
import { type Key, parseKey, toKey } from '../redis/key.ts'
import { Collections } from '../structures/collections.ts'
import { Records } from '../structures/records.ts'
import { backendOf } from '../structures/shared/backend.ts'
import { Tallies } from '../structures/tallies.ts'
import { SplitTranslator } from '../structures/translate/translator.ts'
import type { Adapter } from './adapter.ts'
import { createMiddleware, type Middleware, type MiddlewareOptions } from './middleware.ts'
import { keyArgument, listArgument, type WarmItem, warmTarget } from './warm-items.ts'

/** Tests replace these. */
export interface Environment {
  clock: Clock
  random: Random
}

export interface Setup {
  /** A policy, or the path of a file that holds one. */
  policy: Policy | string
  dedicated: ReadonlyMap<string, Link>
  server?: ServerSettings | undefined
}

/** Heatsink on one client. The application goes on using the client; this is for looking and steering. */
export class Sink extends EventEmitter<Events> {
  readonly fetch: ReadThrough['fetch']
  readonly fetchMany: ReadThrough['fetchMany']
  readonly put: ReadThrough['put']
  readonly invalidate: ReadThrough['invalidate']
  readonly invalidateGroup: ReadThrough['invalidateGroup']
  readonly preload: ReadThrough['preload']
  readonly bloom: ReadThrough['bloom']
  readonly loader: Loaders['register']
  readonly counter: Tallies['counter']
  readonly stock: Tallies['stock']
  readonly leaderboard: Tallies['leaderboard']
  readonly hash: Collections['hash']
  readonly set: Collections['set']
  readonly list: Records['list']
  readonly document: Records['document']
  readonly #adapter: Adapter
  readonly #engine: Engine
  readonly #translator: SplitTranslator
  readonly #agent: Agent | undefined
  #gateway: Gateway | undefined
  readonly #cleanUps: (() => void)[] = []

  /** @internal Use `attach`. */
  constructor(
    adapter: Adapter,
    { policy: source, dedicated, server }: Setup,
    environment: Environment,
    onClose: () => void,
  ) {
    super()
    this.#adapter = adapter
    const policy = typeof source === 'string' ? this.#watch(source, environment.clock) : source
    try {
      this.#engine = new Engine({
        link: adapter.link,
        policy,
        dedicated,
        ...environment,
        emit: this.#emitLater,
      })
    } catch (error) {
      this.#cleanUp()
      throw error
    }
    this.#translator = new SplitTranslator(this.#engine)
    this.#engine.gate.translator = this.#translator
    const readThrough = new ReadThrough(this.#engine)
    this.fetch = readThrough.fetch.bind(readThrough)
    this.fetchMany = readThrough.fetchMany.bind(readThrough)
    this.put = readThrough.put.bind(readThrough)
    this.invalidate = readThrough.invalidate.bind(readThrough)
    this.invalidateGroup = readThrough.invalidateGroup.bind(readThrough)
    this.preload = readThrough.preload.bind(readThrough)
    this.bloom = readThrough.bloom.bind(readThrough)
    const loaders = new Loaders(readThrough, adapter.link.keyPrefix)
    this.loader = loaders.register.bind(loaders)
    const tallies = new Tallies(this.#engine)
    this.counter = tallies.counter.bind(tallies)
    this.stock = tallies.stock.bind(tallies)
    this.leaderboard = tallies.leaderboard.bind(tallies)
    const collections = new Collections(this.#engine)
    this.hash = collections.hash.bind(collections)
    this.set = collections.set.bind(collections)
    const records = new Records(this.#engine)
    this.list = records.list.bind(records)
    this.document = records.document.bind(records)
    this.#agent =
      server &&
      new Agent(server, policy, {
        kind: 'sdk',
        ...environment,
        warnings: this.#engine.warnings,
        loaders,
        engines: () => [this.#engine],
        nodes: () => adapter.link.primaries().map(({ node }) => node),
        setPolicy: (layered) => this.#enforce(layered),
      })
    this.#cleanUps.push(
      () => this.#agent?.close(),
      () => readThrough.close(),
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
    return { ...this.#engine.reports.stats(), ...(this.#agent && { server: this.#agent.status() }) }
  }

  /** Runs `task` with every read in it answered by Redis, never from memory. */
  exact<T>(task: () => T | PromiseLike<T>): Promise<T> {
    return this.#within('exact', { exact: true }, task)
  }

  /** Runs `task` with its calls the first to be shed by a limit or a breaker. */
  lowPriority<T>(task: () => T | PromiseLike<T>): Promise<T> {
    return this.#within('lowPriority', { low: true }, task)
  }

  /** Runs `task` with each key's reads going to the one copy that `seed`, such as a user id, picks. */
  sticky<T>(seed: string | number, task: () => T | PromiseLike<T>): Promise<T> {
    if (typeof seed === 'string' || typeof seed === 'number')
      return this.#within('sticky', { seed: String(seed) }, task)
    return Promise.reject(
      new HeatsinkError('INVALID_ARGUMENT', 'sticky() takes a string or a number first, such as a user id'),
    )
  }

  /** Resolves once the rules with `livesOn` are in force, and rejects if they would hide keys. */
  ready(): Promise<void> {
    return this.#engine.routes.ready()
  }

  /** While on, reads of the keys that match `glob` are kept from Redis, and get a last known value or a fallback. */
  degrade(glob: string, on = true): void {
    this.#assertOpen()
    if (typeof on !== 'boolean')
      throw new HeatsinkError('INVALID_ARGUMENT', 'degrade() takes true or false second')
    this.#engine.setDegraded(glob, on)
  }

  /** Answers degraded reads of the keys that match `glob` when no value is known. `null` removes it. */
  fallback(glob: string, fallback: Fallback | null): void {
    if (fallback !== null && typeof fallback !== 'function') {
      throw new HeatsinkError(
        'INVALID_ARGUMENT',
        `fallback() takes a function second: fallback('product:*', () => '{}')`,
      )
    }
    this.#engine.degrader.register(glob, fallback)
  }

  /** HTTP middleware that applies each key's `limit` before the handler runs, and answers 429 over it. */
  middleware<Request extends Pick<IncomingMessage, 'method' | 'url'> = IncomingMessage>(
    options: MiddlewareOptions<Request>,
  ): Middleware<Request> {
    this.#gateway ??= new Gateway(this.#engine)
    return createMiddleware(options, this.#engine, this.#gateway, this.#adapter)
  }

  /** Reports spans to an OpenTelemetry tracer. `null` stops that. */
  trace(tracer: Tracer | null): void {
    if (tracer !== null && typeof tracer?.startActiveSpan !== 'function') {
      throw new HeatsinkError(
        'INVALID_ARGUMENT',
        `trace() takes a tracer: sink.trace(trace.getTracer('heatsink'))`,
      )
    }
    this.#engine.telemetry.tracer = tracer ?? undefined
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

  /** Replaces the whole policy, apart from what a server lays over it. If it is invalid this throws, and the old one stays. */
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

  /** Restores the client and leaves it open. Reads under way are still answered, and accepted writes stored. */
  async close(): Promise<void> {
    const drained = Promise.all([backendOf(this.#engine).close(), this.#translator.close()])
    if (!this.#engine.closed) this.#engine.close()
    this.#gateway?.close()
    this.#cleanUp()
    await drained
  }

  #cleanUp(): void {
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp()
  }

  #within<T>(method: string, scope: Scope, task: () => T | PromiseLike<T>): Promise<T> {
    if (typeof task === 'function') return this.#engine.scopes.run(scope, task)
    const message = `${method}() takes a function, so that the read is made inside it: () => redis.get(key)`
    return Promise.reject(new HeatsinkError('INVALID_ARGUMENT', message))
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

  #apply(own: Policy): void {
    if (this.#agent) this.#agent.setOwnPolicy(own)
    else this.#enforce(own)
  }

  #enforce(policy: Policy): void {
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
