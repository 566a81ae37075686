import { printCount, printSize } from '../../base/print.ts'
import { placesFor } from '../../engine/copies/demand.ts'
import { globFor } from '../../policy/glob.ts'
import type { RuleInput } from '../../policy/input.ts'
import type { Rule, Settings } from '../../policy/schema.ts'
import { type Key, printKey } from '../../redis/key.ts'
import { millisecondsOf } from '../http/fields.ts'
import { isBypassed, ruleIn, type Stack } from '../policy/stacks.ts'
import type { CampaignPlan, CampaignRequest } from './schemas.ts'

/** The limit is a ceiling for a peak that was underestimated, and must not refuse the one that was expected. */
const HEADROOM = 1.5
const MAX_COPIES = 1000
const NAMES_SHOWN = 3

/** What the server knows of the deployment when it plans. */
export interface Situation {
  /** The layers that the agents have without the campaign. */
  stacks: Stack[]
  perCopy: Settings['perCopy']
  /** Undefined while unknown. */
  primaries: number | undefined
  /** Of the largest of the keys that agents have seen. */
  valueBytes: number
}

export function rulesOf(keys: Key[], rule: Omit<RuleInput, 'match'>): RuleInput[] {
  return keys.map((key) => ({ ...rule, match: globFor(key) }))
}

/** Such as "a, b, c and 4 more". */
export function someOf(printed: string[]): string {
  const more = printed.length - NAMES_SHOWN
  return printed.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '')
}

/** The keys whose rule passes the test for some agent, in their printed form. */
export function keysWhere(keys: Key[], stacks: Stack[], test: (rule: Rule) => boolean): string[] {
  const passes = (key: Key): boolean =>
    stacks.some(({ layers }) => {
      const rule = ruleIn(layers, key)
      return rule !== undefined && test(rule)
    })
  return keys.filter(passes).map(printKey)
}

/** Why the campaign's rules would do nothing for some agents. */
export function obstaclesTo(keys: Key[], stacks: Stack[]): string[] {
  const observed = keysWhere(keys, stacks, (rule) => rule.observe)
  return [
    observed.length > 0 &&
      `A rule with observe: true covers ${someOf(observed)}, so nothing is served or refused.`,
    stacks.some(({ layers }) => isBypassed(layers)) &&
      'Some agents have bypass: true, so they protect nothing.',
  ].filter((obstacle) => obstacle !== false)
}

export function planFor(request: CampaignRequest, keys: Key[], situation: Situation): CampaignPlan {
  const { peakPerSec, maxStale, overLimit } = request
  const { copies, reason, shortfall } = copiesFor(request, situation)
  const limitPerSec = Math.ceil(peakPerSec * HEADROOM)
  const exactKeys = keysWhere(keys, situation.stacks, (rule) => rule.exact)
  const [rule] = rulesOf(keys.slice(0, 1), {
    pin: true,
    ...(maxStale !== null && { maxStale }),
    ...(copies > 1 && { copies }),
    limit: { perSecond: limitPerSec, scope: 'fleet', ...(overLimit && { over: overLimit }) },
  })
  const peak = `${printCount(peakPerSec)} a second`
  return {
    keys: keys.map(printKey),
    rule: rule as RuleInput,
    copies,
    limitPerSec,
    alertOverPerSec: peakPerSec,
    warmAt: request.startsAt - millisecondsOf(request.warmBefore),
    exactKeys,
    reasons: [
      maxStale === null
        ? 'No staleness was allowed, so the campaign caches and warms nothing. Reads that wait together are shared.'
        : `Each agent keeps the keys in memory from ${request.warmBefore} before the start, never older than ${maxStale}.`,
      reason,
      `The limit is ${HEADROOM} times the peak of ${peak}, on each key across the fleet. Reads that memory answers are free.`,
      `An alert fires when a key stays over the peak of ${peak}.`,
    ],
    warnings: [
      ...(shortfall ? [shortfall] : []),
      ...warningsFor(request, keys, limitPerSec, situation.stacks),
    ],
  }
}

/** By the formula of `copies: auto`, for a peak of which memory absorbs nothing. */
function copiesFor(
  { peakPerSec, maxStale }: CampaignRequest,
  { perCopy, primaries, valueBytes }: Situation,
): { copies: number; reason: string; shortfall?: string } {
  const safe = Math.min(perCopy.readsPerSecond, perCopy.bytesPerSecond / valueBytes)
  const serves = `One place safely serves ${printCount(safe)} reads a second${safe < perCopy.readsPerSecond ? ` of ${printSize(valueBytes)}` : ''}`
  if (peakPerSec <= safe) return { copies: 1, reason: `${serves}, so no copies are needed.` }
  if (maxStale === null) {
    const shortfall = `${serves}, and without staleness the whole peak goes to one.`
    return { copies: 1, reason: 'A copy can be behind its original, so there are none.', shortfall }
  }
  const wanted = placesFor(peakPerSec / safe)
  const copies = Math.min(wanted, primaries ?? wanted, MAX_COPIES)
  const reason = `${serves}, so without memory the peak needs ${wanted} places, one of them spare.`
  if (copies === wanted) return { copies, reason }
  const room = copies === 1 ? 'one primary, so there are no copies' : `room for ${copies}`
  return {
    copies,
    reason,
    shortfall: `The peak needs ${wanted} places, but this Redis has ${room}. Memory must take the rest.`,
  }
}

function warningsFor(
  { maxStale }: CampaignRequest,
  keys: Key[],
  limitPerSec: number,
  stacks: Stack[],
): string[] {
  const staleMs = maxStale === null ? 0 : millisecondsOf(maxStale)
  const about = (test: (rule: Rule) => boolean, warning: string): string[] => {
    const found = keysWhere(keys, stacks, test)
    return found.length === 0 ? [] : [`${warning}: ${someOf(found)}.`]
  }
  const hidden = keys.some((key) =>
    stacks.some(({ layers }) => layers.some(({ policy }) => policy.hiddenBy(key))),
  )
  return [
    ...about(
      (rule) => rule.exact,
      'Under exact, so never cached or copied, and Redis takes their whole peak',
    ),
    ...about((rule) => rule.split, 'Split into buckets, so never cached or copied'),
    ...about(
      (rule) => rule.livesOn !== undefined,
      'On a dedicated Redis, which this campaign does not reach',
    ),
    ...about(
      (rule) => (rule.maxStale ?? staleMs) < staleMs,
      'Answers may be older than their rule allows now',
    ),
    ...about(
      (rule) => (rule.limit?.perSecond ?? limitPerSec) < limitPerSec,
      'The limit that they have now is raised',
    ),
    ...obstaclesTo(keys, stacks),
    ...(hidden
      ? ['A rule hides some of these names. The campaign shows them, and its alert cannot follow them.']
      : []),
    ...(stacks.every(({ agents }) => agents === 0)
      ? [
          "No agent is connected, so the applications' own rules, such as exact, are not known yet. They will still hold.",
        ]
      : []),
  ]
}
