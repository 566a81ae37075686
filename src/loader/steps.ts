import { HeatsinkError } from '../base/errors.ts'
import type { Engine } from '../engine/engine.ts'
import { DEFAULT_BREAKER } from '../policy/overload.ts'
import { isWrongType } from '../redis/errors.ts'
import type { Key } from '../redis/key.ts'
import type { Plan } from './plan.ts'
import { after } from './waiting.ts'

/**
 * Awaits one of the commands with which `fetch` protects the database. If Redis refuses it or is too slow, this
 * gives `undefined`, and the call goes on with less protection.
 */
export function attempt<T>(engine: Engine, key: Key, plan: Plan, reply: Promise<T>): Promise<T | undefined> {
  const rule = engine.policy.ruleFor(key)
  const protects = rule && !rule.observe && (rule.breaker || rule.staleIfError !== undefined)
  // The command keeps its place behind calls that wait at the key's limit, which is no slowness of Redis's.
  const queueing = rule?.limit?.over === 'wait' && !rule.observe ? rule.limit.maxWait : 0
  const patience = queueing + (protects ? (rule.breaker ?? DEFAULT_BREAKER).slow : Math.max(plan.lease, 1000))
  const end = engine.telemetry.begin('redis')
  return new Promise<T | undefined>((resolve, reject) => {
    const giveUp = (): void => {
      engine.warnings.once('loader-limited')
      resolve(undefined)
    }
    const cancel = after(engine.clock, patience, giveUp)
    reply
      .then(resolve, (error) => {
        // MGET takes a key of another type for a missing one, so this is where that comes out.
        if (isWrongType(error)) reject(error)
        else if (!(error instanceof HeatsinkError)) giveUp()
        else if (error.code === 'IN_TRANSACTION') resolve(undefined)
        else reject(error)
      })
      .finally(cancel)
  }).finally(end)
}
