import type * as z from 'zod'
import type { RuleInput } from '../../policy/input.ts'
import { ApiError } from '../http/errors.ts'
import { whoseKey } from './explain.ts'
import type { ActionKind, ExplainedGroup, newAction } from './schemas.ts'

export type ActionRequest = z.output<typeof newAction>

/** The field without which the action does nothing. */
const ESSENTIAL: Record<ActionKind, string> = {
  cache: 'maxStale',
  copy: 'copies',
  limit: 'limit.perSecond',
  degrade: 'degraded',
}

/** The fields that an action writes, and no others, so that the rest of the key's rule stays as it is. */
export function remedyOf(request: ActionRequest): { fields: Omit<RuleInput, 'match'>; summary: string } {
  switch (request.kind) {
    case 'cache': {
      const { maxStale } = request
      return { fields: { maxStale, local: true, pin: true }, summary: `cache for up to ${maxStale}` }
    }
    case 'copy': {
      const { maxStale, copies } = request
      const places = copies === 'auto' ? 'as many places as it needs' : `${copies} places`
      return {
        fields: { maxStale, copies, pin: true },
        summary: `copy to ${places}, up to ${maxStale} behind`,
      }
    }
    case 'limit': {
      const { perSecond, scope, over } = request
      const where = scope === 'fleet' ? 'across the fleet' : 'in each process'
      return {
        fields: { limit: { perSecond, scope, ...(over && { over }) } },
        summary: `limit to ${perSecond.toLocaleString('en')} a second ${where}`,
      }
    }
    case 'degrade': {
      const { fallback, staleIfError } = request
      return {
        fields: {
          degraded: true,
          ...(fallback !== undefined && { fallback }),
          ...(staleIfError && { staleIfError }),
        },
        summary: 'keep reads from Redis',
      }
    }
  }
}

/** Why a field of the top layer will do nothing for these agents, if it will not. */
export function obstacleTo(field: string, { fields, rule, bypassed }: ExplainedGroup): string | undefined {
  if (bypassed) return 'Heatsink is bypassed'
  const why = fields.findLast((each) => each.field === field)?.why
  return why ?? (rule?.observe ? 'its rule has observe: true, so nothing is served or refused' : undefined)
}

/** `groups` explain the key with the action on top. Throws if it would do nothing anywhere. */
export function warningsFor(kind: ActionKind, groups: ExplainedGroup[]): string[] {
  const obstacles = groups.map((group) => obstacleTo(ESSENTIAL[kind], group))
  if (obstacles.every(Boolean))
    throw new ApiError(
      'CONFLICT',
      `This would have no effect on the key: ${[...new Set(obstacles)].join('; ')}.`,
    )
  const warnings = groups.flatMap((group, index) => {
    if (obstacles[index]) return `${whoseKey(group)}, it has no effect: ${obstacles[index]}.`
    if (kind !== 'degrade' || group.rule?.fallback !== undefined) return []
    const unless = group.rule?.staleIfError ? 'a last known value or a fallback' : 'a fallback'
    return `${whoseKey(group)}, reads fail with DEGRADED unless the application has ${unless} of its own.`
  })
  return [...new Set(warnings)]
}
