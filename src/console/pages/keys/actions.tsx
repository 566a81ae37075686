import type { ComponentChildren, VNode } from 'preact'
import type { Action } from '../../../server/policy/schemas.ts'
import { read, write } from '../../data/api.ts'
import { sentence } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { Button } from '../../ui/form.tsx'
import { Card, Loaded } from '../../ui/layout.tsx'
import { useButtons, useDeploymentColumn } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { KeyLink, Muted, Name, Relative, visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'

function Ending({ state, until, undoneAt, undoneBy }: Action): VNode {
  if (state === 'active') return <Relative at={until} />
  return (
    <Muted>
      {undoneBy ? `undone by ${visible(undoneBy)}` : 'expired'} <Relative at={undoneAt ?? until} />
    </Muted>
  )
}

function Summary({ summary, service, warnings }: Action): VNode {
  return (
    <>
      {visible(summary.charAt(0).toUpperCase() + summary.slice(1))}{' '}
      {service && <Muted>for {visible(service)}</Muted>}
      {warnings.length > 0 && <p class="toned warning prose">{warnings.map(visible).join('\n')}</p>}
    </>
  )
}

export function ActionTable({ actions, empty }: { actions: Action[]; empty?: ComponentChildren }): VNode {
  const undo = ({ id, kind }: Action): Promise<void> =>
    write.undo(id).then(() => toast(`${sentence(kind)} is undone.`, { about: id }))
  const deployment = useDeploymentColumn<Action>()
  const buttons = useButtons<Action>(
    (action) =>
      action.state === 'active' && (
        <Button
          class="small"
          label={`Undo ${action.kind} on ${visible(action.key ?? action.rule.match)}`}
          onClick={() => undo(action)}
        >
          Undo
        </Button>
      ),
  )
  return (
    <Table
      label="Actions"
      rows={actions}
      id={({ id }) => id}
      empty={empty}
      columns={[
        {
          title: 'Key',
          kind: 'fill',
          cell: ({ key, rule, deployment }) =>
            key === null ? <Name text={rule.match} /> : <KeyLink deployment={deployment} name={key} />,
        },
        deployment,
        { title: 'Action', kind: 'wrap', cell: (action) => <Summary {...action} /> },
        {
          title: 'By',
          minor: true,
          cell: ({ createdBy, createdAt }) => (
            <>
              {visible(createdBy)}, <Relative at={createdAt} />
            </>
          ),
        },
        { title: 'Ends', minor: true, cell: (action) => <Ending {...action} /> },
        buttons,
      ]}
    />
  )
}

/** Nothing, unless an action is in force. */
export function ActiveActions({ deployment, name }: { deployment: string; name?: string }): VNode | null {
  const actions = useLive(read.actions({ deployment, key: name, state: 'active', limit: 1000 }), 3000)
  if (!actions.error && !actions.data?.length) return null
  return (
    <Card title="Actions in force">
      <Loaded live={actions}>{(data) => <ActionTable actions={data} />}</Loaded>
    </Card>
  )
}
