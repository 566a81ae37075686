import type { RuleInput } from '../policy/input.ts'
import type { Policy } from '../policy/policy.ts'

/**
 * The agent's own policy as the server may see it: without fallback values, and without the rules that spell
 * more of a name than the rule that hides it.
 */
export function shareable(own: Policy, inForce: Policy): Record<string, unknown> {
  const input = own.input as { rules?: readonly RuleInput[] }
  const rules = (input.rules ?? []).flatMap((rule) => {
    if (spellsHidden(rule.match, inForce)) return []
    return [typeof rule.fallback === 'string' ? { ...rule, fallback: '(not sent)' } : rule]
  })
  return { ...input, rules }
}

export function spellsHidden(glob: string, policy: Policy): boolean {
  return (policy.hiddenBy(glob.replace(/\\(.)/gs, '$1')) ?? glob) !== glob
}
