import type { VNode } from 'preact'
import type { Severity } from '../../../server/alerts/schemas.ts'
import type { Channel, ChannelKind } from '../../../server/delivery/schemas.ts'
import { read, write } from '../../data/api.ts'
import { useDeployments } from '../../data/deployments.ts'
import { count, plural, sentence } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { confirm, FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Checkbox, Input, Select, type Values } from '../../ui/form.tsx'
import { Card, Empty, ForOperators, Loaded } from '../../ui/layout.tsx'
import { Pager, useButtons, usePage } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, Muted, Name, Relative, visible, When } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'
import { SEVERITY_CHOICES } from './severity.tsx'

const KINDS: Record<ChannelKind, string> = {
  webhook: 'Webhook',
  alertmanager: 'Alertmanager',
  slack: 'Slack',
  dingtalk: 'DingTalk',
  feishu: 'Feishu',
}
const TONES = { pending: 'warning', delivered: 'good', failed: 'critical' } as const

function ChannelDialog({ channel }: { channel?: Channel }): VNode {
  const deployments = new Set([...useDeployments().map(({ name }) => name), ...(channel?.deployments ?? [])])
  const save = (values: Values): Promise<unknown> => {
    const common = {
      name: values.required('name'),
      minSeverity: values.required('minSeverity') as Severity,
      deployments: values.all('deployments'),
    }
    const secret = values.text('secret')
    if (!channel)
      return write.channel({
        ...common,
        kind: values.required('kind') as ChannelKind,
        url: values.required('url'),
        secret,
      })
    return write.changeChannel(channel.id, {
      ...common,
      url: values.text('url'),
      secret: values.flag('forget') ? null : secret,
    })
  }
  return (
    <FormDialog title={channel ? 'Edit channel' : 'New channel'} submit="Save" onSubmit={save}>
      <div class="fields">
        <Input label="Name" name="name" required initial={channel?.name} />
        {!channel && <Select label="Kind" name="kind" choices={Object.entries(KINDS)} />}
        <Select
          label="From severity"
          name="minSeverity"
          choices={SEVERITY_CHOICES}
          initial={channel?.minSeverity}
        />
      </div>
      <Input
        label="URL"
        name="url"
        type="url"
        required={!channel}
        placeholder={channel ? 'unchanged' : 'https://'}
        hint="Only its host is shown afterwards."
      />
      <Input
        label="Secret"
        name="secret"
        type="password"
        placeholder={channel?.hasSecret ? 'unchanged' : 'none'}
        hint="Signs messages to a webhook, DingTalk or Feishu. For Alertmanager, it is the bearer token."
      />
      {channel?.hasSecret && <Checkbox label="Remove the secret" name="forget" />}
      {(deployments.size > 1 || Boolean(channel?.deployments.length)) && (
        <fieldset>
          <legend>Only for these deployments</legend>
          {[...deployments].map((name) => (
            <Checkbox
              key={name}
              label={visible(name)}
              name="deployments"
              value={name}
              initial={channel?.deployments.includes(name)}
            />
          ))}
        </fieldset>
      )}
    </FormDialog>
  )
}

function Health({ error, pending, failed, deliveredAt, retryAt }: Channel): VNode {
  return (
    <div class="lines">
      {error && (
        <p>
          <Badge tone="critical">Failing</Badge> {visible(error)}
        </p>
      )}
      <p class="muted">
        {deliveredAt ? (
          <>
            Last delivered <Relative at={deliveredAt} />.
          </>
        ) : (
          'Nothing delivered yet.'
        )}
        {pending > 0 && ` ${plural(pending, 'notice')} waiting.`}
        {retryAt && (
          <>
            {' '}
            Next try <Relative at={retryAt} />.
          </>
        )}
        {failed > 0 && ` ${count(failed)} given up.`}
      </p>
    </div>
  )
}

function ChannelButtons(channel: Channel): VNode {
  const { id } = channel
  const name = visible(channel.name)
  const remove = (): void =>
    confirm(
      `Delete ${name}?`,
      'It is told of no more alerts, and the notices that wait for it are dropped.',
      'Delete',
      () => write.removeChannel(id),
    )
  return (
    <>
      <Button
        class="small"
        label={`Test ${name}`}
        onClick={() => write.testChannel(id).then(() => toast(`${name} took the test message.`))}
      >
        Test
      </Button>
      <Button
        class="small"
        label={`Edit ${name}`}
        onClick={() => showDialog(<ChannelDialog channel={channel} />)}
      >
        Edit…
      </Button>
      <Button class="small" label={`Delete ${name}`} onClick={remove}>
        Delete…
      </Button>
    </>
  )
}

export function Channels(): VNode {
  const buttons = useButtons<Channel>((channel) => <ChannelButtons {...channel} />)
  return (
    <>
      <Card
        title="Channels"
        actions={
          <ForOperators>
            <Button class="small" onClick={() => showDialog(<ChannelDialog />)}>
              New channel…
            </Button>
          </ForOperators>
        }
      >
        <Loaded live={useLive(read.channels())}>
          {(rows) => (
            <Table
              label="Channels"
              rows={rows}
              id={({ id }) => id}
              empty={
                <Empty title="Nobody is told of alerts">
                  A channel sends them to a webhook, Alertmanager, Slack, DingTalk or Feishu.
                </Empty>
              }
              columns={[
                {
                  title: 'Name',
                  cell: ({ name, kind }) => (
                    <>
                      <Name text={name} /> <Muted>{KINDS[kind]}</Muted>
                    </>
                  ),
                },
                { title: 'Host', minor: true, cell: ({ host }) => <Name text={host} /> },
                {
                  title: 'Gets',
                  kind: 'wrap',
                  minor: true,
                  cell: ({ minSeverity, deployments }) =>
                    `${sentence(minSeverity)} and above${deployments.length > 0 ? `, in ${deployments.map(visible).join(', ')}` : ''}`,
                },
                { title: 'Delivery', kind: 'fill', cell: (channel) => <Health {...channel} /> },
                buttons,
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Deliveries />
    </>
  )
}

function Deliveries(): VNode {
  return (
    <Card title="Notices">
      <Loaded live={useLive(read.deliveries(usePage()))}>
        {(rows) => (
          <>
            <Table
              label="Notices"
              rows={rows}
              id={({ id }) => id}
              empty={<Empty title="None has been sent" />}
              columns={[
                { title: 'Time', cell: ({ createdAt }) => <When at={createdAt} /> },
                { title: 'Channel', cell: ({ channel }) => <Name text={channel} /> },
                { title: 'Event', cell: ({ event }) => sentence(event) },
                {
                  title: 'State',
                  kind: 'fill',
                  cell: ({ state, error }) => (
                    <p class="lines">
                      <Badge tone={TONES[state]}>{sentence(state)}</Badge> {error && visible(error)}
                    </p>
                  ),
                },
                { title: 'Attempts', figure: ({ attempts }) => attempts, format: count, minor: true },
              ]}
            />
            <Pager ids={rows.map(({ id }) => id)} />
          </>
        )}
      </Loaded>
    </Card>
  )
}
