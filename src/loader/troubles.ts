import { HeatsinkError } from '../base/errors.ts'
import { isDenied } from '../redis/errors.ts'

/** Also when the command that was denied is one inside a script. */
export function isScriptDenied(error: unknown): boolean {
  const inside = /^ERR .*(user executing the script|ACL failure in script|unknown Redis command)/i
  return isDenied(error) || (error instanceof Error && inside.test(error.message))
}

export function closedError(): HeatsinkError {
  return new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
}
