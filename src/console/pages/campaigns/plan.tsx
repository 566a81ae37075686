import type { VNode } from 'preact'
import type { Campaign, CampaignPlan } from '../../../server/campaigns/schemas.ts'
import { count, plural, rate, sentence } from '../../data/format.ts'
import { Facts, Notice } from '../../ui/layout.tsx'
import { Badge, visible, When } from '../../ui/text.tsx'

const TONES = {
  scheduled: 'info',
  warming: 'warning',
  live: 'good',
  ended: 'neutral',
  cancelled: 'neutral',
} as const

export function CampaignState({ state }: Pick<Campaign, 'state'>): VNode {
  return <Badge tone={TONES[state]}>{sentence(state)}</Badge>
}

export function Plan({ plan }: { plan: CampaignPlan }): VNode {
  const { keys, rule, copies, limitPerSec, alertOverPerSec, warmAt, exactKeys, reasons, warnings } = plan
  return (
    <div class="stack">
      <Facts
        of={{
          Keys:
            count(keys.length) +
            (exactKeys.length > 0 ? `, of which ${count(exactKeys.length)} under exact` : ''),
          'Pinned and warmed from': <When at={warmAt} />,
          'Oldest answer': rule.maxStale ?? 'Never stale',
          'Each key is served from': plural(copies, 'place'),
          'Limit on each key': rate(limitPerSec),
          'Alert over': rate(alertOverPerSec),
        }}
      />
      <ul class="muted">
        {reasons.map((reason) => (
          <li key={reason}>{visible(reason)}</li>
        ))}
      </ul>
      {warnings.length > 0 && <Notice tone="warning">{warnings.map(visible).join('\n')}</Notice>}
    </div>
  )
}
