const STATUS = {
  INVALID_ARGUMENT: 400,
  INVALID_POLICY: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  TOO_LARGE: 413,
  INTERNAL: 500,
  /** Redis, or the receiver of an alert, could not be used. */
  CONNECT_FAILED: 502,
  DENIED: 502,
  UNAVAILABLE: 503,
} as const

export type ApiErrorCode = keyof typeof STATUS

/** Answered as `{ code, message }`. The message names the cause and the remedy. */
export class ApiError extends Error {
  readonly code: ApiErrorCode
  readonly status: number

  constructor(code: ApiErrorCode, message: string) {
    super(message)
    this.code = code
    this.status = STATUS[code]
  }
}

/** Undefined for a fault of the server's own, whose message is not for the caller. */
export function asApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error
  const {
    name,
    code = '',
    message,
    statusCode = 500,
  } = error as Error & { code?: string; statusCode?: number }
  if (name === 'HeatsinkError')
    return new ApiError(code in STATUS ? (code as ApiErrorCode) : 'INVALID_ARGUMENT', message)
  if (statusCode === 413) return new ApiError('TOO_LARGE', 'The request is larger than the limit of 2 MB.')
  if (statusCode === 415)
    return new ApiError('INVALID_ARGUMENT', 'Send JSON, with Content-Type: application/json.')
  return statusCode < 500 ? new ApiError('INVALID_ARGUMENT', message) : undefined
}
