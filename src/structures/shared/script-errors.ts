import { type ErrorCode, HeatsinkError } from '../../base/errors.ts'

/**
 * `return refuse('BUCKET_LOST', 'why')` in a script rejects the call with that HeatsinkError. Redis does not
 * undo a script's writes, so refuse before the first. The text must hold no member or value.
 */
export const LUA_REFUSE = `
local function refuse(code, why) return redis.error_reply('HEATSINK ' .. code .. ' ' .. why) end
`

const REFUSAL = /^(?:ERR )?HEATSINK (LAYOUT_CONFLICT|BUCKET_LOST|OUT_OF_RANGE|BUSY) (.*)/s

/** Any other error is returned as it is. */
export function fromScriptError(error: unknown): unknown {
  const [, code, why] = (error instanceof Error && REFUSAL.exec(error.message)) || []
  return code ? new HeatsinkError(code as ErrorCode, why as string) : error
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is HeatsinkError {
  return error instanceof HeatsinkError && codes.includes(error.code)
}
