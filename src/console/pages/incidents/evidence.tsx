import type { VNode } from 'preact'
import type { Figures, Incident } from '../../../server/incidents/schemas.ts'
import { type Format, latency, percent, plural, rate } from '../../data/format.ts'
import { Card, Empty } from '../../ui/layout.tsx'
import { type Column, Table } from '../../ui/table.tsx'
import { Code, Muted, Name, When } from '../../ui/text.tsx'

type Row = [field: keyof Figures, title: string, format: Format]

const ROWS: Row[] = [
  ['accessesPerSec', 'Demand', rate],
  ['redisPerSec', 'Reaching Redis', rate],
  ['redisP99Ms', 'Redis p99', latency],
  ['commandsPerSec', 'Commands, busiest node', rate],
  ['cpuPercent', 'CPU, busiest node', (value) => percent(value && value / 100)],
  ['latencyMs', 'PING, slowest node', latency],
]

export function BeforeAndAfter({ before, peak, after }: Incident): VNode {
  const column = (title: string, figures: Figures | null): Column<Row> => ({
    title,
    kind: 'number',
    cell: ([field, , format]) => format(figures?.[field]),
  })
  return (
    <Card title="Figures">
      <Table
        label="Figures"
        rows={ROWS}
        id={([field]) => field}
        columns={[
          { title: 'Figure', kind: 'fill', cell: ([, title]) => title },
          column('Before', before),
          column('Peak', peak),
          column('After', after),
        ]}
      />
    </Card>
  )
}

export function Evidence({ evidence }: Incident): VNode {
  if (!evidence)
    return (
      <Card title="Redis at the onset">
        <Empty title="Nothing was captured">
          The slow log and INFO need a registered Redis that answers.
        </Empty>
      </Card>
    )
  return (
    <Card title="Redis at the onset" note={<When at={evidence.at} />}>
      <ul class="items">
        {evidence.nodes.map(({ node, info, slowlog }) => (
          <li key={node}>
            <details>
              <summary>
                <Name text={node} /> <Muted>INFO and {plural(slowlog.length, 'slow command')}</Muted>
              </summary>
              <div class="stack tight">
                <Table
                  label={`Slow log of ${node}`}
                  rows={slowlog.map((entry, index) => ({ ...entry, index }))}
                  id={({ index }) => String(index)}
                  pageSize={10}
                  columns={[
                    { title: 'Time', cell: ({ at }) => <When at={at} /> },
                    {
                      title: 'Command',
                      kind: 'fill',
                      cell: ({ command, key }) => <Name text={`${command} ${key ?? ''}`} />,
                    },
                    { title: 'Took', figure: ({ ms }) => ms, format: latency },
                  ]}
                />
                <Code
                  text={Object.entries(info)
                    .map((pair) => pair.join(':'))
                    .join('\n')}
                />
              </div>
            </details>
          </li>
        ))}
      </ul>
    </Card>
  )
}
