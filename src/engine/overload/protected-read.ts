import { young } from '../../base/young.ts'
import { type BreakerSettings, DEFAULT_BREAKER } from '../../policy/overload.ts'
import { isUnavailable } from '../../redis/errors.ts'
import type { Key } from '../../redis/key.ts'
import type { Engine } from '../engine.ts'
import type { Form } from '../link.ts'
import type { Call, Permit } from './call.ts'
import { answerWith, type Substitute } from './degrader.ts'
import { OverloadError } from './errors.ts'

/** The settings by which a read gives up on Redis. Undefined if no rule lets it. */
export function patienceFor({ rules }: Call): BreakerSettings | undefined {
  const rule = rules.find(
    (each) => each && !each.observe && (each.breaker || each.staleIfError !== undefined),
  )
  return rule && (rule.breaker ?? DEFAULT_BREAKER)
}

/**
 * A read of a key under a protective rule. It passes the gate, and is answered in some other way if the gate
 * refuses it, if Redis fails, or if Redis takes longer than the rule's `slow`.
 *
 * For a caller that `loads` the value itself, the loader ranks above a fallback. So where no value is known,
 * it gets an OverloadError that is `degradable`, also in place of a long wait.
 */
export function protectedRead(engine: Engine, form: Form, call: Call, loads: boolean): Promise<unknown> {
  const { gate, degrader, scopes, link } = engine
  const scope = scopes.current()
  const substitute = (): Substitute | undefined =>
    scope?.exact ? undefined : degrader.substituteFor(form, call.args, !loads)
  const patience = patienceFor(call)
  const key = call.keys[0] as Key
  call.traced = loads
  call.hasAnswer = young(() => loads || substitute() !== undefined)

  return new Promise((resolve, reject) => {
    const degrade = (error: Error): boolean => {
      const answer = substitute()
      if (answer) resolve(answerWith(answer, error))
      return answer !== undefined
    }
    const { openFor } = patience ?? DEFAULT_BREAKER

    const send = ({ done, via }: Permit): void => {
      const deadline = patience && {
        at: engine.clock.now() + (link.isReady() || !isKnown() ? patience.slow : 0),
        expire(): void {
          const error = gate.judge.tooSlow(key, openFor)
          if (!degrade(error) && loads) reject(error)
        },
      }
      if (deadline) gate.deadlines.add(deadline)
      engine.reader.fromRedis(form, call.args, via).then(
        (value) => {
          if (deadline) gate.deadlines.cancel(deadline)
          done?.()
          resolve(value)
        },
        (error: Error) => {
          const open = deadline && gate.deadlines.cancel(deadline)
          done?.(error)
          if (!open || !isUnavailable(error)) reject(error)
          else if (!degrade(error))
            reject(loads ? gate.judge.refusal('REDIS_SLOW', key, 'could not be read', openFor) : error)
        },
      )
    }
    // A value that is known need not wait for a reconnect. A first connection deserves the usual time.
    const isKnown = (): boolean => engine.lastKnown.recall(form, call.args, engine.clock.now()) !== undefined

    gate.submit([call], 'single', ([verdict = {}]) => {
      if (!(verdict instanceof Error)) send(verdict)
      else if (!(verdict instanceof OverloadError && verdict.degradable && degrade(verdict))) reject(verdict)
    })
  })
}
