import type { Limit } from '../../policy/overload.ts'
import type { Policy } from '../../policy/policy.ts'
import type { Rule } from '../../policy/schema.ts'
import type { Key } from '../../redis/key.ts'
import type { HotKeys } from '../hot-keys.ts'
import { nameFor } from '../reports.ts'
import type { Telemetry } from '../telemetry.ts'
import type { Allowance } from './allowance.ts'
import type { Breakers, Circuit } from './breakers.ts'
import type { Call, Permit } from './call.ts'
import { type OverloadCode, OverloadError } from './errors.ts'
import { inspect } from './guard.ts'
import { MAX_HELD } from './holding.ts'
import type { Limiter } from './limiter.ts'
import type { Sizes } from './sizes.ts'

const DEGRADED_RETRY_MS = 1000

export interface JudgeParts {
  policy: Policy
  hotKeys: HotKeys
  telemetry: Telemetry
}

export interface Remedies {
  limiter: Limiter
  breakers: Breakers
  sizes: Sizes
  isDegraded(key: Key, rule: Rule | undefined): boolean
  /** A rule in observe mode would have refused a call on this key. */
  observed(key: Key | undefined): void
}

/** Why calls cannot be decided yet. */
export type Wait = { for: 'size' } | { for: 'tokens'; need: Need; delay: number | undefined }

export interface Need {
  key: Key
  rule: Rule
  limit: Limit
  allowance: Allowance
  count: number
}

/** Applies the rules to calls that pass or fail together. Nothing is used up unless they pass. */
export class Judge {
  private readonly parts: JudgeParts
  readonly remedies: Remedies

  constructor(parts: JudgeParts, remedies: Remedies) {
    this.parts = parts
    this.remedies = remedies
  }

  /** What the calls would take from each limit. */
  needsOf(calls: readonly Call[], now: number): Need[] {
    const needs = new Map<Key, Need>()
    for (const { spec, keys, rules } of calls) {
      if (spec.effect === 'transaction') continue
      for (const [index, rule] of rules.entries()) {
        if (!rule?.limit) continue
        const key = keys[index] as Key
        const { limit } = rule
        const need = needs.get(key) ?? {
          key,
          rule,
          limit,
          allowance: this.remedies.limiter.allowance(key, limit, now),
          count: 0,
        }
        need.count++
        needs.set(key, need)
      }
    }
    return [...needs.values()]
  }

  decide(calls: readonly Call[], needs: readonly Need[], low: boolean, now: number): Permit | Error | Wait {
    const { sizes, breakers, observed } = this.remedies
    const circuits = new Set<Circuit>()
    let pending = false
    for (const call of calls) {
      if (!call.judged) continue
      const objection = inspect(call, this.parts, sizes, now)
      if (objection === 'pending') pending = true
      else if (objection?.rule.observe) observed(call.keys[0])
      else if (objection) return objection.error
      const refusal = this.checkHealth(call, circuits, low, now)
      if (refusal) return refusal
    }
    if (pending) return { for: 'size' }

    const taking: Need[] = []
    for (const need of needs) {
      const delay = need.allowance.delay(need.count, low, now)
      if (delay === 0) taking.push(need)
      else if (!need.rule.observe) return { for: 'tokens', need, delay }
      else if (delay !== undefined) observed(need.key)
    }
    for (const { allowance, count } of taking) allowance.take(count)
    if (circuits.size === 0) return {}
    const blocking = calls.some(({ spec }) => spec.blocks)
    return breakers.enter([...circuits], blocking)
  }

  /** Starts to find out what `decide` will need to know. */
  prepare(calls: readonly Call[], needs: readonly Need[], now: number): void {
    for (const call of calls) if (call.judged) inspect(call, this.parts, this.remedies.sizes, now)
    for (const { allowance, count } of needs) allowance.delay(count, false, now)
  }

  overLimit({ key, limit }: Need, retryAfterMs: number): OverloadError {
    const cause = `is over its limit of ${limit.perSecond} calls a second`
    return this.refusal('RATE_LIMITED', key, cause, retryAfterMs, limit.over === 'degrade')
  }

  tooSlow(key: Key, retryAfterMs: number): OverloadError {
    this.parts.telemetry.timeouts++
    return this.refusal('REDIS_SLOW', key, 'was not answered in time', retryAfterMs)
  }

  queueFull(keys: readonly Key[]): OverloadError {
    return this.refusal('RATE_LIMITED', keys[0] ?? '', `is behind ${MAX_HELD} waiting calls`, 1000, false)
  }

  refusal(
    code: OverloadCode,
    key: Key,
    cause: string,
    retryAfterMs: number,
    degradable = true,
  ): OverloadError {
    return new OverloadError(code, nameFor(key, this.parts.policy), cause, retryAfterMs, degradable)
  }

  private checkHealth(call: Call, circuits: Set<Circuit>, low: boolean, now: number): Error | undefined {
    const { breakers, isDegraded, observed } = this.remedies
    if (call.spec.effect === 'transaction') return undefined
    for (const [index, rule] of call.rules.entries()) {
      const key = call.keys[index] as Key
      if (call.spec.effect === 'read' && isDegraded(key, rule)) {
        return this.refusal('DEGRADED', key, 'is degraded, and no other answer is known', DEGRADED_RETRY_MS)
      }
      if (!rule) continue
      for (const circuit of breakers.circuitsOf(key, rule)) {
        const delay = circuit.breaker.delay(low, now)
        if (delay === 0) circuits.add(circuit)
        else if (rule.observe) observed(key)
        else if (rule.breaker || call.hasAnswer?.()) {
          const whose =
            circuit.per === 'key' ? 'an open breaker' : `an open breaker on its node ${circuit.name}`
          return this.refusal('BREAKER_OPEN', key, `is behind ${whose}`, delay)
        }
      }
    }
    return undefined
  }
}
