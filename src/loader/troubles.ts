import { HeatsinkError } from '../base/errors.ts'
import { isDenied } from '../redis/errors.ts'

/** Also when the command that was denied is one inside a script. */
export function isScriptDenied(error: unknown): boolean {
  const inside = /^ERR .*(user executing the script|ACL failure in script|unknown Redis command)/i
  return isDenied(error) || (error instanceof Error && inside.test(error.message))
}

/** The client has given up on a script whose keys are not all on one node while their slot migrates. */
export function isMigrating(error: unknown): boolean {
  // The retries go round ASK, TRYAGAIN and MOVED, so any of them may be the last.
  return error instanceof Error && /^(TRYAGAIN\b|Too many Cluster redirections)/.test(error.message)
}

export function closedError(): HeatsinkError {
  return new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
}
