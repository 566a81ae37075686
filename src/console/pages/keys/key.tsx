import type { VNode } from 'preact'
import type { FleetKey } from '../../../server/fleet/schemas.ts'
import type { KeyPoint } from '../../../server/history/schemas.ts'
import type { KeyDetail } from '../../../server/watch/schemas.ts'
import { read } from '../../data/api.ts'
import { bandwidth, count, latency, percent, plural, rate, size } from '../../data/format.ts'
import { withQuery } from '../../data/http.ts'
import { useLive } from '../../data/live.ts'
import { Chart, type Series } from '../../ui/chart.tsx'
import { Meter, Stat } from '../../ui/figures.tsx'
import { Card, Empty, Facts, ForOperators, Loaded, Notice, Page } from '../../ui/layout.tsx'
import { RangeTabs, useRange, useRangeStart } from '../../ui/range.tsx'
import { Table } from '../../ui/table.tsx'
import { Name, Relative, visible } from '../../ui/text.tsx'
import { FiringAlerts } from '../alerts/firing.tsx'
import { Avoid, Steps } from '../doctor/finding.tsx'
import { ActionButton } from './act.tsx'
import { ActiveActions } from './actions.tsx'
import { Explain } from './explain.tsx'
import { absorbedTone, KeyState, Refusals } from './table.tsx'

const ACTIONS = ['cache', 'copy', 'limit', 'degrade'] as const

const SERIES: Series<KeyPoint>[] = [
  { label: 'Demand', colour: 'demand', pick: (point) => point.accessesPerSec },
  { label: 'Reaching Redis', colour: 'redis', pick: (point) => point.redisPerSec },
  { label: 'Writes', colour: 'other', pick: (point) => point.writesPerSec },
]

const REASONS: Record<NonNullable<FleetKey['reason']>, string> = {
  rate: 'for its rate',
  share: 'for its share of its node',
  bandwidth: 'for its bandwidth',
  pinned: 'because a rule pins it',
  warm: 'because it was warmed',
  fleet: 'for its rate over the whole fleet',
}

const CACHE: Record<FleetKey['cache'], string> = {
  off: 'Not cached',
  observing: 'Only observed: its rule counts what it would serve',
  filling: 'Being filled',
  cached: 'Served from memory',
  transaction: 'Not while its client is in a transaction',
  rewritten: 'Paused: it is rewritten too often for memory to help',
  full: 'Not cached: it does not fit in cache.maxBytes',
  refused: 'Not cached: Redis refused the commands that fill it',
  'member-ttl': 'Not cached: its fields expire by themselves',
}

export function KeyPage({ deployment, name }: { deployment: string; name: string }): VNode {
  const range = useRange()
  const source = read.key({ deployment, key: name, from: useRangeStart(range) })
  const detail = useLive(source, range.isLive ? 1000 : 3000, name)
  const live = detail.data?.live ?? null
  const advised = detail.data?.remedy.steps.find((step) => step.action)?.action
  const buttons = ACTIONS.map((kind) => (
    <ActionButton
      key={kind}
      kind={kind}
      target={{ deployment, key: name, live }}
      primary={kind === advised}
    />
  ))
  return (
    <Page
      title={name}
      heading={<Name text={name} whole />}
      back={['Hot keys', withQuery('/keys', { deployment })]}
      about={live && <KeyState of={live} />}
      actions={detail.data && <ForOperators>{buttons}</ForOperators>}
    >
      <Loaded live={detail}>
        {(data) => (
          <>
            <FiringAlerts deployment={deployment} name={name} />
            <Refusals of={live} />
            {live ? <Headline live={live} usual={data.usualPerSec} /> : <Unlisted {...data} />}
            <ActiveActions deployment={deployment} name={live?.hidden ? undefined : name} />
            <Card title="History" actions={<RangeTabs />}>
              <Chart
                label="Accesses over time"
                points={data.history}
                series={SERIES}
                from={data.at - range.ms}
                to={data.at}
              />
            </Card>
            <div class="columns">
              <div class="stack">
                <Remedy {...data} />
                {!live?.hidden && <Explain deployment={deployment} name={name} />}
              </div>
              <div class="stack">
                <Callers live={live} />
                {(live || data.size) && <Details {...data} />}
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Unlisted({ seen }: KeyDetail): VNode {
  return (
    <Notice tone="neutral">
      No agent lists this key now, so its live figures are unknown.
      {seen && ` Doctor last saw it take ${percent(seen.share)} of the traffic of ${seen.node}.`}
    </Notice>
  )
}

function Headline({ live, usual }: { live: FleetKey; usual: number | null }): VNode {
  const kept = live.refusedPerSec + live.degradedReadsPerSec
  return (
    <dl class="stats">
      <Stat
        label="Reads"
        value={rate(live.readsPerSec)}
        note={usual === null ? 'no usual rate is known' : `usually ${rate(usual)} in all`}
      />
      <Stat label="Writes" value={rate(live.writesPerSec)} />
      <Stat
        label="Reaching Redis"
        value={rate(live.redisPerSec)}
        note={
          kept >= 0.5 && `${rate(live.refusedPerSec)} refused, ${rate(live.degradedReadsPerSec)} degraded`
        }
      />
      <Stat
        label="Absorbed"
        value={percent(live.absorbed)}
        tone={absorbedTone(live)}
        note={`${rate(live.cachedReadsPerSec)} cached, ${rate(live.sharedReadsPerSec)} shared`}
      />
      <Stat label="Share of its node" value={percent(live.nodeShare)} note={<Name text={live.node} />} />
      <Stat
        label="Bandwidth"
        value={bandwidth(live.bytesPerSec)}
        note={live.valueBytes !== null && `${size(live.valueBytes)} at a time`}
      />
    </dl>
  )
}

function Remedy({ remedy, findings }: KeyDetail): VNode {
  return (
    <Card title="Remedy">
      <div class="padded stack tight">
        <p>{visible(remedy.summary)}</p>
        <Steps steps={remedy.steps} />
        {remedy.avoid && <Avoid text={remedy.avoid} />}
        {findings.map(({ kind, severity, summary }) => (
          <Notice key={kind} tone={severity}>
            <a href="/doctor">Doctor</a>: {visible(summary)}
          </Notice>
        ))}
      </div>
    </Card>
  )
}

function Callers({ live }: { live: FleetKey | null }): VNode {
  return (
    <Card title="Callers" note={live && plural(live.agents, 'agent')}>
      <Table
        label="Services"
        rows={live?.callers ?? []}
        id={({ service }) => service}
        empty={<Empty title="Unknown">Agents name the callers while the key is hot.</Empty>}
        columns={[
          { title: 'Service', kind: 'fill', cell: ({ service }) => <Name text={service} /> },
          { title: 'Reads/s', figure: (caller) => caller.readsPerSec, format: count },
          { title: 'Writes/s', figure: (caller) => caller.writesPerSec, format: count },
        ]}
      />
      <Table
        label="HTTP routes"
        rows={live?.routes ?? []}
        id={({ route }) => route}
        columns={[
          { title: 'HTTP route', kind: 'fill', cell: ({ route }) => <Name text={route} /> },
          { title: 'Share', kind: 'number', cell: ({ share }) => <Meter share={share} /> },
        ]}
      />
    </Card>
  )
}

function Details({ live, size: stored }: KeyDetail): VNode {
  const known = live ?? stored
  const elements = stored?.elements ?? live?.elements
  const copies = live?.copies
  return (
    <Card title="Details">
      <div class="padded">
        <Facts
          of={{
            'Turned hot': live?.hotSince && (
              <>
                <Relative at={live.hotSince} /> {live.reason && REASONS[live.reason]}
              </>
            ),
            Template: known && <Name text={known.template} whole />,
            Node: known && <Name text={known.node} whole />,
            Cache: live && CACHE[live.cache],
            Copies: copies && `${copies.places} of ${copies.wanted} wanted, on ${copies.nodes.join(', ')}`,
            Latency: live && latency(live.latencyMs),
            Stored: stored && `${stored.type}, ${stored.estimated ? 'about ' : ''}${size(stored.bytes)}`,
            Elements: typeof elements === 'number' && count(elements),
            Expires: stored && (stored.expiresAt ? <Relative at={stored.expiresAt} /> : 'Never'),
          }}
        />
      </div>
    </Card>
  )
}
