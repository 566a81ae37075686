import { randomBytes } from 'node:crypto'
import { HeatsinkError } from '../../base/errors.ts'
import { defineScript, type Script } from '../../redis/script.ts'
import { LUA_REFUSE } from './script-errors.ts'

/*
 * Makes a write apply once although the client sends it again after a reconnect.
 *
 * A writer has lanes, each with at most one command under way, and numbers its commands. Redis keeps one
 * receipt per lane: the last number and its result. The same number again gets that result, and a lower one
 * is a straggler from a dead connection that nobody waits for. So receipts take memory in proportion to the
 * commands under way at once, however many are sent.
 */

/** How long after a write its resend is still recognised. */
export const RECEIPT_MS = 3_600_000
const MAX_LANES = 65_536

/**
 * `once(key, ticket, work)` returns what `work()` returned the first time, and second whether a receipt was
 * added to the hash `key`. A refusal leaves no receipt. Needs `LUA_REFUSE`.
 */
export const LUA_ONCE = `
local function once(key, ticket, work)
  local lane, number = string.match(ticket, '^(.*) (%d+)$')
  number = tonumber(number)
  local receipt = redis.call('HGET', key, lane)
  if receipt then
    local last, _, result = cmsgpack.unpack(receipt)
    if last == number then return result end
    if last > number then return refuse('BUSY', 'A later write overtook this one, which was not applied') end
  end
  local result = work()
  if type(result) == 'table' and result.err then return result end
  redis.call('HSET', key, lane, cmsgpack.pack(number, tonumber(redis.call('TIME')[1]), result or false))
  return result, not receipt
end
`

/** A script for `Backend.evalOnce`. `body` sees only its own KEYS and ARGV, and may use `refuse`. */
export function defineOnceScript(body: string): Script {
  return defineScript(`${LUA_REFUSE}${LUA_ONCE}
local receipts, ticket = table.remove(KEYS), table.remove(ARGV)
local result = once(receipts, ticket, function()
${body}
end)
redis.call('PEXPIRE', receipts, ${RECEIPT_MS})
return result`)
}

export class Tickets {
  /** Not from the injected randomness: two writers with one seed must still differ. */
  readonly writer: string = uniqueId()
  private readonly free: number[] = []
  private lanes = 0
  private issued = 0

  /** `send` passes the ticket to `once`. It may send it several times, one after the other. */
  async use<T>(send: (ticket: string) => Promise<T>): Promise<T> {
    if (this.free.length === 0 && this.lanes >= MAX_LANES) {
      throw new HeatsinkError(
        'BUSY',
        `${MAX_LANES} writes are waiting for Redis; await some before making more`,
      )
    }
    const lane = this.free.pop() ?? this.lanes++
    try {
      return await send(`r:${this.writer}:${lane} ${++this.issued}`)
    } finally {
      this.free.push(lane)
    }
  }
}

/** 96 random bits, as 16 characters of base64url. */
export function uniqueId(): string {
  return randomBytes(12).toString('base64url')
}
