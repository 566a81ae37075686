import type { Key } from '../../redis/key.ts'
import type { Batch, Call, Permit, Translator, Verdict } from './call.ts'
import type { Held, Obstacle } from './holding.ts'
import type { Judge, Need, Wait } from './judge.ts'

export interface TicketHost {
  judge: Judge
  readonly translator?: Translator | undefined
  /** The calls are commands on one connection, whose order matters. */
  readonly keepsOrder: boolean
  /** That connection is under WATCH or inside MULTI. */
  readonly inSession: boolean
  /** A batch on these keys would overtake a command that has left the gate, but not yet the client. */
  wouldOvertake?(keys: readonly Key[]): boolean
  /** Where the calls' keys live. `undefined` while that is being checked. */
  route(calls: readonly Call[], batch: Batch): Permit | Error | undefined
  decided(ticket: Ticket, verdicts: Verdict[]): void
}

/** The way of one command, pipeline or transaction through the gate. */
export class Ticket implements Held {
  readonly calls: readonly Call[]
  readonly batch: Batch
  readonly keys: readonly Key[]
  readonly issuedAt: number
  ordersAll: boolean
  pauses = false
  /** What to undo when it leaves the gate. */
  readonly releases: (() => void)[] = []
  proceed: (verdicts: Verdict[]) => void
  private readonly host: TicketHost
  private readonly low: boolean
  private readonly mustOrderAll: boolean
  /** Calls that pass or fail together. */
  private readonly units: { calls: readonly Call[]; needs: Need[] }[]
  private readonly verdicts: Verdict[] = []
  private queued = false
  private prepared = false

  constructor(
    host: TicketHost,
    calls: readonly Call[],
    batch: Batch,
    options: TicketOptions,
    proceed: Ticket['proceed'],
  ) {
    this.host = host
    this.calls = calls
    this.batch = batch
    this.keys = calls.length === 1 ? (calls[0] as Call).keys : calls.flatMap(({ keys }) => keys)
    this.issuedAt = options.now
    this.low = options.low
    this.ordersAll = this.mustOrderAll = options.ordersAll
    this.proceed = proceed
    this.units = (batch === 'pipeline' ? calls.map((call) => [call]) : [calls]).map((unit) => {
      const needs = host.judge.needsOf(unit, options.now)
      for (const { allowance, count } of needs) allowance.offered(count)
      return { calls: unit, needs }
    })
  }

  retry(obstacle: Obstacle | undefined, now: number): boolean {
    const { host, units, verdicts } = this
    if (!obstacle) {
      // Known only at its turn, since the MULTI or WATCH before it may have waited too.
      this.ordersAll = this.mustOrderAll || host.inSession
      this.pauses = false
      if (this.batch !== 'single' && host.wouldOvertake?.(this.keys)) return false
    }
    while (verdicts.length < units.length) {
      const { calls, needs } = units[verdicts.length] as Ticket['units'][number]
      const outcome = obstacle ? this.behindOthers(obstacle, needs, now) : this.judge(calls, needs, now)
      if (!outcome) {
        if (!obstacle || obstacle === 'pause') this.prepare(now)
        return false
      }
      verdicts.push(outcome)
    }
    host.decided(this, verdicts)
    return true
  }

  fail(error: Error): void {
    while (this.verdicts.length < this.units.length) this.verdicts.push(error)
    this.host.decided(this, this.verdicts)
  }

  /** Asks Redis now for all that the calls will need, or each would wait for its own round trip in turn. */
  private prepare(now: number): void {
    if (this.prepared) return
    this.prepared = true
    for (const { calls, needs } of this.units.slice(this.verdicts.length))
      this.host.judge.prepare(calls, needs, now)
  }

  private judge(calls: readonly Call[], needs: Need[], now: number): Verdict | undefined {
    const routed = this.host.route(calls, this.batch)
    if (!routed || routed instanceof Error || routed.via) return routed
    const { translator } = this.host
    const admitted = translator ? translator.admit(calls, this.batch, this.mustOrderAll) : routed
    if (!admitted || admitted instanceof Error) return admitted
    const outcome = this.host.judge.decide(calls, needs, this.low, now)
    if (outcome instanceof Error) return outcome
    if (!('for' in outcome)) return admitted.answer ? { ...outcome, ...admitted } : outcome
    if (outcome.for === 'tokens' && (outcome.delay !== undefined || outcome.need.limit.over === 'wait'))
      return this.overLimit(outcome, now)
    // A size or a lease is on its way. Nobody asked for this wait, so it must not change the order of anything.
    this.pauses = this.host.keepsOrder
    return undefined
  }

  /** A call that must follow others can be turned away at once, if it could never get its turn in time. */
  private behindOthers(obstacle: Obstacle, needs: readonly Need[], now: number): Error | undefined {
    // A pipeline goes as one, so a refusal cannot be handed over while the rest is blocked.
    if (this.batch === 'pipeline') return undefined
    // Until its turn, it is not known which transaction a refusal would end.
    if (obstacle === 'session') return undefined
    const need = needs.find(({ limit, rule }) => limit.over === 'wait' && !rule.observe)
    return need && this.overLimit({ for: 'tokens', need, delay: 0 }, now)
  }

  private overLimit({ need, delay }: Extract<Wait, { for: 'tokens' }>, now: number): Error | undefined {
    const { limit, allowance } = need
    const ahead = this.queued ? 0 : allowance.queued
    const turnIn = (delay ?? 0) + (ahead * 1000) / limit.perSecond
    const waits = limit.over === 'wait' && !this.low && ahead < limit.maxQueue
    if (!waits || now + turnIn > this.issuedAt + limit.maxWait)
      return this.host.judge.overLimit(need, Math.max(turnIn, 1))
    if (!this.queued) {
      this.queued = true
      allowance.queued++
      this.releases.push(() => allowance.queued--)
    }
    return undefined
  }
}

export interface TicketOptions {
  now: number
  low: boolean
  ordersAll: boolean
}
