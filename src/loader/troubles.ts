import { HeatsinkError } from '../base/errors.ts'
import type { WarningCode, Warnings } from '../engine/warnings.ts'
import { isDenied } from '../redis/errors.ts'

const TROUBLES = {
  'lease-denied': [
    'Redis refused the scripts of fetch(), so values are loaded in each process and are not stored.',
    'Allow +eval +evalsha +time +@string +@hash +@sortedset +@bitmap +@keyspace ~heatsink:* for this user.',
  ],
  'revoke-denied': [
    'Redis refused to end leases, so if anyone uses fetch() on the same keys, a load may undo a DEL from this client.',
    'Allow +eval +exists +del +get +hget +hmget +pexpiretime ~heatsink:lease:* for this user.',
  ],
} as const

export function warnOnce(warnings: Warnings, trouble: keyof typeof TROUBLES): void {
  const code = trouble as WarningCode
  const [message, remedy] = TROUBLES[trouble]
  if (!warnings.list().some((warning) => warning.code === code)) warnings.raise({ code, message, remedy })
}

/** Also when the command that was denied is one inside a script. */
export function isScriptDenied(error: unknown): boolean {
  const inside = /^ERR .*(user executing the script|ACL failure in script|unknown Redis command)/i
  return isDenied(error) || (error instanceof Error && inside.test(error.message))
}

export function closedError(): HeatsinkError {
  return new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
}
