import type { VNode } from 'preact'
import type { PolicyDocument } from '../../../server/policy/schemas.ts'
import { get, read, write } from '../../data/api.ts'
import { ONCE, useLive } from '../../data/live.ts'
import { hereWith, navigate, useParam } from '../../data/location.ts'
import { FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button } from '../../ui/form.tsx'
import { Card, Empty, ForOperators, Loaded } from '../../ui/layout.tsx'
import { Pager, usePage } from '../../ui/lists.tsx'
import { Table } from '../../ui/table.tsx'
import { Badge, Code, Muted, Relative, visible, When } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'
import { Diff } from './diff.tsx'

async function askToRollBack(version: number, baseVersion: number): Promise<void> {
  const { diff } = await get(read.diff({ from: baseVersion, to: version }))
  const rollBack = async (): Promise<void> => {
    const applied = await write.rollBack({ version, baseVersion })
    toast(`Version ${applied.version} is applied, with the text of version ${version}.`)
    navigate('/policy/history')
  }
  showDialog(
    <FormDialog title={`Roll back to version ${version}`} submit="Roll back" wide onSubmit={rollBack}>
      <p>
        Its text becomes a new version, which every connected agent gets within a second. This is what
        changes:
      </p>
      <Diff diff={diff} />
    </FormDialog>,
  )
}

function Version({ version, current }: { version: number; current: number }): VNode {
  const shown = useLive(read.version(version), ONCE)
  return (
    <Card
      title={`Version ${version}`}
      note={shown.data && <When at={shown.data.at} />}
      actions={
        shown.data &&
        version !== current && (
          <ForOperators>
            <Button onClick={() => askToRollBack(version, current)}>Roll back to this…</Button>
          </ForOperators>
        )
      }
    >
      <Loaded live={shown}>
        {({ diff, text }) => (
          <div class="padded stack tight">
            <Diff diff={diff} />
            <details>
              <summary>Whole text</summary>
              <Code text={text} />
            </details>
          </div>
        )}
      </Loaded>
    </Card>
  )
}

export function History({ current }: { current: PolicyDocument }): VNode {
  const versions = useLive(read.versions(usePage()))
  const chosen = Number(useParam('version')[0] ?? current.version)
  if (current.version === 0)
    return (
      <Empty title="No policy has been applied yet">
        Each version is kept here, with its author and its diff.
      </Empty>
    )
  return (
    <div class="columns">
      <Card title="Versions">
        <Loaded live={versions}>
          {(all) => (
            <>
              <Table
                label="Versions"
                rows={all}
                id={({ version }) => String(version)}
                columns={[
                  {
                    title: 'Version',
                    cell: ({ version }) => (
                      <>
                        <a href={hereWith({ version })} aria-current={version === chosen}>
                          Version {version}
                        </a>{' '}
                        {version === current.version && <Badge tone="good">Current</Badge>}
                      </>
                    ),
                  },
                  {
                    title: 'Message',
                    kind: 'wrap',
                    cell: ({ message }) => visible(message) || <Muted>none</Muted>,
                  },
                  {
                    title: 'By',
                    cell: ({ author, at }) => (
                      <>
                        {visible(author)}, <Relative at={at} />
                      </>
                    ),
                  },
                ]}
              />
              <Pager ids={all.map(({ version }) => version)} />
            </>
          )}
        </Loaded>
      </Card>
      <Version version={chosen} current={current.version} />
    </div>
  )
}
