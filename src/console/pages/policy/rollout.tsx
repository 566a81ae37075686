import type { VNode } from 'preact'
import { read } from '../../data/api.ts'
import { count, plural } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { Meter } from '../../ui/figures.tsx'
import { Card, Loaded } from '../../ui/layout.tsx'
import { Muted, visible } from '../../ui/text.tsx'

const MAX_LISTED = 10

export function RolloutCard(): VNode {
  const rollout = useLive(read.rollout(), 1000)
  return (
    <Card title="Roll-out" actions={<a href="/agents">Agents</a>}>
      <Loaded live={rollout}>
        {({ version, agents, applied, behind }) => (
          <ul class="items">
            {agents === 0 ? (
              <li class="muted">No agent is connected. Each gets the policy when it connects.</li>
            ) : (
              <li class="spread">
                <span>
                  {count(applied)} of {plural(agents, 'agent')} on version {version}
                </span>
                <Meter share={applied / agents} tone={applied === agents ? 'good' : 'warning'} />
              </li>
            )}
            {behind.slice(0, MAX_LISTED).map(({ id, service, host, appliedVersion, refusal }) => (
              <li key={id}>
                {visible(service)} on {visible(host)}{' '}
                <Muted>has {appliedVersion === null ? 'none' : `version ${appliedVersion}`}</Muted>
                {refusal && <p class="toned critical">Refused: {visible(refusal)}</p>}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  )
}
