import { AsyncResource } from 'node:async_hooks'
import { HeatsinkError } from '../../base/errors.ts'
import { noop } from '../../base/noop.ts'
import { young } from '../../base/young.ts'
import { isProtective, type Policy } from '../../policy/policy.ts'
import { type CommandSpec, keysOf } from '../../redis/commands.ts'
import { type Argument, type Key, toKey } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import { request } from '../link.ts'
import { Breakers } from './breakers.ts'
import type { Batch, Call, Permit, Translator, Verdict } from './call.ts'
import { Deadlines } from './deadlines.ts'
import { inspect } from './guard.ts'
import { Holding, MAX_HELD } from './holding.ts'
import { Judge } from './judge.ts'
import { Limiter } from './limiter.ts'
import { Released } from './released.ts'
import { Sizes } from './sizes.ts'
import { Ticket, type TicketHost } from './ticket.ts'

/** After these, what was known about a key's size no longer holds. */
const RESIZES = /^(del|unlink|rename(nx)?|ltrim|xtrim|zremrangeby\w+|\w+store|restore|copy|move)$/
/** These touch no data, but name a key after their subcommand. */
const INSPECTS = /^(object|memory|xinfo)$/

/**
 * Where a rule can refuse, delay or redirect a command: limits, breakers, guards, degraded keys and keys that
 * live elsewhere or in buckets. While no rule asks for any of that, `active` is false and nothing passes through here.
 */
export class Gate implements TicketHost {
  active = false
  /** Installed by whoever makes the engine, since buckets belong to a layer above it. */
  translator: Translator | undefined
  readonly keepsOrder = true
  readonly judge: Judge
  readonly breakers: Breakers
  readonly deadlines: Deadlines
  readonly holding: Holding
  private readonly engine: Engine
  private readonly sizes: Sizes
  private readonly released: Released
  private judging = false
  /** The refusal of a command inside the application's open MULTI, which must now run none of them. */
  private doomed: Error | undefined
  /** Calls that wait under WATCH or inside MULTI, and would be wrong on another connection. */
  private waitingInSession = 0

  constructor(engine: Engine) {
    const drain = (): void => this.holding.drain()
    this.engine = engine
    this.holding = new Holding(engine.clock)
    this.deadlines = new Deadlines(engine.clock)
    this.breakers = new Breakers(engine, this.deadlines)
    this.released = new Released(engine)
    this.sizes = new Sizes(engine, drain)
    this.judge = new Judge(engine, {
      limiter: new Limiter(engine, 'client', drain),
      breakers: this.breakers,
      sizes: this.sizes,
      isDegraded: (key, rule) => engine.degrader.isDegraded(key, rule),
      observed: (key) => engine.detector.count(key, 'wouldRefuse'),
    })
  }

  get inSession(): boolean {
    return !this.engine.session.plain
  }

  /** Call when the policy, the bypass or the set of degraded keys has changed. */
  configure(policy: Policy, enabled: boolean): void {
    this.judging = enabled && (policy.protects || this.engine.degrader.switchedOn)
    this.breakers.setPolicy(policy)
    this.holding.drain()
    this.update()
  }

  /** The call to submit for a command, or `undefined` when the gate has nothing to do with it. */
  callFor(spec: CommandSpec, args: readonly Argument[], own = false): Call | undefined {
    const call = this.describe(spec, args, own)
    const { degrader, routes } = this.engine
    const ruled = call.rules.some(
      (rule, i) => isProtective(rule) || degrader.isDegraded(call.keys[i] as Key, rule),
    )
    const concerned =
      ruled ||
      this.doomed ||
      (spec.name === 'keys' && call.judged) ||
      routes.concerns(call) ||
      this.translator?.concerns(call) ||
      (this.translator?.busy && changesSession(spec)) ||
      this.holding.blocks(call.keys, changesSession(spec))
    if (RESIZES.test(spec.name)) for (const key of call.keys) this.sizes.forget(key)
    if (spec.effect === 'everything') this.sizes.forget(null)
    return concerned ? call : undefined
  }

  /** A read that names a key under `split` goes on as a command, so that it is never shared or cached. */
  translates(spec: CommandSpec, args: readonly Argument[]): boolean {
    const { policy } = this.engine
    return policy.splits && keysOf(spec, args).some((key) => policy.isSplit(key))
  }

  describe(spec: CommandSpec, args: readonly Argument[], own = false): Call {
    const keys = spec.effect === 'none' ? inspectedKeys(spec, args) : keysOf(spec, args)
    // Of an unknown command's arguments, only the first is likely to be a key.
    const ruled = spec.effect === 'unknown' ? keys.slice(0, 1) : keys
    const judged = this.judging && !own
    return {
      spec,
      args,
      keys,
      own,
      judged,
      rules: judged ? ruled.map((key) => this.engine.policy.ruleFor(key)) : [],
    }
  }

  /** A guard has no objection and needs no answer from Redis, so memory may serve this read. */
  allowsFromMemory(call: Call): boolean {
    if (!call.rules.some((rule) => rule?.guard)) return true
    return inspect(call, this.engine, this.sizes, this.engine.clock.now()) === undefined
  }

  /** `proceed` gets a verdict for each call, or one for a transaction: at once, or when they have waited. */
  submit(calls: readonly Call[], batch: Batch, proceed: (verdicts: Verdict[]) => void): void {
    const { engine, holding } = this
    const now = engine.clock.now()
    const ordersAll =
      (batch !== 'transaction' && calls.some(({ spec }) => changesSession(spec))) ||
      calls.some(({ spec }) => spec.effect === 'everything' || spec.name === 'watch')
    const ticket = new Ticket(
      this,
      calls,
      batch,
      { now, low: engine.scopes.current()?.low === true, ordersAll },
      engine.telemetry.tracer ? (verdicts) => proceed(this.traced(calls, verdicts)) : proceed,
    )
    if (ticket.retry(holding.blocks(ticket.keys, ordersAll), now)) return
    if (holding.size >= MAX_HELD) {
      ticket.fail(this.judge.queueFull(ticket.keys))
      return
    }
    // A read that comes after a waiting write must not be served what the write replaces.
    for (const { spec, args } of calls) {
      const settled = spec.effect === 'transaction' ? undefined : engine.reissued(spec, args)
      if (settled) ticket.releases.push(() => settled(false))
    }
    ticket.releases.push(engine.telemetry.begin('queue'))
    if (this.inSession || calls[0]?.spec.name === 'watch' || (ordersAll && calls[0]?.spec.name === 'multi')) {
      this.waitingInSession++
      ticket.releases.push(() => this.waitingInSession--)
    }
    // It is released from a timer, and must not go on in another caller's trace.
    const context = new AsyncResource('heatsink')
    const resume = ticket.proceed
    const followed = (verdict: Verdict): Verdict =>
      batch === 'single' && !calls[0]?.own && isSent(verdict)
        ? this.released.follow(ticket.keys, verdict)
        : verdict
    ticket.proceed = young((verdicts) => context.runInAsyncScope(resume, undefined, verdicts.map(followed)))
    engine.reader.turns.slowDown()
    holding.add(ticket)
  }

  wouldOvertake(keys: readonly Key[]): boolean {
    return this.released.mayBePassed(keys)
  }

  route(calls: readonly Call[], batch: Batch): Permit | Error | undefined {
    return this.engine.routes.route(calls, batch)
  }

  decided(ticket: Ticket, verdicts: Verdict[]): void {
    const { calls, batch } = ticket
    for (const [index, call] of calls.entries()) {
      const verdict = verdicts[batch === 'transaction' ? 0 : index]
      const { spec, args, keys } = call
      if (verdict instanceof Error && spec.effect !== 'transaction')
        this.engine.detector.record(spec, args, keys, true)
    }
    const [first] = verdicts
    if (this.engine.session.inMulti) this.withinMulti(calls, verdicts)
    else if (batch === 'transaction' && first instanceof Error) this.endWatch(calls)
    for (const verdict of verdicts) if (!(verdict instanceof Error)) verdict.start?.(this.engine.clock.now())
    ticket.proceed(verdicts)
    for (const release of ticket.releases) release()
    if (ticket.releases.length > 0) queueMicrotask(() => this.update())
  }

  /** Whether to send this DEL as UNLINK. */
  unlinks({ spec, rules }: Call): boolean {
    return spec.name === 'del' && rules.some((rule) => rule?.guard?.unlink && !rule.observe)
  }

  /** The client or the sink is closing. Calls that still wait fail, rather than vanish. */
  abort(): void {
    this.holding.failAll(
      new HeatsinkError(
        'CLOSED',
        'The call was still waiting at its limit when the client or the sink closed',
      ),
    )
  }

  disconnected(): void {
    this.doomed = undefined
    this.released.reset()
    if (this.waitingInSession === 0) return
    const message =
      'The connection was lost, and its WATCH or MULTI with it, while the call waited at a limit'
    this.holding.failAll(new HeatsinkError('CLOSED', message))
  }

  close(): void {
    this.abort()
    this.deadlines.close()
    // Its EXEC will no longer pass through here. After a malformed command, Redis itself refuses it.
    if (this.doomed) request(this.engine.link, 'queued', '', 'get', []).catch(noop)
  }

  /** Adds one span for the time that the calls spend on Redis. */
  private traced(calls: readonly Call[], verdicts: Verdict[]): Verdict[] {
    let open = verdicts.filter(isSent).length
    if (open === 0 || calls.some(({ own, traced }) => own || traced)) return verdicts
    const end = this.engine.telemetry.span('redis')
    return verdicts.map((verdict) => {
      if (!isSent(verdict)) return verdict
      const done = (error?: Error): void => {
        verdict.done?.(error)
        if (--open === 0) end(error)
      }
      return { done }
    })
  }

  private update(): void {
    this.active =
      this.judging ||
      this.holding.size > 0 ||
      this.doomed !== undefined ||
      this.engine.routes.inUse ||
      this.engine.policy.splits ||
      this.translator?.busy === true
  }

  /** In a MULTI that is sent command by command, one refusal turns the EXEC into a DISCARD. */
  private withinMulti(calls: readonly Call[], verdicts: Verdict[]): void {
    this.doomed ??= verdicts.find((verdict) => verdict instanceof Error)
    const { doomed } = this
    const end = doomed && calls.find(({ spec }) => /^(exec|discard|reset)$/.test(spec.name))
    if (!end) return
    this.doomed = undefined
    if (end.spec.name !== 'exec' && !(verdicts[0] instanceof Error)) return
    this.engine.commands.endTransaction('discard').catch(noop)
    verdicts.fill(doomed)
  }

  /** EXEC would have ended the WATCH. */
  private endWatch(calls: readonly Call[]): void {
    const { session, commands } = this.engine
    if (!session.plain && !session.inMulti && calls.some(({ spec }) => spec.name === 'exec')) {
      commands.endTransaction('unwatch').catch(noop)
    }
  }
}

function isSent(verdict: Verdict): verdict is Permit {
  return !(verdict instanceof Error) && !verdict.via && !verdict.answer
}

function inspectedKeys({ name }: CommandSpec, [, key]: readonly Argument[]): Key[] {
  return key !== undefined && INSPECTS.test(name) ? [toKey(key)] : []
}

function changesSession({ effect }: CommandSpec): boolean {
  return effect === 'transaction' || effect === 'everything'
}
