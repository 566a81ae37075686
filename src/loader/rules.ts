import { noop } from '../base/noop.ts'
import type { Engine } from '../engine/engine.ts'
import { GuardError } from '../engine/overload/errors.ts'
import { nameFor } from '../engine/reports.ts'
import { DEFAULT_BREAKER } from '../policy/overload.ts'
import { type Key, toArgument } from '../redis/key.ts'
import { bytesOf } from '../redis/size.ts'
import { READ_TEXT, type Stored } from './stored.ts'
import { after } from './waiting.ts'

/** Applies `guard.maxBytes` to a `put`, whose script passes the gate as one of Heatsink's own commands. */
export function assertFits({ policy, reader, detector }: Engine, key: Key, stored: Stored): void {
  const rule = policy.ruleFor(key)
  const maxBytes = rule?.guard?.maxBytes
  if (maxBytes === undefined || !reader.enabled) return
  const bytes = bytesOf(stored.argument)
  if (bytes <= maxBytes) return
  if (!rule?.observe) {
    const cause = `it writes ${bytes} bytes, over the guard's ${maxBytes}`
    throw new GuardError('put', nameFor(key, policy), cause, 'compressAbove, or split the value')
  }
  detector.count(key, 'wouldRefuse')
}

/**
 * Makes a value that was just stored the last known one, under a rule with `staleIfError`. It is read back,
 * because the application may have written the key again since. Never fails, and does not sit out a slow Redis.
 */
export function readBack(engine: Engine, key: Key): Promise<void> | undefined {
  const { policy, reader, session, clock, commands, lastKnown } = engine
  const rule = policy.ruleFor(key)
  if (rule?.staleIfError === undefined || rule.observe || !reader.enabled || !session.plain) return undefined
  const name = toArgument(key)
  const sentAt = clock.now()
  return new Promise((resolve) => {
    const cancel = after(clock, (rule.breaker ?? DEFAULT_BREAKER).slow, resolve)
    commands
      .call('get', name)
      .then((raw) => lastKnown.remember(READ_TEXT, [name], raw, sentAt))
      .catch(noop)
      .finally(() => {
        cancel()
        resolve()
      })
  })
}
