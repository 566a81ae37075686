import type { Outcome } from '../shared/batcher.ts'
import { inexact } from '../shared/checks.ts'

export interface Change {
  /** `raise` keeps the higher score. `drop` removes the member only if its score is still `value`. */
  op: 'set' | 'raise' | 'add' | 'remove' | 'drop'
  member: string
  value: number
  /** The score afterwards, or the one that was removed. Unset until Redis has answered. */
  outcome?: number | null | Error
}

/** Changes in one script. */
export const MAX_CHANGES = 256
/** Sums of such amounts stay exact. */
const MAX_MERGED_AMOUNT = 2 ** 32
const INEXACT = '!'

/** `change(op, old, value)` gives the new score, or false for none, and the reply. Scores stay text. */
export const LUA_CHANGE = `
local function change(op, old, value)
  if op == 'remove' then return false, old or '' end
  if op == 'drop' then return tonumber(old) ~= tonumber(value) and old, '' end
  if old and op == 'raise' and tonumber(old) >= tonumber(value) then return old, old end
  if old and op == 'add' then
    local sum = tonumber(old) + tonumber(value)
    if math.abs(sum) > ${Number.MAX_SAFE_INTEGER} then return old, '${INEXACT}' end
    value = string.format('%.17g', sum)
  end
  return value, value
end
`

export function argumentsOf(changes: readonly Change[]): string[] {
  return changes.flatMap(({ op, member, value }) => [op, member, String(value)])
}

export function recordReplies(changes: readonly Change[], replies: unknown): void {
  for (const [at, change] of changes.entries()) {
    const reply = String((replies as Buffer[])[at])
    change.outcome = reply === INEXACT ? inexact('The score after the increment') : parseScore(reply)
  }
}

/** A key that was a plain sorted set may hold infinite scores. */
export function parseScore(raw: unknown): number | null {
  return raw === null || raw === '' ? null : Number(String(raw).replace('inf', 'Infinity'))
}

/** Gives the changes to `send` a script's worth at a time. After a failure, the rest fail with it. */
export async function inScripts(
  changes: readonly Change[],
  send: (some: Change[]) => Promise<void>,
  isRetried: (error: unknown) => boolean,
): Promise<void> {
  try {
    for (let at = 0; at < changes.length; at += MAX_CHANGES) await send(changes.slice(at, at + MAX_CHANGES))
  } catch (error) {
    // Otherwise it is unknown whether they ran, so they must not be sent again.
    if (isRetried(error)) throw error
    fail(changes, error)
  }
}

export function fail(changes: readonly Change[], error: unknown): void {
  for (const change of changes) if (change.outcome === undefined) change.outcome = error as Error
}

/**
 * Makes one change of each run of whole increments to a member. Once the merged changes have their outcomes,
 * `outcomes` gives each call the score that it would have seen alone.
 */
export function merge(calls: readonly Change[]): { merged: Change[]; outcomes(): Outcome<number | null>[] } {
  const merged: Change[] = []
  const runs = new Map<string, Change>()
  const places = calls.map((call) => {
    const { op, member, value } = call
    const mergeable = op === 'add' && Number.isInteger(value) && Math.abs(value) <= MAX_MERGED_AMOUNT
    let change = mergeable ? runs.get(member) : undefined
    if (change) change.value += value
    else {
      change = call
      merged.push(call)
      if (mergeable) runs.set(member, call)
      else runs.delete(member)
    }
    return { change, soFar: change.value }
  })
  const outcomes = () =>
    places.map(({ change: { outcome = null, value }, soFar }) =>
      typeof outcome === 'number' ? outcome - (value - soFar) : outcome,
    )
  return { merged, outcomes }
}
