import type { VNode } from 'preact'
import type { Campaign, KeyReadiness, Readiness, Verdict } from '../../../server/campaigns/schemas.ts'
import { read, write } from '../../data/api.ts'
import { rate, sentence } from '../../data/format.ts'
import { type Live, refresh, useLive } from '../../data/live.ts'
import { confirm } from '../../ui/dialog.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, Facts, ForOperators, Loaded, Page } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, Code, KeyLink, Muted, Relative, visible, When } from '../../ui/text.tsx'
import { CampaignState, Plan } from './plan.tsx'

const VERDICTS = { ready: 'good', 'not-ready': 'critical', unknown: 'neutral' } as const
const KEY_STATES = {
  missing: ['critical', 'Missing'],
  expires: ['critical', 'Expires too soon'],
  unknown: ['neutral', 'Unknown'],
  ok: ['good', 'Ready'],
} as const

function VerdictBadge({ state }: { state: Verdict }): VNode {
  return <Badge tone={VERDICTS[state]}>{sentence(state)}</Badge>
}

function cancel({ id, name }: Campaign): void {
  const consequence =
    'Its pins, caching, copies, limits and alerts end at once, and its keys go back to the policy. It cannot be resumed.'
  confirm(`Call off ${visible(name)}?`, consequence, 'Call it off', () => write.cancelCampaign(id))
}

export function CampaignPage({ id }: { id: string }): VNode {
  const campaign = useLive(read.campaign(id))
  const { data } = campaign
  const isAhead = data && data.state !== 'ended' && data.state !== 'cancelled'
  // Each check asks Redis about every key.
  const readiness = useLive(isAhead ? read.readiness(id) : undefined, 15_000)
  return (
    <Page
      title={data?.name ?? 'Campaign'}
      back={['Campaigns', '/campaigns']}
      about={data && <CampaignState state={data.state} />}
      actions={
        isAhead && (
          <ForOperators>
            <Button onClick={() => cancel(data)}>Call off…</Button>
          </ForOperators>
        )
      }
    >
      <Loaded live={campaign}>
        {(shown) => (
          <div class="columns">
            <div class="stack">
              {isAhead && <ReadinessCard live={readiness} />}
              <Keys campaign={shown} states={readiness.data?.keys} />
            </div>
            <div class="stack">
              <Details {...shown} />
              {(shown.state === 'scheduled' || shown.state === 'warming') && <Drill id={shown.id} />}
              <Card title="Plan">
                <div class="padded">
                  <Plan plan={shown.plan} />
                </div>
              </Card>
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  )
}

function ReadinessCard({ live }: { live: Live<Readiness> }): VNode {
  return (
    <Card
      title="Readiness"
      note={
        live.data && (
          <>
            <VerdictBadge state={live.data.state} /> checked <Relative at={live.data.checkedAt} />
          </>
        )
      }
      actions={
        <Button class="small" onClick={refresh}>
          Check again
        </Button>
      }
    >
      <Loaded live={live}>
        {({ checks }) => (
          <ul class="items">
            {checks.map(({ name, state, detail }) => (
              <li key={name} class="spread">
                <div>
                  <strong>{sentence(name)}</strong>
                  <p class="muted">{visible(detail)}</p>
                </div>
                <VerdictBadge state={state} />
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  )
}

function Keys({ campaign, states }: { campaign: Campaign; states?: KeyReadiness[] }): VNode {
  const rank = ({ state }: KeyReadiness): number => Object.keys(KEY_STATES).indexOf(state)
  const unchecked = campaign.keys.map(
    (key): KeyReadiness => ({ key, state: 'unknown', expiresAt: null, exact: false }),
  )
  return (
    <Card title="Keys">
      <Table
        label="Keys"
        rows={states?.toSorted((a, b) => rank(a) - rank(b)) ?? unchecked}
        id={({ key }) => key}
        pageSize={15}
        columns={[
          {
            title: 'Key',
            kind: 'fill',
            cell: ({ key, exact }) => (
              <>
                <KeyLink deployment={campaign.deployment} name={key} /> {exact && <Muted>exact</Muted>}
              </>
            ),
          },
          Boolean(states) && {
            title: 'Expires',
            cell: ({ state, expiresAt }) =>
              state === 'ok' && !expiresAt ? <Muted>never</Muted> : <When at={expiresAt} />,
          },
          Boolean(states) && {
            title: 'State',
            cell: ({ state }) => <Badge tone={KEY_STATES[state][0]}>{KEY_STATES[state][1]}</Badge>,
          },
        ]}
      />
    </Card>
  )
}

function Drill({ id }: { id: string }): VNode {
  return (
    <Card title="Rehearse it">
      <div class="padded stack tight">
        <p>With HEATSINK_TOKEN set, this shows the plan for a drill on its keys. Add --yes to run it.</p>
        <Code text={`heatsink drill redis://your-redis:6379 --campaign ${id} --server ${location.origin}`} />
      </div>
    </Card>
  )
}

function Details({
  deployment,
  startsAt,
  endsAt,
  peakPerSec,
  createdAt,
  createdBy,
  cancelledAt,
  cancelledBy,
}: Campaign): VNode {
  const both = (at: number): VNode => (
    <>
      <When at={at} />{' '}
      <Muted>
        (<Relative at={at} />)
      </Muted>
    </>
  )
  return (
    <Card title="Sale">
      <div class="padded">
        <Facts
          of={{
            Deployment: visible(deployment),
            Starts: both(startsAt),
            Ends: both(endsAt),
            'Expected peak': rate(peakPerSec),
            Created: (
              <>
                <When at={createdAt} /> by {visible(createdBy)}
              </>
            ),
            'Called off': cancelledBy && (
              <>
                <When at={cancelledAt} /> by {visible(cancelledBy)}
              </>
            ),
          }}
        />
      </div>
    </Card>
  )
}
