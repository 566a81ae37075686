import type { VNode } from 'preact'
import { read } from '../../data/api.ts'
import type { OfDeployment } from '../../data/deployments.ts'
import { useLive } from '../../data/live.ts'
import { navigate, useParam } from '../../data/location.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Input } from '../../ui/form.tsx'
import { Card, Empty, Loaded, Page } from '../../ui/layout.tsx'
import { Search, useSearch } from '../../ui/lists.tsx'
import { keyUrl } from '../../ui/text.tsx'
import { ActiveActions } from './actions.tsx'
import { KeyPage } from './key.tsx'
import { HotKeyTable } from './table.tsx'

export function KeysPage({ deployment: { name } }: OfDeployment): VNode {
  const [key] = useParam('key')
  return key ? <KeyPage deployment={name} name={key} /> : <KeyList deployment={name} />
}

function KeyList({ deployment }: { deployment: string }): VNode {
  const keys = useLive(read.hotKeys({ deployment }), 1000)
  const matches = useSearch()
  const lookUp = (): void =>
    showDialog(
      <FormDialog
        title="Look up a key"
        submit="Open"
        onSubmit={(values) => navigate(keyUrl(deployment, values.exact('key') ?? ''))}
      >
        <Input
          label="Key"
          name="key"
          class="mono"
          required
          hint="As Redis stores it, with its prefix. It need not be hot."
        />
      </FormDialog>,
    )
  return (
    <Page
      title="Hot keys"
      about="Summed over every agent of this deployment."
      actions={<Button onClick={lookUp}>Look up a key</Button>}
    >
      <Card title="Keys" actions={<Search label="Filter by name" />}>
        <Loaded live={keys}>
          {(all) => {
            const shown = all.filter(({ key }) => matches(key))
            if (shown.length > 0) return <HotKeyTable keys={shown} />
            if (all.length > 0) return <Empty title="No listed key has this in its name" />
            return (
              <Empty title="No agent reports a hot key">
                <p>
                  Only <a href="/agents">agents</a> list keys here. Without any, <a href="/doctor">doctor</a>{' '}
                  can sample them from Redis.
                </p>
              </Empty>
            )
          }}
        </Loaded>
      </Card>
      <ActiveActions deployment={deployment} />
    </Page>
  )
}
