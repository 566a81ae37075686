/** Stable across releases: programs may branch on these. */
export type ErrorCode =
  | 'ALREADY_ATTACHED'
  | 'BREAKER_OPEN'
  | 'CLOSED'
  | 'DEGRADED'
  | 'GUARDED'
  | 'INVALID_ARGUMENT'
  | 'INVALID_POLICY'
  | 'IN_TRANSACTION'
  | 'RATE_LIMITED'
  | 'REDIS_SLOW'
  | 'ROUTE_REFUSED'
  | 'UNSUPPORTED_CLIENT'
  | 'WARM_FAILED'
  | 'BAD_VALUE'
  | 'LOAD_TIMEOUT'
  | 'WAIT_TIMEOUT'
  | 'TOO_MANY_LOADS'
  | 'LAYOUT_CONFLICT'
  | 'BUCKET_LOST'
  | 'OUT_OF_RANGE'
  | 'BUSY'
  | 'CONNECT_FAILED'
  | 'DENIED'
  | 'BAD_FILE'

/** An error raised by Heatsink itself. Errors from Redis and from the client pass through unchanged. */
export class HeatsinkError extends Error {
  override readonly name: string = 'HeatsinkError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}
