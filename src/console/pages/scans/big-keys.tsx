import type { VNode } from 'preact'
import type { BigKey } from '../../../server/watch/schemas.ts'
import { count, sentence, size } from '../../data/format.ts'
import { inform } from '../../ui/dialog.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, Empty } from '../../ui/layout.tsx'
import { Search, useSearch } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, KeyLink, Muted, Name, Relative, visible } from '../../ui/text.tsx'
import { Steps } from '../doctor/finding.tsx'

const TONES = { fine: 'neutral', big: 'warning', huge: 'critical' } as const

function showRemedies({ key, remedies }: BigKey): void {
  inform(
    'Remedies, cheapest first',
    <>
      <Name text={key} />
      <Steps steps={remedies} />
    </>,
    'wide',
  )
}

export function BigKeys({
  deployment,
  keys,
  note,
}: {
  deployment: string
  keys: BigKey[]
  note?: string
}): VNode {
  const matches = useSearch()
  return (
    <Card title="Biggest keys" note={note} actions={<Search label="Filter by key or template" />}>
      <Table
        label="Biggest keys"
        rows={keys.filter(({ key, template }) => matches(key, template))}
        id={({ node, db, key, bytes }) => `${node} ${db} ${key} ${bytes}`}
        pageSize={15}
        empty={<Empty title="None of the biggest keys matches" />}
        columns={[
          {
            title: 'Key',
            kind: 'fill',
            cell: ({ key, hidden }) =>
              hidden ? <Name text={key} /> : <KeyLink deployment={deployment} name={key} />,
          },
          keys.some(({ db }) => db > 0) && { title: 'DB', figure: ({ db }) => db, format: count },
          { title: 'Grade', cell: ({ grade }) => <Badge tone={TONES[grade]}>{sentence(grade)}</Badge> },
          { title: 'Type', minor: true, cell: ({ type }) => type },
          {
            title: 'Memory',
            kind: 'number',
            sortBy: ({ bytes }) => bytes,
            cell: ({ bytes, estimated }) => `${estimated ? '≈ ' : ''}${size(bytes)}`,
          },
          { title: 'Length', figure: ({ elements }) => elements, format: count, minor: true },
          {
            title: 'Expires',
            minor: true,
            cell: ({ expiresAt }) => (expiresAt ? <Relative at={expiresAt} /> : <Muted>never</Muted>),
          },
          { title: 'Node', minor: true, cell: ({ node }) => <Name text={node} /> },
          {
            title: 'Remedies',
            kind: 'actions',
            cell: (key) =>
              key.remedies.length > 0 && (
                <Button
                  class="small"
                  label={`Remedies for ${visible(key.key)}`}
                  onClick={() => showRemedies(key)}
                >
                  Remedies
                </Button>
              ),
          },
        ]}
      />
    </Card>
  )
}
