import type { ComponentChildren, VNode } from 'preact'
import type { ExplainedGroup, ExplainedLayer } from '../../../server/policy/schemas.ts'
import { read } from '../../data/api.ts'
import { plural } from '../../data/format.ts'
import { withQuery } from '../../data/http.ts'
import { useLive } from '../../data/live.ts'
import { Card, Loaded, Notice } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Muted, Name, Relative, visible } from '../../ui/text.tsx'

function origin({ kind, name, id, line, until }: ExplainedLayer): ComponentChildren {
  const href = { server: withQuery('/policy', { line }), campaign: `/campaigns/${id}` }[kind as string]
  const text = visible(name) + (line ? `, line ${line}` : '')
  return (
    <>
      {href ? <a href={href}>{text}</a> : text}{' '}
      {until && (
        <Muted>
          ends <Relative at={until} />
        </Muted>
      )}
    </>
  )
}

function Group({ services, agents, layers, fields, hiddenBy, bypassed }: ExplainedGroup): VNode {
  const who =
    agents > 0
      ? `For ${services.map(visible).join(', ')} (${plural(agents, 'agent')})`
      : "No agent is connected, so the applications' own rules are unknown"
  return (
    <>
      <p class="padded muted">
        {who}
        {fields.length === 0 && ': no rule applies. Reads are shared, and none is stale or refused.'}
        {hiddenBy && (
          <>
            {' '}
            Its name is hidden by <Name text={hiddenBy} />.
          </>
        )}
      </p>
      {bypassed && (
        <Notice tone="warning">The policy has bypass on, so every command goes straight to Redis.</Notice>
      )}
      <Table
        label={who}
        rows={fields}
        id={({ layer, field }) => `${layer}${field}`}
        columns={[
          {
            title: 'Setting',
            cell({ field, value, applies }) {
              const text = (
                <Name text={`${field}: ${typeof value === 'string' ? value : JSON.stringify(value)}`} />
              )
              return applies ? text : <s class="muted">{text}</s>
            },
          },
          {
            title: 'From',
            kind: 'wrap',
            cell: ({ layer, why }) => (
              <>
                {origin(layers[layer] as ExplainedLayer)}
                {why && <p class="muted">Does not apply: {visible(why)}</p>}
              </>
            ),
          },
        ]}
      />
    </>
  )
}

export function Explain({ deployment, name }: { deployment: string; name: string }): VNode {
  const explanation = useLive(read.explain({ deployment, key: name }), 3000)
  return (
    <Card title="What applies, and why">
      <Loaded live={explanation}>
        {({ groups }) => groups.map((group, index) => <Group key={index} {...group} />)}
      </Loaded>
    </Card>
  )
}
