import type { VNode } from 'preact'
import type { Deployment } from '../../../server/deployments/schemas.ts'
import { write } from '../../data/api.ts'
import { useDeployments } from '../../data/deployments.ts'
import { withQuery } from '../../data/http.ts'
import { confirm, FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Checkbox, Input, type Values } from '../../ui/form.tsx'
import { Card, Empty, Facts, ForOperators, Page } from '../../ui/layout.tsx'
import { Muted, Name, visible } from '../../ui/text.tsx'
import { ConnectionDialog, RegisterButton } from './connection.tsx'

function editSchedule({ name, schedule: { doctorEvery, scanWindow } }: Deployment): void {
  const save = (values: Values): Promise<void> => {
    const window = {
      from: values.required('from'),
      to: values.required('to'),
      timeZone: values.required('timeZone'),
    }
    const schedule = {
      doctorEvery: values.text('doctorEvery') ?? null,
      scanWindow: values.flag('scan') ? window : null,
    }
    return write.changeDeployment(name, { schedule })
  }
  showDialog(
    <FormDialog title={`Schedule of ${visible(name)}`} submit="Save" onSubmit={save}>
      <Input
        label="Run doctor every"
        name="doctorEvery"
        initial={doctorEvery}
        placeholder="never"
        hint="Such as 5m. On a schedule it never uses MONITOR."
      />
      <Checkbox label="Scan for big keys once a day" name="scan" initial={scanWindow !== null} />
      <div class="fields">
        <Input label="From" name="from" initial={scanWindow?.from ?? '03:00'} />
        <Input label="To" name="to" initial={scanWindow?.to ?? '05:00'} />
        <Input
          label="Time zone"
          name="timeZone"
          initial={scanWindow?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone}
        />
      </div>
    </FormDialog>,
  )
}

function Buttons(deployment: Deployment): VNode {
  const { name, url } = deployment
  const forget = (): void =>
    confirm(
      `Stop polling ${visible(name)}?`,
      'Its URL and passwords are forgotten. Its history stays, and its agents carry on.',
      'Stop polling',
      () => write.changeDeployment(name, { connection: null }),
    )
  const remove = (): void =>
    confirm(
      `Remove ${visible(name)}?`,
      'Its history and reports are deleted from this server. Nothing in Redis changes.',
      'Remove',
      () => write.removeDeployment(name),
    )
  return (
    <div class="row">
      <Button class="small" onClick={() => showDialog(<ConnectionDialog deployment={deployment} />)}>
        {url ? 'Connection…' : 'Register its URL…'}
      </Button>
      {url && (
        <Button class="small" onClick={() => editSchedule(deployment)}>
          Schedule…
        </Button>
      )}
      {url && (
        <Button class="small" onClick={forget}>
          Stop polling…
        </Button>
      )}
      <Button class="small" onClick={remove}>
        Remove…
      </Button>
    </div>
  )
}

function DeploymentCard(deployment: Deployment): VNode {
  const { name, url, username, hasPassword, hasClientCertificate, nodes, schedule } = deployment
  const login = [
    username && `as ${username}`,
    hasPassword && 'with a password',
    hasClientCertificate && 'with a client certificate',
  ]
  const { doctorEvery, scanWindow: window } = schedule
  return (
    <Card title={visible(name)} actions={<a href={withQuery('/', { deployment: name })}>Overview</a>}>
      <div class="padded stack">
        <Facts
          of={{
            URL: url ? (
              <>
                <Name text={url} whole /> <Muted>{visible(login.filter(Boolean).join(', '))}</Muted>
              </>
            ) : (
              <Muted>None: only its agents report on it</Muted>
            ),
            Nodes: <Name text={nodes.join(', ')} whole />,
            Doctor: url && (doctorEvery ? `Every ${doctorEvery}` : 'Only when asked'),
            Scans:
              url &&
              (window
                ? `Daily between ${window.from} and ${window.to}, ${window.timeZone}`
                : 'Only when asked'),
          }}
        />
        <ForOperators>
          <Buttons {...deployment} />
        </ForOperators>
      </div>
    </Card>
  )
}

export function DeploymentsPage(): VNode {
  const deployments = useDeployments()
  return (
    <Page
      title="Deployments"
      about="Each is one Redis: a server, a Sentinel group or a cluster."
      actions={
        <ForOperators>
          <RegisterButton />
        </ForOperators>
      }
    >
      {deployments.length === 0 && (
        <Empty title="No deployment yet">
          One appears when an operator registers it, or when an agent connects.
        </Empty>
      )}
      <div class="columns">
        {deployments.map((deployment) => (
          <DeploymentCard key={deployment.name} {...deployment} />
        ))}
      </div>
    </Page>
  )
}
