import type { VNode } from 'preact'
import type { Connection, Deployment } from '../../../server/deployments/schemas.ts'
import { write } from '../../data/api.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Input, TextArea, type Values } from '../../ui/form.tsx'
import { Notice } from '../../ui/layout.tsx'
import { visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'

const OPTIONAL = [
  'username',
  'password',
  'sentinelUsername',
  'sentinelPassword',
  'tlsCa',
  'tlsCert',
  'tlsKey',
  'tlsServername',
] as const

function connectionOf(values: Values): Connection {
  return {
    url: values.required('url'),
    ...Object.fromEntries(OPTIONAL.map((name) => [name, values.exact(name)])),
  }
}

/** Registers a Redis, or replaces how a known deployment is reached. */
export function ConnectionDialog({ deployment }: { deployment?: Deployment }): VNode {
  const save = async (values: Values): Promise<void> => {
    const connection = connectionOf(values)
    if (deployment) await write.changeDeployment(deployment.name, { connection })
    const { name } = deployment ?? (await write.register({ name: values.text('name'), connection }))
    toast(`${visible(name)} answers, and is being watched.`)
  }
  return (
    <FormDialog
      title={deployment ? `Connection to ${visible(deployment.name)}` : 'Register a Redis'}
      submit="Connect and save"
      onSubmit={save}
    >
      {deployment?.url && (
        <Notice tone="neutral">
          This replaces the whole connection. Give its passwords and certificates again.
        </Notice>
      )}
      <Input
        label="URL"
        name="url"
        class="mono"
        required
        placeholder="redis://host:6379"
        initial={
          deployment?.url ??
          (deployment?.nodes[0]?.match(/:\d+$/) ? `redis://${deployment.nodes[0]}` : undefined)
        }
        hint="Any node of a cluster will do. Use rediss:// for TLS, or redis+sentinel://host:port/name."
      />
      {!deployment && (
        <Input
          label="Name"
          name="name"
          maxLength={200}
          hint="By default, what its agents call it, or else its address."
        />
      )}
      <div class="fields">
        <Input label="User" name="username" initial={deployment?.username} />
        <Input label="Password" name="password" type="password" hint="It is never shown again." />
      </div>
      <details>
        <summary>TLS and Sentinel</summary>
        <div class="form">
          <TextArea
            label="CA certificate"
            name="tlsCa"
            class="mono"
            rows={2}
            placeholder="-----BEGIN CERTIFICATE-----"
          />
          <div class="fields">
            <TextArea label="Client certificate" name="tlsCert" class="mono" rows={2} />
            <TextArea label="Client key" name="tlsKey" class="mono" rows={2} />
          </div>
          <Input label="Server name in the certificate" name="tlsServername" />
          <div class="fields">
            <Input label="Sentinel's user" name="sentinelUsername" />
            <Input label="Sentinel's password" name="sentinelPassword" type="password" />
          </div>
        </div>
      </details>
    </FormDialog>
  )
}

export function RegisterButton(): VNode {
  return (
    <Button class="primary" onClick={() => showDialog(<ConnectionDialog />)}>
      Register a Redis…
    </Button>
  )
}
