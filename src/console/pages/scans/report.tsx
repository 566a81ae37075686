import type { VNode } from 'preact'
import type { ScanReport } from '../../../inspect/scan/types.ts'
import { count, dateAndTime, type Figure, percent, plural, size, span } from '../../data/format.ts'
import { Meter, Stat } from '../../ui/figures.tsx'
import { Card, Notice } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Name, visible } from '../../ui/text.tsx'
import { BigKeys } from './big-keys.tsx'
import { Treemap } from './treemap.tsx'

const growth = (bytes: Figure): string => (bytes && bytes > 0 ? '+' : '') + size(bytes)

export function Report({ deployment, report }: { deployment: string; report: ScanReport }): VNode {
  const { comparison, noTtl, bytes } = report
  const keys = new Map(
    [...report.biggest, ...report.longest].map((key) => [`${key.db} ${key.key} ${key.bytes}`, key]),
  )
  const grown = new Map(comparison?.templates.map((row) => [row.template, row.growth]))
  const share = (part: { bytes: number }): VNode => <Meter share={part.bytes / bytes} />
  const bunches = report.expiryBunches.map(
    (bunch) =>
      `${plural(bunch.keys, 'key')} expire within ${span(bunch.seconds * 1000)} from ${dateAndTime(bunch.at)}.`,
  )
  return (
    <>
      {!report.complete && (
        <Notice tone="warning">
          <strong>This scan is partial.</strong> {report.gaps.map(visible).join(' ')}
        </Notice>
      )}
      {bunches.length > 0 && <Notice tone="warning">{bunches.join('\n')}</Notice>}
      <dl class="stats">
        <Stat
          label="Keys"
          value={count(report.keys)}
          note={
            report.match && (
              <>
                that match <Name text={report.match} />
              </>
            )
          }
        />
        <Stat
          label="Memory"
          value={size(bytes)}
          note={comparison && `${growth(comparison.bytesGrowth)} since ${dateAndTime(comparison.since)}`}
        />
        <Stat
          label="Big keys"
          value={count(report.bigKeys)}
          tone={report.bigKeys > 0 ? 'warning' : undefined}
        />
        <Stat
          label="Without a TTL"
          value={size(noTtl.bytes)}
          note={`${plural(noTtl.keys, 'key')}, ${percent(noTtl.bytes / bytes)} of memory`}
        />
      </dl>
      {bytes > 0 && (
        <>
          <Card title="Where the memory is">
            <Treemap deployment={deployment} report={report} />
          </Card>
          <BigKeys deployment={deployment} keys={[...keys.values()]} />
          <div class="columns">
            <Card title="Templates">
              <Table
                label="Memory by template"
                rows={report.templates}
                id={({ template }) => template}
                pageSize={10}
                columns={[
                  { title: 'Template', kind: 'fill', cell: ({ template }) => <Name text={template} /> },
                  { title: 'Keys', figure: (row) => row.keys, format: count },
                  { title: 'Memory', figure: (row) => row.bytes, format: size },
                  comparison
                    ? { title: 'Growth', figure: (row) => grown.get(row.template), format: growth }
                    : { title: 'Share', kind: 'number', cell: share },
                ]}
              />
            </Card>
            <Card title="Nodes">
              <Table
                label="Memory by node"
                rows={report.nodes}
                id={({ node }) => node}
                pageSize={10}
                columns={[
                  { title: 'Node', kind: 'fill', cell: ({ node }) => <Name text={node} /> },
                  { title: 'Keys', figure: (row) => row.keys, format: count },
                  { title: 'Memory', figure: (row) => row.bytes, format: size },
                  { title: 'Share', kind: 'number', cell: share },
                ]}
              />
            </Card>
          </div>
        </>
      )}
      {report.notes.length > 0 && <p class="muted prose">{report.notes.map(visible).join('\n')}</p>}
    </>
  )
}
