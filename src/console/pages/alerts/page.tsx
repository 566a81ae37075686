import type { VNode } from 'preact'
import { read } from '../../data/api.ts'
import { useLive } from '../../data/live.ts'
import { Card, Empty, Loaded, Notice, Page } from '../../ui/layout.tsx'
import { Pager, Tabbed, usePage } from '../../ui/lists.tsx'
import { visible } from '../../ui/text.tsx'
import { Channels } from './channels.tsx'
import { Conditions } from './conditions.tsx'
import { worstFirst } from './severity.tsx'
import { Silences } from './silences.tsx'
import { AlertTable } from './table.tsx'

/** An alert that reaches nobody is the failure that is easiest to miss. */
function Reach(): VNode | null {
  const { data: channels } = useLive(read.channels())
  const failing = channels?.filter(({ error }) => error) ?? []
  if (!channels || (channels.length > 0 && failing.length === 0)) return null
  return (
    <Notice tone="warning">
      {channels.length === 0
        ? 'There is no channel, so nobody is told of an alert.'
        : `Delivery is failing to ${failing.map(({ name }) => visible(name)).join(', ')}.`}{' '}
      <a href="/alerts/channels">See the channels</a>
    </Notice>
  )
}

function Current(): VNode {
  const firing = useLive(read.alerts({ state: 'firing', limit: 1000 }), 2000)
  const ended = useLive(read.alerts({ state: 'resolved', ...usePage() }))
  const quiet = (
    <Empty title="No alert is firing">
      <p>
        One fires when a <a href="/alerts/conditions">condition</a> has held for a while. Protection never
        waits for that.
      </p>
    </Empty>
  )
  return (
    <>
      <Reach />
      <Card title="Firing">
        <Loaded live={firing}>{(alerts) => <AlertTable alerts={worstFirst(alerts)} empty={quiet} />}</Loaded>
      </Card>
      <Card title="Ended">
        <Loaded live={ended}>
          {(alerts) => (
            <>
              <AlertTable alerts={alerts} empty={<Empty title="None has ended" />} />
              <Pager ids={alerts.map(({ id }) => id)} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  )
}

export function AlertsPage({ tab }: { tab?: string }): VNode {
  return (
    <Page title="Alerts">
      <Tabbed
        path="/alerts"
        tab={tab}
        tabs={{
          alerts: <Current />,
          conditions: <Conditions />,
          silences: <Silences />,
          channels: <Channels />,
        }}
      />
    </Page>
  )
}
