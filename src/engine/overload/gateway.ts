import { noop } from '../../base/noop.ts'
import { commandSpec } from '../../redis/commands.ts'
import type { Key } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import type { Permit, Verdict } from './call.ts'
import { OverloadError } from './errors.ts'
import { Holding, MAX_HELD } from './holding.ts'
import { Judge } from './judge.ts'
import { Limiter } from './limiter.ts'
import { Ticket, type TicketHost } from './ticket.ts'

/** Applies the policy's limits to requests that stand for keys, before the application does any work on them. */
export class Gateway implements TicketHost {
  readonly keepsOrder = false
  readonly inSession = false
  readonly judge: Judge
  private readonly engine: Engine
  private readonly holding: Holding

  constructor(engine: Engine) {
    this.engine = engine
    this.holding = new Holding(engine.clock)
    this.judge = new Judge(engine, {
      ...engine.gate.judge.remedies,
      limiter: new Limiter(engine, 'gateway', () => this.holding.drain()),
      isDegraded: () => false,
      observed: noop,
    })
  }

  /** `proceed` gets the error if the request is over a limit: at once, or when it has waited. */
  admit(keys: readonly Key[], low: boolean, proceed: (error?: OverloadError) => void): void {
    const { policy, clock, bypassed } = this.engine
    const rules = keys.map((key) => {
      const rule = policy.ruleFor(key)
      // A limit that degrades has an answer for the request, so it is left to the client.
      if (bypassed || !rule?.limit || rule.limit.over === 'degrade') return undefined
      return { ...rule, breaker: undefined, guard: undefined, staleIfError: undefined }
    })
    const now = clock.now()
    const call = { spec: commandSpec('exists'), args: [], keys, rules, own: false, judged: true }
    const ticket = new Ticket(this, [call], 'single', { now, low, ordersAll: false }, ([verdict]) =>
      proceed(verdict instanceof OverloadError ? verdict : undefined),
    )
    if (ticket.retry(this.holding.blocks(keys, false), now)) return
    if (this.holding.size < MAX_HELD) this.holding.add(ticket)
    else ticket.fail(this.judge.queueFull(keys))
  }

  route(): Permit {
    return {}
  }

  decided(ticket: Ticket, verdicts: Verdict[]): void {
    if (verdicts[0] instanceof OverloadError)
      this.engine.detector.record(commandSpec('exists'), [], ticket.keys, true)
    for (const release of ticket.releases) release()
    // Outside the queue, since what follows is the application's own handler.
    if (ticket.releases.length > 0 || this.holding.isDraining) queueMicrotask(() => ticket.proceed(verdicts))
    else ticket.proceed(verdicts)
  }

  /** Requests that still wait go ahead. */
  close(): void {
    this.holding.failAll(new Error('closed'))
  }
}
