import { HeatsinkError } from '../../base/errors.ts'

export type OverloadCode = 'RATE_LIMITED' | 'BREAKER_OPEN' | 'DEGRADED' | 'REDIS_SLOW'

/** A rule kept a call from Redis because of load. A write that fails this way has not run. */
export class OverloadError extends HeatsinkError {
  override readonly name: string = 'OverloadError'
  declare readonly code: OverloadCode
  /** As in `hotKeys()`. */
  readonly key: string
  readonly retryAfterMs: number
  /** @internal The rule allows another answer in place of this error. */
  readonly degradable: boolean

  constructor(code: OverloadCode, key: string, cause: string, retryAfterMs: number, degradable: boolean) {
    // Under overload most calls end here, and a stack trace would cost more than serving them.
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 0
    super(code, `${JSON.stringify(key)} ${cause}; retry in ${Math.ceil(retryAfterMs)} ms`)
    Error.stackTraceLimit = stackTraceLimit
    this.key = key
    this.retryAfterMs = Math.ceil(retryAfterMs)
    this.degradable = degradable
  }
}

/** A guard refused a heavy command or an oversized write. It has not run. */
export class GuardError extends HeatsinkError {
  override readonly name: string = 'GuardError'
  declare readonly code: 'GUARDED'
  readonly key: string
  readonly command: string
  readonly alternative: string

  constructor(command: string, key: string, cause: string, alternative: string) {
    super(
      'GUARDED',
      `${command.toUpperCase()} on ${JSON.stringify(key)} is refused: ${cause}. Use ${alternative}.`,
    )
    this.key = key
    this.command = command.toUpperCase()
    this.alternative = alternative
  }
}
