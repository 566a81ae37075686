import type { VNode } from 'preact'
import type { Rates } from '../../../engine/report-types.ts'
import type { FleetKey, FleetRates } from '../../../server/fleet/schemas.ts'
import { count, type Figure, percent, rate, size } from '../../data/format.ts'
import { Meter, Sparkline } from '../../ui/figures.tsx'
import { Empty, Notice } from '../../ui/layout.tsx'
import { useButtons } from '../../ui/lists.tsx'
import { type Column, Table } from '../../ui/table.tsx'
import { Badge, KeyLink, Muted, type Tone } from '../../ui/text.tsx'
import { ActionButton } from './act.tsx'

type Row = FleetKey & { sparkline?: Figure[] }

export const totalRate = (rates: Rates): number => rates.readsPerSec + rates.writesPerSec
const isFailing = ({ failedPerSec }: FleetRates): boolean => failedPerSec >= 0.5

const KINDS: Record<FleetKey['kind'], string> = {
  'read-hot': 'Read-hot',
  'write-hot': 'Write-hot',
  big: 'Big',
  'big-and-hot': 'Big and hot',
  normal: 'Normal',
}

export const isAbsorbed = (key: FleetKey): boolean => key.absorbed >= 0.9
export const absorbedTone = (key: FleetKey): Tone =>
  isAbsorbed(key) ? 'good' : key.hot ? 'warning' : 'neutral'

/** What the key is, and what is being done about it. */
export function KeyState({ of: key }: { of: FleetKey }): VNode {
  const places = key.copies?.places ?? 1
  return (
    <span class="badges">
      <Badge tone={key.hot && !isAbsorbed(key) ? 'warning' : 'neutral'}>{KINDS[key.kind]}</Badge>
      {key.cache === 'cached' && <Badge tone="good">Cached</Badge>}
      {places > 1 && <Badge tone="good">{places} copies</Badge>}
      {key.degradedReadsPerSec >= 0.5 && <Badge tone="critical">Degraded</Badge>}
      {isFailing(key) && <Badge tone="critical">Refusing</Badge>}
    </span>
  )
}

/** A limit makes every other figure look healthy, so what it costs the application is said first. */
export function Refusals({ of: rates }: { of: FleetRates | null }): VNode | null {
  if (!rates || !isFailing(rates)) return null
  return (
    <Notice tone="critical">
      <strong>Calls are failing.</strong> Rules refuse {rate(rates.failedPerSec)}, which is{' '}
      {percent(Math.min(rates.failedPerSec / totalRate(rates), 1))} of the demand.
    </Notice>
  )
}

const TREND: Column<Row> = {
  title: 'Last minute',
  minor: true,
  cell: ({ sparkline = [] }) => <Sparkline values={sparkline} label="Accesses in the last minute" />,
}

export function HotKeyTable({ keys, pageSize }: { keys: Row[]; pageSize?: number }): VNode {
  const buttons = useButtons<Row>((key) => {
    if (!key.hot || key.key === '' || key.cache !== 'off' || key.copies) return null
    const kind = key.kind === 'write-hot' ? 'limit' : 'cache'
    return <ActionButton kind={kind} target={{ deployment: key.deployment, key: key.key, live: key }} inRow />
  })
  return (
    <Table
      label="Hot keys"
      rows={keys}
      id={({ key, hidden }) => `${hidden}${key}`}
      pageSize={pageSize}
      steady
      empty={<Empty title="No key is hot">Agents report a key within a second of its turning hot.</Empty>}
      columns={[
        {
          title: 'Key',
          kind: 'fill',
          cell: ({ deployment, key, hidden }) => (
            <>
              <KeyLink deployment={deployment} name={key} /> {hidden && <Muted>name hidden</Muted>}
            </>
          ),
        },
        { title: 'State', minor: true, cell: (key) => <KeyState of={key} /> },
        keys[0]?.sparkline
          ? TREND
          : { title: 'Size', figure: (key) => key.valueBytes, format: size, minor: true },
        { title: 'Demand/s', figure: totalRate, format: count },
        { title: 'To Redis/s', figure: (key) => key.redisPerSec, format: count, minor: true },
        {
          title: 'Absorbed',
          kind: 'number',
          sortBy: (key) => key.absorbed,
          cell: (key) => <Meter share={key.absorbed} tone={absorbedTone(key)} />,
        },
        { title: 'Of its node', figure: (key) => key.nodeShare, format: percent, minor: true },
        buttons,
      ]}
    />
  )
}
