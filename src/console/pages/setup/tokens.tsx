import type { VNode } from 'preact'
import type { Role, Token } from '../../../server/access/schemas.ts'
import { read, write } from '../../data/api.ts'
import { sentence } from '../../data/format.ts'
import { useLive } from '../../data/live.ts'
import { session, useHolds } from '../../data/session.ts'
import { confirm, FormDialog, inform, showDialog } from '../../ui/dialog.tsx'
import { Button, Input, Select, type Values } from '../../ui/form.tsx'
import { Card, Empty, Loaded, Page } from '../../ui/layout.tsx'
import { Table } from '../../ui/table.tsx'
import { Code, visible, When } from '../../ui/text.tsx'

const ROLES: Record<Role, string> = {
  viewer: 'Viewer: sees everything, changes nothing',
  operator: 'Operator: also acts, and edits policy and alerts',
  agent: 'Agent: for an application or a proxy',
  admin: 'Admin: also makes and revokes tokens',
}

function create(): void {
  const make = async (values: Values): Promise<void> => {
    const { name, token } = await write.token({
      name: values.required('name'),
      role: values.required('role') as Role,
    })
    inform(
      `Token for ${visible(name)}`,
      <>
        <p>Copy it now. The server keeps only its hash, and cannot show it again.</p>
        <Code text={token} />
      </>,
    )
  }
  showDialog(
    <FormDialog title="New token" submit="Create" onSubmit={make}>
      <Input
        label="Name"
        name="name"
        required
        maxLength={200}
        hint="The audit log shows it as the author of each change."
      />
      <Select label="Role" name="role" choices={Object.entries(ROLES)} />
    </FormDialog>,
  )
}

function revoke({ id, name }: Token): void {
  const own = name === session.value.user?.name ? ' You are signed in with it.' : ''
  confirm(
    `Revoke ${visible(name)}?`,
    `Whoever uses it is signed out, and its agents are disconnected.${own}`,
    'Revoke',
    () => write.revokeToken(id),
  )
}

export function TokensPage(): VNode {
  const isAdmin = useHolds('admin')
  const tokens = useLive(isAdmin ? read.tokens() : undefined)
  if (!isAdmin)
    return (
      <Page title="Tokens">
        <Empty title="Only an admin can see tokens" />
      </Page>
    )
  return (
    <Page
      title="Tokens"
      about="Give each person their own. Agents can share one."
      actions={
        <Button class="primary" onClick={create}>
          New token…
        </Button>
      }
    >
      <Card title="Stored tokens">
        <Loaded live={tokens}>
          {(rows) => (
            <Table
              label="Tokens"
              rows={rows}
              id={({ id }) => id}
              empty={
                <Empty title="No token is stored">The admin token comes from the server's environment.</Empty>
              }
              columns={[
                { title: 'Name', kind: 'fill', cell: ({ name }) => visible(name) },
                { title: 'Role', cell: ({ role }) => sentence(role) },
                {
                  title: 'Created',
                  minor: true,
                  cell: ({ createdAt, createdBy }) => (
                    <>
                      <When at={createdAt} /> by {visible(createdBy)}
                    </>
                  ),
                },
                {
                  title: 'Actions',
                  kind: 'actions',
                  cell: (token) => (
                    <Button class="small" label={`Revoke ${token.name}`} onClick={() => revoke(token)}>
                      Revoke…
                    </Button>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  )
}
