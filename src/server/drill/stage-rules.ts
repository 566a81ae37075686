import { globFor } from '../../policy/glob.ts'
import type { RuleInput } from '../../policy/input.ts'
import { parseKey } from '../../redis/key.ts'
import type { Stage } from './protocol.ts'

/** What a drill is of. */
export interface Subject {
  keys: string[]
  /** Under `exact` in some application, whose own policy the drill's clients do not have. */
  exactKeys: string[]
  maxStale: string | null
  copies: number
}

const STAGE_LIMIT = 10

/**
 * Each stage switches the other remedies off, so that only its own can fire. The limit is always the process's
 * own: a fleet limit that the keys already have would let the storm use up the tokens of real traffic.
 */
export function rulesFor(stage: Stage, { keys, exactKeys, maxStale, copies }: Subject): RuleInput[] {
  const perSecond = stage === 'limits' ? STAGE_LIMIT : 1e9
  const limit = { perSecond, burst: perSecond, scope: 'process', over: 'reject' } as const
  return keys.map((key) => {
    const rule = {
      match: globFor(parseKey(key)),
      limit,
      local: stage === 'caching',
      degraded: stage === 'degrading',
    }
    if (exactKeys.includes(key)) return { ...rule, exact: true }
    return maxStale === null
      ? rule
      : { ...rule, maxStale, copies: stage === 'copies' ? Math.max(copies, 2) : 1 }
  })
}
