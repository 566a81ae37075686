import type { VNode } from 'preact'
import type { AuditEntry } from '../../../server/access/schemas.ts'
import { read } from '../../data/api.ts'
import { useLive } from '../../data/live.ts'
import { Card, Empty, Loaded, Page } from '../../ui/layout.tsx'
import { Pager, useDeploymentColumn, usePage } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { KeyLink, Name, visible, When } from '../../ui/text.tsx'

export function AuditPage(): VNode {
  const entries = useLive(read.audit(usePage()))
  const deployment = useDeploymentColumn<AuditEntry>()
  return (
    <Page title="Audit log" about="Who changed what.">
      <Card title="Newest first">
        <Loaded live={entries}>
          {(rows) => (
            <>
              <Table
                label="Audit log"
                rows={rows}
                id={({ id }) => id}
                empty={<Empty title="Nothing has been changed" />}
                columns={[
                  { title: 'Time', cell: ({ at }) => <When at={at} /> },
                  {
                    title: 'Change',
                    kind: 'fill',
                    cell: ({ actor, summary }) => (
                      <p class="lines">
                        <strong>{visible(actor)}</strong> {visible(summary)}
                      </p>
                    ),
                  },
                  {
                    title: 'Key',
                    minor: true,
                    cell: (entry) =>
                      entry.key !== null && <KeyLink deployment={entry.deployment} name={entry.key} />,
                  },
                  deployment,
                  { title: 'Kind', minor: true, cell: ({ action }) => <Name text={action} /> },
                ]}
              />
              <Pager ids={rows.map(({ id }) => id)} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  )
}
