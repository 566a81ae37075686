import type { VNode } from 'preact'
import type { Campaign } from '../../../server/campaigns/schemas.ts'
import { read } from '../../data/api.ts'
import { useDeployments } from '../../data/deployments.ts'
import { count } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { showDialog } from '../../ui/dialog.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, Empty, ForOperators, Loaded, Page } from '../../ui/layout.tsx'
import { useDeploymentColumn } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { visible, When } from '../../ui/text.tsx'
import { NewCampaignDialog } from './new.tsx'
import { CampaignState } from './plan.tsx'

export function CampaignsPage(): VNode {
  const campaigns = useLive(read.campaigns({ limit: 200 }))
  const deployment = useDeploymentColumn<Campaign>()
  const canPlan = useDeployments().length > 0
  const add = (
    <Button class="primary" onClick={() => showDialog(<NewCampaignDialog />)}>
      New campaign…
    </Button>
  )
  const empty = (
    <Empty title="No campaign yet">
      <p>
        Give the keys, the peak and the hours of a sale. Heatsink warms the keys beforehand, sets copies,
        limits and alerts, and undoes it all afterwards.{' '}
        {!canPlan && <a href="/deployments">It needs a deployment first.</a>}
      </p>
    </Empty>
  )
  return (
    <Page
      title="Campaigns"
      about="Prepare for a peak that you know is coming."
      actions={canPlan && <ForOperators>{add}</ForOperators>}
    >
      <Card title="All campaigns">
        <Loaded live={campaigns}>
          {(rows) => (
            <Table
              label="Campaigns"
              rows={rows}
              id={({ id }) => id}
              empty={empty}
              columns={[
                {
                  title: 'Name',
                  kind: 'fill',
                  cell: ({ id, name }) => <a href={`/campaigns/${id}`}>{visible(name)}</a>,
                },
                { title: 'State', cell: ({ state }) => <CampaignState state={state} /> },
                deployment,
                { title: 'Keys', figure: ({ keys }) => keys.length, format: count, minor: true },
                { title: 'Peak/s', figure: ({ peakPerSec }) => peakPerSec, format: count, minor: true },
                {
                  title: 'Starts',
                  sortBy: ({ startsAt }) => startsAt,
                  cell: ({ startsAt }) => <When at={startsAt} />,
                },
                { title: 'Ends', minor: true, cell: ({ endsAt }) => <When at={endsAt} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  )
}
