import type { VNode } from 'preact'
import type { Alert, Silence } from '../../../server/alerts/schemas.ts'
import { read, write } from '../../data/api.ts'
import { dateAndTime } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Input, Select, type Values } from '../../ui/form.tsx'
import { Card, Empty, ForOperators, Loaded } from '../../ui/layout.tsx'
import { DeploymentSelect, useButtons } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Name, Relative, visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'
import { LENGTHS } from '../keys/act.tsx'

/** For one alert's subject, or else for what the person describes. */
export function askToSilence(alert?: Alert): void {
  const silence = async (values: Values): Promise<void> => {
    const start = values.text('from')
    const { id, until } = await write.silence({
      ...(alert
        ? { alertId: alert.id }
        : { deployment: values.exact('deployment'), match: values.exact('match') }),
      from: start ? Date.parse(start) : undefined,
      for: values.required('for'),
      reason: values.required('reason'),
    })
    toast(`Silenced until ${dateAndTime(until)}.`, { undo: () => write.endSilence(id) })
  }
  showDialog(
    <FormDialog title="Silence" submit="Silence" onSubmit={silence}>
      {alert ? (
        <Name text={alert.key ?? alert.node ?? ''} />
      ) : (
        <div class="fields">
          <DeploymentSelect orAll />
          <Input
            label="Matching"
            name="match"
            class="mono"
            required
            hint="A glob over the key, the node or the finding. * is everything."
          />
        </div>
      )}
      <div class="fields">
        {!alert && <Input label="From" name="from" type="datetime-local" hint="Leave it empty for now." />}
        <Select label="For" name="for" choices={[...LENGTHS, ['7d', '7 days']]} initial="1h" />
      </div>
      <Input
        label="Reason"
        name="reason"
        maxLength={1000}
        hint="Silenced alerts are still listed, and still open incidents. No channel is told."
      />
    </FormDialog>,
  )
}

export function Silences(): VNode {
  const buttons = useButtons<Silence>(({ id, about }) => (
    <Button class="small" label={`End the silence of ${about}`} onClick={() => write.endSilence(id)}>
      End
    </Button>
  ))
  return (
    <Card
      title="Silences"
      actions={
        <ForOperators>
          <Button class="small" onClick={() => askToSilence()}>
            New silence…
          </Button>
        </ForOperators>
      }
    >
      <Loaded live={useLive(read.silences())}>
        {(rows) => (
          <Table
            label="Silences"
            rows={rows}
            id={({ id }) => id}
            empty={
              <Empty title="Nothing is silenced">
                A silence keeps alerts from every channel for a while, as during a load test.
              </Empty>
            }
            columns={[
              { title: 'Silences', kind: 'fill', cell: ({ about }) => <Name text={about} /> },
              { title: 'Reason', kind: 'wrap', cell: ({ reason }) => visible(reason) },
              { title: 'By', minor: true, cell: ({ createdBy }) => visible(createdBy) },
              { title: 'Starts', minor: true, cell: ({ from }) => <Relative at={from} /> },
              { title: 'Ends', cell: ({ until }) => <Relative at={until} /> },
              buttons,
            ]}
          />
        )}
      </Loaded>
    </Card>
  )
}
