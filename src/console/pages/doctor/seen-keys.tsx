import type { VNode } from 'preact'
import type { SeenKey } from '../../../server/watch/schemas.ts'
import { count } from '../../data/format.ts'
import { Meter } from '../../ui/figures.tsx'
import { Table } from '../../ui/table.tsx'
import { KeyLink, Name } from '../../ui/text.tsx'

export function SeenKeys({ deployment, keys }: { deployment: string; keys: SeenKey[] }): VNode {
  return (
    <Table
      label="Sampled keys"
      rows={keys}
      id={({ node, key }) => `${node} ${key}`}
      pageSize={10}
      columns={[
        {
          title: 'Key',
          kind: 'fill',
          cell: ({ key, hidden }) =>
            hidden ? <Name text={key} /> : <KeyLink deployment={deployment} name={key} />,
        },
        { title: 'Node', minor: true, cell: ({ node }) => <Name text={node} /> },
        { title: 'Accesses/s', figure: (key) => key.perSec, format: count },
        {
          title: 'Of its node',
          kind: 'number',
          sortBy: ({ share }) => share,
          cell: ({ share }) => <Meter share={share} />,
        },
        { title: 'Source', minor: true, cell: ({ source }) => source.toUpperCase() },
      ]}
    />
  )
}
